#include "graph/tflite/scaling.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

namespace bitlane::tflite {

Scale FixedPoint(double factor) {
  if (!(std::abs(factor) < 0x1p30)) return {.multiplier = factor < 0 ? -INT32_MAX : INT32_MAX, .shift = 1};
  int exponent = 0;
  int64_t multiplier = std::llround(std::frexp(factor, &exponent) * 0x1p31);
  if (multiplier > INT32_MAX) {
    multiplier /= 2;
    ++exponent;
  }
  if (exponent < -31) return {.multiplier = 0, .shift = 31};
  return {.multiplier = static_cast<int32_t>(multiplier), .shift = 31 - exponent};
}

Scale ShortFixedPoint(double factor) {
  const Scale scale = FixedPoint(factor);
  return {.multiplier = static_cast<int32_t>(std::min<int64_t>(ShiftRoundingUp(scale.multiplier, 16), INT16_MAX)),
          .shift = std::max(scale.shift - 16, 0)};
}

std::optional<int> PowerOfTwo(float scale) {
  const float exponent = std::log(scale) * (1 / std::log(2.0F)), nearest = std::round(exponent);
  if (std::abs(exponent - nearest) < 1e-3F) return static_cast<int>(nearest);
  return std::nullopt;
}

}  // namespace bitlane::tflite
