#pragma once

#include <cstdint>

#include "base/window.h"

namespace bitlane {

// Padding takes no part in a pool, and every window holds at least one input value.
struct PoolWindow {
  int32_t height = 1;
  int32_t width = 1;
  Window window = {};  // Not dilated.
};

// How an integer average divides by its count.
enum class Division : uint8_t {
  kNearestAway,  // Exactly, ties away from zero.
  kReciprocal,   // By (2^30 + 1) * 2^k / count, truncated, over 2^(30 + k), k = ceil(log2(count)); Rounding::kSingle.
};

// The average of (input - input_zero_point), plus output_zero_point, clamped to the type.
struct AveragePoolParams {
  PoolWindow pool;
  Division division = Division::kNearestAway;
  int32_t input_zero_point = 0;
  int32_t output_zero_point = 0;
};

}  // namespace bitlane
