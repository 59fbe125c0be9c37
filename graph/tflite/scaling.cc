#include "graph/tflite/scaling.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

namespace bitlane::tflite {
namespace {

// Rounded as in the references.
float Log2(float value) { return std::log(value) * (1 / std::log(2.0F)); }

}  // namespace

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

Requantization ToType(ElementType type, Scale scale, Rounding rounding, int32_t zero_point) {
  return {.type = type,
          .rounding = rounding,
          .scales = {scale},
          .zero_point = zero_point,
          .min = static_cast<int32_t>(Traits(type).min),
          .max = static_cast<int32_t>(Traits(type).max)};
}

int NearestExponent(float scale) { return static_cast<int>(std::lround(Log2(scale))); }

std::optional<int> PowerOfTwo(float scale) {
  if (std::abs(Log2(scale) - std::round(Log2(scale))) < 1e-3F) return NearestExponent(scale);
  return std::nullopt;
}

}  // namespace bitlane::tflite
