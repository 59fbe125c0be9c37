// How TFLite turns real factors into integer ones.
#pragma once

#include <optional>

#include "base/requantization.h"

namespace bitlane::tflite {

// With a multiplier of 31 significant bits. Factors below 2^-32 become 0, and those from 2^30 up stop just short of it.
Scale FixedPoint(double factor);

// With a multiplier of 15 significant bits, as for 64-bit sums. It goes with Rounding::kSingle.
Scale ShortFixedPoint(double factor);

// To the whole range of `type`, which has at most 32 bits.
Requantization ToType(ElementType type, Scale scale, Rounding rounding, int32_t zero_point = 0);

// The exponent of the power of two that is nearest to a positive scale.
int NearestExponent(float scale);

// The exponent of a scale that is a power of two, as nearly as the references ask.
std::optional<int> PowerOfTwo(float scale);

}  // namespace bitlane::tflite
