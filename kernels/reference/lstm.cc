#include "kernels/reference/lstm.h"

#include <algorithm>
#include <array>

#include "base/fixed_point.h"

namespace bitlane::reference {
namespace {

int64_t Saturate(int64_t value) { return std::clamp<int64_t>(value, INT16_MIN, INT16_MAX); }

int64_t Look(const int16_t* table, int64_t value) { return table[value - INT16_MIN]; }

// bias + weights . (values - zero_point), wrapped to `type`.
template <typename T>
int64_t Dot(const int8_t* weights, const T* values, int64_t count, int32_t zero_point, int64_t bias, ElementType type) {
  auto sum = static_cast<uint64_t>(bias);
  for (int64_t i = 0; i < count; ++i) sum += static_cast<uint64_t>(weights[i] * (int64_t{values[i]} - zero_point));
  return Wrap(static_cast<int64_t>(sum), type);
}

// One step of one sequence.
template <typename T>
void Step(const IntegerLstmParams& params, const LstmLayer& layer, const T* x, int64_t depth, T* h, int16_t* c,
          int64_t units, T* output) {
  const auto term = [&](int64_t value) { return params.saturate_terms ? Saturate(value) : value; };
  for (int64_t unit = 0; unit < units; ++unit) {
    std::array<int64_t, kLstmGateCount> gates;
    for (int gate = 0; gate < kLstmGateCount; ++gate) {
      const int64_t row = gate * units + unit;
      const int64_t from_input = Dot(layer.input_weights + row * depth, x, depth, params.input_zero_point,
                                     layer.bias.Integer(row), layer.bias.element);
      const int64_t from_hidden =
          Dot(layer.recurrent_weights + row * units, h, units, params.hidden_zero_point, 0, layer.bias.element);
      const int64_t a = ApplyScale(from_input, params.input_scales[gate], params.gate_rounding);
      const int64_t b = ApplyScale(from_hidden, params.recurrent_scales[gate], params.gate_rounding);
      gates[gate] = Look(gate == kCellGate ? layer.tanh_table : layer.sigmoid_table, Saturate(Saturate(a) + term(b)));
    }
    const int64_t kept = ApplyScale(gates[kForgetGate] * c[unit], params.forget_scale, params.cell_rounding);
    const int64_t update = ApplyScale(gates[kInputGate] * gates[kCellGate], params.update_scale, params.cell_rounding);
    c[unit] =
        static_cast<int16_t>(std::clamp<int64_t>(Saturate(kept) + term(update), params.cell_min, params.cell_max));
    output[unit] = static_cast<T>(params.hidden.Apply(gates[kOutputGate] * Look(layer.cell_table, c[unit])));
  }
  std::copy_n(output, units, h);
}

template <typename T>
void Sequences(const IntegerLstmParams& params, const LstmLayer& layer, ConstTensorRef input, TensorRef output,
               TensorRef hidden, int16_t* cell) {
  const int64_t batch = hidden.shape[0], units = hidden.shape[1];
  const int64_t steps = input.shape[params.time_major ? 0 : 1], depth = input.shape[2];
  for (int64_t b = 0; b < batch; ++b) {
    for (int64_t t = 0; t < steps; ++t) {
      const int64_t row = params.time_major ? t * batch + b : b * steps + t;
      Step(params, layer, input.As<T>() + row * depth, depth, hidden.As<T>() + b * units, cell + b * units, units,
           output.As<T>() + row * units);
    }
  }
}

}  // namespace

void IntegerLstm(const IntegerLstmParams& params, const LstmLayer& layer, ConstTensorRef input, TensorRef output,
                 TensorRef hidden, int16_t* cell) {
  const auto run = input.element == ElementType::kInt8 ? Sequences<int8_t> : Sequences<int16_t>;
  run(params, layer, input, output, hidden, cell);
}

void LayerNormalize16(const LayerNormalize16Params& params, ConstTensorRef input, const int16_t* weights,
                      const int32_t* bias, int16_t* output) {
  constexpr int64_t kUnit = 1024;
  const int64_t units = input.shape[1];
  for (int64_t start = 0; start < input.count(); start += units) {
    const int16_t* row = input.As<int16_t>() + start;
    int64_t sum = 0, squares = 0;
    for (int64_t i = 0; i < units; ++i) {
      sum += row[i];
      squares += int64_t{row[i]} * row[i];
    }
    const int64_t mean = sum * kUnit / units;
    // The inner quotient is exact only for a power of two. The reference loses the rest, and so must this.
    const int64_t variance = (squares * (kUnit * kUnit / units) - mean * mean) / (kUnit * kUnit);
    const Scale inverse_deviation = fixed_point::InverseSqrt(variance < 1 ? params.fallback_variance : variance);
    for (int64_t i = 0; i < units; ++i) {
      const int64_t normal = ApplyScale(kUnit * row[i] - mean, inverse_deviation, params.rounding);
      const int64_t weighted = ShiftRoundingAway(Wrap(normal * weights[i] + bias[i], ElementType::kInt32), 10);
      output[start + i] = static_cast<int16_t>(Saturate(ApplyScale(weighted, params.scale, params.rounding)));
    }
  }
}

}  // namespace bitlane::reference
