#include "engine/backends/reference/registry.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "engine/executor/control_flow.h"
#include "graph/work.h"

namespace bitlane::reference {
namespace {

class KernelStep final : public Step {
 public:
  KernelStep(std::function<absl::Status(const Op&, const Tensors&)> kernel, const Site& site)
      : kernel_(std::move(kernel)), op_(site.node().op), checked_(site.options.checked) {
    for (const ValueId id : site.node().inputs) inputs_.push_back(site.graph.values[id].type);
    for (const ValueId id : site.node().outputs) outputs_.push_back(site.graph.values[id].type);
  }

  absl::Status Run(const Call& call) const override { return kernel_(op_, Tensors(inputs_, outputs_, call, checked_)); }

 private:
  std::function<absl::Status(const Op&, const Tensors&)> kernel_;
  Op op_;
  bool checked_;
  std::vector<TensorType> inputs_, outputs_;
};

// Scalar code takes about two turns for a multiply-add, less than half of one for a comparison or an addition, and
// several for each element that it reads or writes.
Effort EffortOf(const Site& site) {
  const NodeWork work = WorkOf(site.graph, site.node());
  const auto macs = static_cast<double>(work.macs);
  return Effort()
      .Add(Task::kCall, 2)
      .Add(Task::kScalar, 6 * work.read + 10 * work.written + 2 * macs + 0.4 * (work.turns - macs));
}

}  // namespace

void Registry::AddKernel(std::type_index type, Kernel kernel, size_t (*scratch_bytes)(const Site&)) {
  offers_[type] = [kernel = std::move(kernel), scratch_bytes](const Site& site) -> Offers {
    return std::vector<Offer>{{
        .kernel = std::string(site.node().op.name()),
        .effort = EffortOf(site),
        .prepare = [kernel, site] { return std::make_unique<KernelStep>(kernel, site); },
        .scratch_bytes = scratch_bytes == nullptr ? 0 : scratch_bytes(site),
    }};
  };
}

Offers Registry::OffersFor(const Site& site) const {
  if (site.node().op.is_view()) return std::vector<Offer>{{.kernel = "view", .prepare = nullptr}};
  const auto found = offers_.find(site.node().op.type());
  if (found == offers_.end()) return OfferControlFlow(site);
  return found->second(site);
}

}  // namespace bitlane::reference
