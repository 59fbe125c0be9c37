#include "kernels/highway/resize/integer_bilinear_kernels.h"

#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/resize/integer_bilinear_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

static_assert(kLanes <= IntegerBilinearKernels::kSpareElements);

// A widened input is an int16 and its sign's extension, so a pairwise product with (weight, 0) is the whole product.
// What a pixel writes past its channels, the next one overwrites.
template <typename T>
void ResizeLine(const std::byte* input, size_t count, size_t channels, std::span<const WeightedTap> columns,
                int32_t* widened, int32_t* line) {
  ForEachVector(count, [&](size_t first, size_t left) BITLANE_INLINED {
    hn::StoreU(LoadWidened(reinterpret_cast<const T*>(input) + first, left), kI32, widened + first);
  });
  for (const WeightedTap& column : columns) {
    const int32_t *left = widened + column.positions[0] * channels, *right = widened + column.positions[1] * channels;
    const I16 left_weight = hn::BitCast(kI16, hn::Set(kI32, column.weights[0]));
    const I16 right_weight = hn::BitCast(kI16, hn::Set(kI32, column.weights[1]));
    for (size_t i = 0; i < channels; i += kLanes) {
      const I32 first = hn::WidenMulPairwiseAdd(kI32, hn::BitCast(kI16, hn::LoadU(kI32, left + i)), left_weight);
      hn::StoreU(AddPairProducts(first, hn::BitCast(kI16, hn::LoadU(kI32, right + i)), right_weight), kI32, line + i);
    }
    line += channels;
  }
}

template <typename Sum>
void BlendLines(const int32_t* upper, const int32_t* lower, const WeightedTap& row, size_t count, std::byte* output) {
  const hn::ScalableTag<Sum> d;
  constexpr size_t kStep = hn::MaxLanes(d);
  const auto load = [&](const int32_t* from) BITLANE_INLINED {
    if constexpr (sizeof(Sum) == sizeof(int32_t)) {
      return hn::LoadU(d, from);
    } else {
      return hn::PromoteTo(d, hn::LoadU(hn::Rebind<int32_t, decltype(d)>(), from));
    }
  };
  const auto upper_weight = hn::Set(d, row.weights[0]), lower_weight = hn::Set(d, row.weights[1]);
  ForEachVector<kStep>(count, [&](size_t first, size_t left) BITLANE_INLINED {
    const auto sum = hn::Add(hn::Mul(load(upper + first), upper_weight), hn::Mul(load(lower + first), lower_weight));
    Sum* const to = reinterpret_cast<Sum*>(output) + first;
    left == kStep ? hn::StoreU(sum, d, to) : hn::StoreN(sum, d, to, left);
  });
}

constexpr IntegerBilinearKernels kKernels[] = {{ResizeLine<int8_t>, BlendLines<int32_t>},
                                               {ResizeLine<int16_t>, BlendLines<int32_t>},
                                               {ResizeLine<int16_t>, BlendLines<int64_t>}};

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY kKernels[input == ElementType::kInt8 ? 0 : output == ElementType::kInt32 ? 1 : 2]
namespace bitlane::highway {

const IntegerBilinearKernels& IntegerBilinearKernelsFor(int64_t target, ElementType input, ElementType output) {
  BITLANE_RETURN_TARGETS_ENTRY;
}

}  // namespace bitlane::highway
#endif
