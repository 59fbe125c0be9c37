#include "engine/backends/xnnpack/backend.h"

#include <memory>
#include <utility>

#include "engine/backends/common/float32/offer.h"
#include "engine/backends/xnnpack/translate.h"
#include "graph/ops/normalize.h"
#include "graph/ops/pool.h"
#include "graph/ops/reduce.h"

namespace bitlane::xnnpack {
namespace {

// Of the rates in Estimate, this is the one that must differ between the two releases to stay near their times.
#ifdef BITLANE_XNNPACK_2024
constexpr double kSoftmaxRowTurns = 55;
#else
constexpr double kSoftmaxRowTurns = 110;
#endif

class RuntimeKernel final : public float32::Kernel {
 public:
  static absl::StatusOr<std::unique_ptr<Kernel>> Make(const float32::Layer& layer) {
    BITLANE_ASSIGN_OR_RETURN(Subgraph subgraph, Translate(layer));
    BITLANE_ASSIGN_OR_RETURN(Runtime runtime, Runtime::Create(std::move(subgraph)));
    return std::make_unique<RuntimeKernel>(layer, std::move(runtime));
  }

  RuntimeKernel(float32::Layer layer, Runtime runtime) : layer_(std::move(layer)), runtime_(std::move(runtime)) {}

  absl::Status Run(std::span<const std::byte* const> inputs, std::byte* output) override {
    return runtime_.Run(inputs, output);
  }

  absl::StatusOr<std::unique_ptr<Kernel>> Clone() const override { return Make(layer_); }

 private:
  float32::Layer layer_;
  Runtime runtime_;
};

absl::StatusOr<float32::Needs> Estimate(const float32::Layer& layer, const highway::CpuProfile& cpu) {
  if (layer.output.size() > XNN_MAX_TENSOR_DIMS) return Decline("more than ", XNN_MAX_TENSOR_DIMS, " axes");
  BITLANE_ASSIGN_OR_RETURN(const Subgraph subgraph, Translate(layer));
  const PoolWindow* pool = ops::PoolWindowOf(layer.op);
  const double pooled =
      pool == nullptr ? 0 : static_cast<double>(ElementCount(layer.output)) * pool->height * pool->width;
  const auto lanes = static_cast<double>(cpu.lanes);
  Effort effort;
  effort.Add(Task::kCall, 1.5)
      .Add(Task::kFloatProduct, 1.5, layer.MultiplyAdds() / lanes)
      .Add(Task::kInstruction, 4, pooled / lanes);
  // It calls a microkernel for each result of a reduction, and three for each row of a softmax.
  if (layer.op.As<ops::Reduce>()) effort.Add(Task::kScalar, 10, ElementCount(layer.output));
  if (layer.op.As<ops::Softmax>())
    effort.Add(Task::kScalar, kSoftmaxRowTurns, ElementCount(layer.output) / layer.output.back());
  return float32::Needs{.effort = effort, .clone_bytes = subgraph.fixed_bytes, .image_bytes = subgraph.image_bytes};
}

// A runtime packs weights for itself, so it has nothing to put in the store.
Offers OffersFor(const Site& site) {
  return float32::OfferLayer(
      site, {Estimate, [](const float32::Layer& layer, WeightStore&) { return RuntimeKernel::Make(layer); }});
}

}  // namespace

const Backend kBackend = {"xnnpack", OffersFor};

}  // namespace bitlane::xnnpack
