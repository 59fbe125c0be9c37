#include "graph/ops/lstm.h"

#include <optional>

#include "engine/backends/highway/integer/offers.h"
#include "engine/dispatch/function_step.h"
#include "engine/dispatch/weight_store.h"
#include "kernels/highway/lstm/lstm.h"

namespace bitlane::highway {

Offers OfferIntegerLstm(const Site& site) {
  using enum ops::IntegerLstm::Operand;
  const ops::IntegerLstm& op = *site.node().op.As<ops::IntegerLstm>();
  for (const auto operand : {kInputWeights, kRecurrentWeights, kBias, kSigmoidTable, kTanhTable, kCellTable}) {
    if (!site.input(operand).constant) return Decline("the weights are not constant");
  }
  const TensorType& input = site.input(kInput).type;
  if (input.shape[2] > kMostDepth) return Decline("the rows are too long");
  const LstmShape shape = {.type = input.element,
                           .weights = site.input(kInputWeights).type.element,
                           .accumulator = site.input(kBias).type.element,
                           .batch = static_cast<size_t>(input.shape[op.time_major ? 1 : 0]),
                           .steps = static_cast<size_t>(input.shape[op.time_major ? 0 : 1]),
                           .inputs = static_cast<size_t>(input.shape[2]),
                           .units = static_cast<size_t>(site.input(kHidden).type.shape[1])};
  const std::optional<Lstm> lstm =
      Lstm::Make(site.options.target, shape, op,
                 {site.input(kSigmoidTable).constant_ref(), site.input(kTanhTable).constant_ref(),
                  site.input(kCellTable).constant_ref()});
  if (!lstm) return Decline("a scale of the cell is too large for the vector form");

  const auto prepare = [site, lstm = *lstm] {
    const ops::IntegerLstm& op = *site.node().op.As<ops::IntegerLstm>();
    WeightStore& store = *site.options.weights;
    Lstm::Weights weights;
    for (const Lstm::Product product : {Lstm::kInput, Lstm::kRecurrent}) {
      const Gemm& gemm = lstm.gemm(product);
      const Value& matrix = site.input(product == Lstm::kInput ? kInputWeights : kRecurrentWeights);
      WeightStore::Key key = store.KeyOf(gemm.layout(), matrix);
      weights.panels[product] = store.Get<Panels>(key, [&] { return gemm.Pack(matrix.constant.get()); });

      const auto& scales = product == Lstm::kInput ? op.input_scales : op.recurrent_scales;
      key = store.KeyOf("lstm", gemm.layout(), matrix, gemm.target(), product, gemm.spec().input,
                        gemm.spec().input_zero_point, gemm.input_offset(), site.input(kBias), op.saturate_terms,
                        op.gate_rounding, std::vector(scales.begin(), scales.end()));
      weights.stages[product] = store.Get<OutputStage>(
          key, [&] { return lstm.MakeStage(product, *weights.panels[product], site.input(kBias).constant_ref()); });
    }
    return MakeStep([lstm, weights](const Call& call) {
      lstm.Run(weights,
               {call.inputs[kInput], call.inputs[kHidden], call.inputs[kCell], call.outputs[0], call.outputs[1],
                call.outputs[2], call.scratch},
               {static_cast<size_t>(call.begin), static_cast<size_t>(call.end)});
    });
  };
  return std::vector<Offer>{
      {.kernel = absl::StrCat("lstm ", Traits(shape.type).name, " x ", Traits(shape.weights).name),
       .effort = lstm->effort(),
       .prepare = prepare,
       .work = static_cast<int64_t>(shape.batch),
       .scratch_bytes = lstm->scratch_bytes(),
       .prepared_bytes = lstm->packed_bytes() + 2 * StageBytes(4 * shape.units),
       .packed = {site.node().inputs[kInputWeights], site.node().inputs[kRecurrentWeights]}}};
}

}  // namespace bitlane::highway
