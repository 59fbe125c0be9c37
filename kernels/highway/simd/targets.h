// Chooses the instruction sets that kernels are compiled for. Include it before any header of Highway.
#pragma once

// These would add build time and nothing that the kernels use, or have vectors whose size is not fixed.
#define HWY_DISABLED_TARGETS                                                                                    \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_NEON | HWY_NEON_BF16 | HWY_ALL_SVE | \
   HWY_RVV | HWY_SCALAR)

#include "hwy/targets.h"

#include "kernels/highway/simd/target_traits.h"

static_assert(bitlane::highway::kAmxTarget == HWY_AVX3_SPR);

namespace bitlane::highway {

constexpr int64_t VectorTarget(int64_t target) {
  return target == kAmxTarget ? HWY_AVX3_DL : target & ~(kWithDotProducts | kWithI8mm);
}

}  // namespace bitlane::highway

// The body of a function that has a parameter `target` and a macro BITLANE_ENTRY: returns that target's BITLANE_ENTRY.
// HWY_DYNAMIC_DISPATCH is process-wide, so it could not honour one session's max_isa.
#define BITLANE_RETURN_IF_TARGET(TARGET, NAMESPACE) \
  if (VectorTarget(target) == (TARGET)) return NAMESPACE::BITLANE_ENTRY;
#define BITLANE_RETURN_TARGETS_ENTRY          \
  HWY_VISIT_TARGETS(BITLANE_RETURN_IF_TARGET) \
  return HWY_STATIC_NAMESPACE::BITLANE_ENTRY
