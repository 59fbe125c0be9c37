#pragma once

#include <bit>
#include <cstdint>

#include "base/pool_params.h"
#include "base/requantization.h"

namespace bitlane {

// Divides an average's sum by its count.
class Divider {
 public:
  Divider(int64_t count, Division division) : count_(count), division_(division) {
    const auto k = static_cast<int32_t>(std::bit_width(static_cast<uint64_t>(count - 1)));
    reciprocal_ = {static_cast<int32_t>((((int64_t{1} << 30) + 1) << k) / count), 30 + k};
  }

  int64_t operator()(int64_t sum) const {
    if (division_ == Division::kNearestAway) return (sum + (sum < 0 ? -count_ : count_) / 2) / count_;
    return ApplyScale(sum, reciprocal_, Rounding::kSingle);
  }

 private:
  int64_t count_;
  Division division_;
  Scale reciprocal_;
};

}  // namespace bitlane
