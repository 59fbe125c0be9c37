#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "base/element_type.h"

namespace bitlane {

// How a product with a Scale becomes an integer.
enum class Rounding : uint8_t {
  kSingle,   // Once, ties upwards.
  kDouble,   // To 31 fewer bits with ties upwards, then the rest of the shift with ties away from zero.
  kAway,     // Once, ties away from zero.
  kFloat64,  // The product with Scale::real is rounded to float64, then to an integer with ties away from zero.
};

// The factor multiplier / 2^shift, with shift in [0, 63]; or `real`, under Rounding::kFloat64.
struct Scale {
  int32_t multiplier = 1;
  int32_t shift = 0;
  double real = 0;

  friend bool operator==(const Scale&, const Scale&) = default;
};

// value / 2^shift, ties upwards.
constexpr int64_t ShiftRoundingUp(int64_t value, int shift) {
  return shift == 0 ? value : (value >> shift) + ((value >> (shift - 1)) & 1);
}

// value / 2^shift, ties away from zero.
constexpr int64_t ShiftRoundingAway(int64_t value, int shift) {
  return shift == 0 ? value : ShiftRoundingUp(value < 0 && value > INT64_MIN ? value - 1 : value, shift);
}

// The definition of every integer scaling in the library. Where the references overflow, it wraps as they do on two's
// complement hardware: the product at 64 bits, and the result and kDouble's left shift at 32 bits.
inline int32_t ApplyScale(int64_t value, const Scale& scale, Rounding rounding) {
  const auto times = [](int64_t a, int64_t b) {
    return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
  };
  switch (rounding) {
    case Rounding::kSingle:
      return static_cast<int32_t>(ShiftRoundingUp(times(value, scale.multiplier), scale.shift));
    case Rounding::kAway:
      return static_cast<int32_t>(ShiftRoundingAway(times(value, scale.multiplier), scale.shift));
    case Rounding::kDouble: {
      const auto widened = static_cast<int32_t>(times(value, int64_t{1} << std::max(31 - scale.shift, 0)));
      const int64_t high = std::min<int64_t>(ShiftRoundingUp(times(widened, scale.multiplier), 31), INT32_MAX);
      return static_cast<int32_t>(ShiftRoundingAway(high, std::max(scale.shift - 31, 0)));
    }
    case Rounding::kFloat64:
      break;
  }
  return static_cast<int32_t>(
      std::clamp<double>(std::round(static_cast<double>(value) * scale.real), INT32_MIN, INT32_MAX));
}

// Turns a wide integer into an element of `type`: scale, add the zero point, clamp.
struct Requantization {
  ElementType type = ElementType::kInt8;
  Rounding rounding = Rounding::kDouble;
  std::vector<Scale> scales;  // One, or one for each position of the innermost axis.
  int32_t zero_point = 0;
  int32_t min = INT8_MIN;
  int32_t max = INT8_MAX;

  const Scale& scale(int64_t channel) const { return scales[scales.size() == 1 ? 0 : channel]; }

  int32_t Apply(int64_t value, int64_t channel = 0) const {
    const int64_t scaled = ApplyScale(value, scale(channel), rounding);
    return static_cast<int32_t>(std::clamp<int64_t>(scaled + zero_point, min, max));
  }
};

}  // namespace bitlane
