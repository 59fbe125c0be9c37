#include "kernels/highway/attention/mask_kernels.h"

#include <bit>
#include <cmath>

#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/attention/mask_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/simd/math-inl.h"
#include "kernels/highway/simd/partial-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

void Apply(Scaling scaling, const float* mask, float limit, size_t count, float* scores) {
  const auto within = [](auto values, float magnitude) BITLANE_INLINED {
    return math::Clamped(values, hn::Set(kF32, -magnitude), hn::Set(kF32, magnitude));
  };
  const bool scales = !scaling.is_identity();
  ForEachVector(count, [&](size_t first, size_t left) BITLANE_INLINED {
    auto values = LoadUpTo(kF32, scores + first, left);
    if (scales) values = within(hn::Mul(values, hn::Set(kF32, scaling.factor)), scaling.limit);
    if (mask != nullptr) values = within(hn::Add(values, LoadUpTo(kF32, mask + first, left)), limit);
    StoreUpTo(values, scores + first, left);
  });
}

// Without their signs, floats are ordered as their bits are, with NaN above infinity.
float LargestMagnitude(const float* values, size_t count) {
  I32 largest = hn::Zero(kI32);
  ForEachVector(count, [&](size_t first, size_t left) BITLANE_INLINED {
    largest = hn::Max(largest, hn::BitCast(kI32, hn::Abs(LoadUpTo(kF32, values + first, left))));
  });
  return std::bit_cast<float>(hn::ReduceMax(kI32, largest));
}

KeyRange Unmasked(const float* mask, size_t count, float margin, float most) {
  const auto lowest = hn::Set(kF32, -INFINITY);
  const auto vector_at = [&](size_t first, size_t left)
                             BITLANE_INLINED { return FirstOr(LoadUpTo(kF32, mask + first, left), left, lowest); };
  auto greatest = lowest;
  ForEachVector(
      count, [&](size_t first, size_t left) BITLANE_INLINED { greatest = hn::Max(greatest, vector_at(first, left)); });
  // A NaN can hide other values from Max, which only widens the range. It is never left off itself.
  const float top = hn::ReduceMax(kF32, greatest);
  if (!(std::abs(top) <= most)) return {0, count};
  const auto is_masked = [&](size_t first) BITLANE_INLINED {
    return hn::AllTrue(kF32, hn::Lt(vector_at(first, count - first), hn::Set(kF32, top - margin)));
  };
  size_t begin = 0, last = (count - 1) / kLanes * kLanes;
  while (last > 0 && is_masked(last)) last -= kLanes;
  while (begin < last && is_masked(begin)) begin += kLanes;
  return {begin, std::min(last + kLanes, count)};
}

constexpr MaskKernels kMaskKernels = {Apply, LargestMagnitude, Unmasked};

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY kMaskKernels
namespace bitlane::highway {

const MaskKernels& MaskKernelsFor(int64_t target) { BITLANE_RETURN_TARGETS_ENTRY; }

}  // namespace bitlane::highway
#endif
