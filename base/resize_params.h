#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/requantization.h"

namespace bitlane {

// The two input positions that make one output position along an axis. For integer sums, the weights are integers.
struct ResizeTap {
  std::array<int32_t, 2> positions = {};
  std::array<float, 2> weights = {};
};

// The sum of four inputs, each times its row's weight and then its column's, in `accumulator`. A float32 sum goes down
// the first column and then the second, and for a uint8 input is rounded by adding 0.5 and truncating. An integer sum
// wraps, and is perhaps requantized.
struct BilinearParams {
  std::vector<ResizeTap> rows, columns;  // By output position.
  ElementType accumulator = ElementType::kFloat32;
  std::optional<Requantization> requantization = {};
};

}  // namespace bitlane
