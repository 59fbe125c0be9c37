#include <memory>
#include <vector>

#include "engine/backends/highway/dynamic/offers.h"
#include "kernels/highway/dynamic/scaling_kernels.h"

namespace bitlane::highway {
namespace {

class EmbeddingStep final : public Step {
 public:
  EmbeddingStep(const Site& site, const WeightFormat& format)
      : format_(format),
        indices_(site.input(0).type.element),
        scales_(site.input(2).type),
        zero_points_(site.input(3).type),
        dequantize_(ScalingKernelsFor(site.options.target).dequantize_row) {}

  absl::Status Run(const Call& call) const override {
    const ConstTensorRef indices = {indices_, {}, call.inputs[0]};
    const IntegerWeights table = {format_,
                                  call.inputs[1],
                                  {scales_.element, scales_.shape, call.inputs[2]},
                                  {zero_points_.element, zero_points_.shape, call.inputs[3]}};
    for (int64_t i = call.begin; i < call.end; ++i) {
      const int64_t row = indices.Integer(i);
      if (row < 0 || row >= format_.rows) {
        return UnpredictableError("an index is out of range; expected 0 to ", format_.rows - 1);
      }
      dequantize_(table, row, reinterpret_cast<float*>(call.outputs[0]) + i * format_.depth);
    }
    return absl::OkStatus();
  }

 private:
  WeightFormat format_;
  ElementType indices_;
  TensorType scales_, zero_points_;
  void (*dequantize_)(const IntegerWeights& weights, int64_t row, float* output);
};

}  // namespace

Offers OfferEmbedding(const Site& site, const ops::GatherWeights& op) {
  if (site.output().type.element != ElementType::kFloat32) return Decline("the rows stay integers");
  const int64_t rows = site.input(0).type.count();
  const size_t instructions = 60 + 8 * DivideUp<size_t>(op.format.depth, site.cpu().lanes);
  return std::vector{Offer{.kernel = "embedding lookup",
                           .effort = site.OnePass().Add(Task::kInstruction, rows, instructions),
                           .prepare = [site, op] { return std::make_unique<EmbeddingStep>(site, op.format); },
                           .work = rows}};
}

}  // namespace bitlane::highway
