#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "graph/ops/lstm.h"
#include "graph/ops/quantized.h"
#include "graph/tflite/recurrent/integer_lstm.h"
#include "graph/tflite/recurrent/sequence.h"
#include "graph/tflite/scaling.h"

namespace bitlane::tflite {
namespace {

using enum ElementType;

// Each gate's scale for each of its rows.
Requantization ToGates(const Lstm& lstm, const std::array<Scale, kLstmGateCount>& scales, ElementType type,
                       Rounding rounding) {
  Requantization result = ToType(type, Scale(), rounding);
  result.scales.clear();
  for (const Scale& scale : std::span(scales).last(lstm.own_gates().size())) {
    result.scales.insert(result.scales.end(), lstm.units(), scale);
  }
  return result;
}

// One step, in the body of a loop.
class ExtendedCell {
 public:
  ExtendedCell(Operator& op, const Lstm& lstm, const LstmScaling& scaling, InnerGraph& graph)
      : op_(op),
        lstm_(lstm),
        scaling_(scaling),
        rounding_(op.arithmetic().rounding),
        graph_(graph),
        e_(graph.emitter()) {}

  std::vector<Tensor> Step(const Tensor& from_input, const Tensor& hidden, const Tensor& cell) {
    const IntegerLstmParams& params = scaling_.params;
    const Tensor weights = graph_.Capture(lstm_.Stack(op_, &Lstm::Gate::recurrent_weights));
    const Tensor sums = Add(from_input, IntegerDense(e_, hidden, params.hidden_zero_point, weights, {},
                                                     ToGates(lstm_, params.recurrent_scales, kInt32, rounding_)));
    const Tensor forget = Gate(kForgetGate, sums, cell);
    const Tensor admit = lstm_.coupled() ? e_.Binary(BinaryKind::kSubtract, e_.Scalar(kInt16, INT16_MAX), forget)
                                         : Gate(kInputGate, sums, cell);
    const Tensor kept = Multiply(forget, cell, ToType(kInt16, params.forget_scale, params.cell_rounding));
    const Tensor update =
        Multiply(admit, Gate(kCellGate, sums, cell), ToType(kInt16, params.update_scale, params.cell_rounding));
    const Tensor next_cell = Add(kept, update, params.cell_min, params.cell_max);

    const Tensor output_gate = Gate(kOutputGate, sums, next_cell), squashed = Look(scaling_.cell_tanh, next_cell);
    if (!lstm_.projection_weights.present()) return {Multiply(output_gate, squashed, params.hidden), next_cell};
    Requantization to_projection = params.hidden;
    to_projection.zero_point = -to_projection.zero_point;  // The reference negates it on the way in and out.
    if (!Fits(to_projection.zero_point, kInt8)) {
      // The same steps from the zero point, and the same bounds, in a type that holds them.
      to_projection.type = kInt16;
      to_projection.min -= to_projection.zero_point;
      to_projection.max -= std::exchange(to_projection.zero_point, 0);
    }
    return {Project(Multiply(output_gate, squashed, to_projection), to_projection.zero_point), next_cell};
  }

 private:
  Tensor Add(const Tensor& a, const Tensor& b, int32_t min = INT16_MIN, int32_t max = INT16_MAX) {
    return e_.Cast(e_.Clamp(e_.Binary(BinaryKind::kAdd, e_.Cast(a, kInt32), e_.Cast(b, kInt32)), min, max), kInt16);
  }

  Tensor Multiply(const Tensor& a, const Tensor& b, Requantization output) {
    return e_.Add(ops::QuantizedMul{{.output = std::move(output)}}, {a, b});
  }

  Tensor Look(const Tensor& table, const Tensor& x) { return e_.Add(ops::Lookup{}, {x, graph_.Capture(table)}); }

  Tensor Gate(LstmGate which, const Tensor& sums, const Tensor& cell) {
    const Lstm::Gate& gate = lstm_.gates[which];
    Tensor x = lstm_.Unstack(e_, sums, which);
    if (gate.peephole.present()) {
      const double factor = std::ldexp(op_.AffineOf(gate.peephole).scale, scaling_.cell_exponent);
      const Requantization to_sum =
          ToType(kInt32, FixedPoint(static_cast<float>(factor / scaling_.gate_scales[which])), rounding_);
      x = Add(x, Multiply(cell, PeepholeWeights(gate.peephole), to_sum));
    }
    if (gate.norm_weights.present()) {
      const float scale = op_.AffineOf(gate.norm_weights).scale;
      const ops::LayerNormalize16 normalize = {
          {.fallback_variance = static_cast<int32_t>(std::clamp<double>(10000 * scale, 1, INT32_MAX)),
           .scale = FixedPoint(4096.0 * scale),
           .rounding = rounding_}};
      x = e_.Add(normalize, {x, graph_.Capture(gate.norm_weights), graph_.Capture(gate.bias)});
    }
    return Look(which == kCellGate ? scaling_.tanh : scaling_.sigmoid, x);
  }

  // The reference takes a row of the cell state to be as long as a row of the output. Where a projection makes that
  // shorter, it repeats the first weights over the rows that it computes together, and leaves the rest without any.
  Tensor PeepholeWeights(const Tensor& peephole) {
    const int64_t rows = lstm_.time_major ? lstm_.states[0].size(0) : 1;
    const int64_t units = lstm_.units(), used = std::min(lstm_.states[0].size(1), units);
    const Tensor repeated = e_.Broadcast(e_.Slice(graph_.Capture(peephole), 0, 0, used), {rows, used});
    return e_.Reshape(e_.Pad(e_.Reshape(repeated, {rows * used}), 0, 0, rows * (units - used)), {rows, units});
  }

  Tensor Project(const Tensor& x, int32_t zero_point) {
    const Affine hidden = op_.AffineOf(op_.input(lstm_.places.states));
    const float factor = op_.AffineOf(lstm_.projection_weights).scale * scaling_.output.scale / hidden.scale;
    Requantization output = ToType(kInt8, FixedPoint(factor), rounding_, hidden.zero_point);
    if (const float steps = lstm_.projection_clip / op_.AffineOf(op_.output()).scale; steps >= 1) {
      output.max = static_cast<int32_t>(std::min<float>(steps, INT8_MAX));
      output.min = -output.max;
    }
    const Tensor weights = graph_.Capture(lstm_.projection_weights);
    return IntegerDense(e_, x, zero_point, weights, graph_.Capture(lstm_.projection_bias), std::move(output));
  }

  Operator& op_;
  const Lstm& lstm_;
  const LstmScaling& scaling_;
  const Rounding rounding_;
  InnerGraph& graph_;
  Emitter& e_;
};

}  // namespace

Tensor EmitExtendedLstm(Operator& op, Lstm& lstm, const LstmScaling& scaling) {
  const Tensor bias = lstm.gates[kForgetGate].norm_weights.present() ? Tensor() : lstm.Stack(op, &Lstm::Gate::bias);
  const Tensor weights = lstm.Stack(op, &Lstm::Gate::input_weights);
  const Tensor from_input =
      IntegerDense(op, TimeMajorRows(op, lstm.input, lstm.time_major), scaling.params.input_zero_point, weights, bias,
                   ToGates(lstm, scaling.params.input_scales, kInt16, scaling.params.gate_rounding));
  return Recur(op, from_input, lstm.time_major, lstm.states, [&](InnerGraph& graph, const Tensor& rows, auto states) {
    return ExtendedCell(op, lstm, scaling, graph).Step(rows, states[0], states[1]);
  });
}

}  // namespace bitlane::tflite
