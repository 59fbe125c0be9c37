#include "engine/backends/highway/offers.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "base/aligned_buffer.h"
#include "engine/backends/common/pointwise/group.h"
#include "engine/dispatch/function_step.h"
#include "graph/ops/traits.h"

namespace bitlane::highway {
namespace {

// A unit of work: whole blocks and whole cache lines.
constexpr int64_t kUnitElements = 1024;

// An input whose memory the output can take. Each element is read before the one in its place is written.
std::optional<ValueId> FindReplaceable(const Site& site, const pointwise::Group& group) {
  if (group.outputs.size() != 1) return std::nullopt;
  const TensorType& output = site.graph.values[group.outputs[0]].type;
  for (const ValueId id : group.inputs) {
    const TensorType& input = site.graph.values[id].type;
    const bool ends_here = std::cmp_less(site.last_reader[id], group.first + group.node_count);
    if (ends_here && input.count() == output.count() && input.bytes() == output.bytes()) return id;
  }
  return std::nullopt;
}

}  // namespace

Offers OfferPointwise(const Site& site) {
  if (!ops::IsPointwise(site.node().op)) return NoOffers();
  BITLANE_RETURN_IF_ERROR(pointwise::CheckNode(site.graph, site.node()));
  const pointwise::Group group = pointwise::GroupAt(site);
  pointwise::Estimate estimate = pointwise::EstimateOf(site, group);
  const std::optional<ValueId> replaced = FindReplaceable(site, group);
  size_t read = 0, written = 0;
  for (const ValueId id : group.inputs) read += site.graph.values[id].type.bytes();
  for (const ValueId id : group.outputs) written += replaced ? 0 : site.graph.values[id].type.bytes();

  const int64_t count = site.output().type.count();
  const auto prepare = [site, group, count]() -> absl::StatusOr<std::unique_ptr<Step>> {
    BITLANE_ASSIGN_OR_RETURN(pointwise::Program compiled, pointwise::Compile(site, group));
    return MakeStep([program = std::move(compiled), count](const Call& call) {
      const int64_t first = call.begin * kUnitElements;
      program.Run({call.inputs, call.outputs}, first, std::min(call.end * kUnitElements, count) - first);
    });
  };
  return std::vector<Offer>{{.kernel = std::move(estimate.name),
                             .effort = site.cpu().Traffic(read, written).Add(estimate.effort).Add(Task::kCall, 0.5),
                             .prepare = prepare,
                             .work = DivideUp(count, kUnitElements),
                             .prepared_bytes = estimate.prepared_bytes,
                             .node_count = group.node_count,
                             .inputs = group.inputs,
                             .outputs = group.outputs,
                             .in_place = replaced}};
}

}  // namespace bitlane::highway
