// The functions from int16 to int16 that TFLite's kernels use for the sigmoid and tanh. Results have a scale of 2^-15.
#pragma once

#include <cstdint>

namespace bitlane::tflite {

// Both interpolate one table of 256 entries. The argument is `x` / (3 * 2^12).
int16_t InterpolatedSigmoid(int64_t x);
int16_t InterpolatedTanh(int64_t x);

// Both take a series and Newton steps in 16 bits. The argument is `x` * 2^exponent, which for the sigmoid is -12 and
// for tanh lies in [-15, -9].
int16_t SeriesSigmoid(int16_t x);
int16_t SeriesTanh(int16_t x, int exponent);

}  // namespace bitlane::tflite
