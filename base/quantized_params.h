#pragma once

#include <array>
#include <cstdint>

#include "base/requantization.h"

namespace bitlane {

// Brings one operand of a quantized addition to the common scale.
struct AddTerm {
  int32_t zero_point = 0;
  int32_t left_shift = 0;  // At most 31.
  Scale scale = {};
  Rounding rounding = Rounding::kDouble;

  int32_t Apply(int64_t value) const { return ApplyScale((value - zero_point) << left_shift, scale, rounding); }
};

// output(terms[0](a) + terms[1](b)), or the difference, wrapped to 32 bits.
struct QuantizedAddParams {
  std::array<AddTerm, 2> terms = {};
  bool subtract = false;
  Requantization output;
};

// output((a - zero_points[0]) * (b - zero_points[1])), the product wrapped to 32 bits.
struct QuantizedMulParams {
  std::array<int32_t, 2> zero_points = {};
  Requantization output;
};

// output((a - zero_points[0]) / (b - zero_points[1])), by way of the divisor's fixed-point reciprocal. A divisor of 0
// gives the output's bound on the dividend's side.
struct QuantizedDivParams {
  std::array<int32_t, 2> zero_points = {};
  Requantization output;
};

}  // namespace bitlane
