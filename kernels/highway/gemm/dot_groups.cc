#include "kernels/highway/gemm/dot_groups.h"

#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/gemm/dot_groups.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/simd/partial-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

void Dot(const WordGroups& groups, const int32_t* initial, int32_t* sums) {
  // What is left after the whole vectors goes in small ones, since groups are often short.
  const hn::Full128<int16_t> words;
  const hn::Full128<int32_t> pairs;
  const size_t length = groups.length, whole = length / (2 * kLanes) * (2 * kLanes);
  const int16_t *input = groups.input, *weights = groups.weights;
  for (size_t group = 0; group < groups.count; ++group, input += groups.input_step, weights += length) {
    auto total = hn::LoadN(pairs, initial + group, 1);
    if (whole > 0) {
      I32 wide = hn::Zero(kI32);
      for (size_t k = 0; k < whole; k += 2 * kLanes)
        wide = hn::Add(wide, hn::WidenMulPairwiseAdd(kI32, hn::LoadU(kI16, input + k), hn::LoadU(kI16, weights + k)));
      ForEachPart<16>(wide, [&](size_t, auto block) BITLANE_INLINED { total = hn::Add(total, block); });
    }
    ForEachVector<8>(length - whole, [&](size_t first, size_t left) BITLANE_INLINED {
      total = hn::Add(total, hn::WidenMulPairwiseAdd(pairs, hn::LoadN(words, input + whole + first, left),
                                                     hn::LoadN(words, weights + whole + first, left)));
    });
    sums[group] = hn::ReduceSum(pairs, total);
  }
}

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY Dot
namespace bitlane::highway {

DotGroups* DotGroupsFor(int64_t target) { BITLANE_RETURN_TARGETS_ENTRY; }

}  // namespace bitlane::highway
#endif
