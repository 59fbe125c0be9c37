#pragma once

#include <array>
#include <cstdint>

#include "base/requantization.h"

namespace bitlane {

// Wherever something is listed by gate, it is in this order.
enum LstmGate : uint8_t { kInputGate, kForgetGate, kCellGate, kOutputGate, kLstmGateCount };

// One step of an integer LSTM, where sat clamps to int16 and sums wrap to the bias's type:
//   a    = input_scales[gate](W (x - input_zero_point) + bias)
//   b    = recurrent_scales[gate](R (h - hidden_zero_point))
//   gate = table[sat(sat(a) + term(b))]
//   c    = clamp(sat(forget_scale(f * c)) + term(update_scale(i * g)), cell_min, cell_max)
//   h    = hidden(o * cell_table[c])
// term is sat if saturate_terms, and else changes nothing.
struct IntegerLstmParams {
  bool time_major = false;
  int32_t input_zero_point = 0;
  int32_t hidden_zero_point = 0;
  bool saturate_terms = false;

  std::array<Scale, kLstmGateCount> input_scales = {};
  std::array<Scale, kLstmGateCount> recurrent_scales = {};
  Rounding gate_rounding = Rounding::kDouble;

  Scale forget_scale = {};
  Scale update_scale = {};
  Rounding cell_rounding = Rounding::kDouble;
  int32_t cell_min = INT16_MIN;
  int32_t cell_max = INT16_MAX;

  Requantization hidden;
};

// The layer normalization of an integer LSTM's gate. With n a row brought to mean 0 and deviation 1024, the result is
// sat(scale((n * weights + bias) / 1024)).
struct LayerNormalize16Params {
  int32_t fallback_variance = 1;  // Stands in for a variance below 1.
  Scale scale = {};
  Rounding rounding = Rounding::kDouble;
};

}  // namespace bitlane
