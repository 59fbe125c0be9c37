#pragma once

#include <cstdint>
#include <optional>

#include "base/requantization.h"
#include "base/window.h"

namespace bitlane {

// sum = bias + the sum over taps and a group's input channels of (input - input_zero_point) * (weight -
// weight_zero_point), wrapped to the bias's type. Padding adds nothing. The result is the sum, or its requantization.
struct ConvParams {
  Window window = {};
  int32_t input_zero_point = 0;
  int32_t weight_zero_point = 0;
  std::optional<Requantization> requantization = {};
};

}  // namespace bitlane
