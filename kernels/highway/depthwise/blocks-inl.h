// Steps that the microkernels of depthwise blocks share. Included once for each target.
#if defined(BITLANE_DEPTHWISE_BLOCKS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BITLANE_DEPTHWISE_BLOCKS_INL_H
#undef BITLANE_DEPTHWISE_BLOCKS_INL_H
#else
#define BITLANE_DEPTHWISE_BLOCKS_INL_H
#endif

#include <cstring>

#include "kernels/highway/depthwise/block_kernels.h"
#include "kernels/highway/requantize/to_bytes-inl.h"
#include "kernels/highway/simd/partial-inl.h"
#include "kernels/highway/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {

// The quads of four taps' inputs, for the sums 2 * half and 2 * half + 1.
HWY_INLINE void InterleaveQuads(U8 a, U8 b, U8 c, U8 d, size_t half, U8 (&quads)[2]) {
  const auto pairs = [&](U8 first, U8 second) BITLANE_INLINED {
    return hn::BitCast(kI16,
                       half == 0 ? hn::InterleaveLower(kU8, first, second) : hn::InterleaveUpper(kU8, first, second));
  };
  quads[0] = hn::BitCast(kU8, hn::InterleaveLower(kI16, pairs(a, b), pairs(c, d)));
  quads[1] = hn::BitCast(kU8, hn::InterleaveUpper(kI16, pairs(a, b), pairs(c, d)));
}

// Calls visit(v, the quads for the sums v).
template <typename Visit>
HWY_INLINE void ForEachQuads(U8 a, U8 b, U8 c, U8 d, Visit visit) {
  Unrolled<2>([&](size_t half) BITLANE_INLINED {
    U8 quads[2];
    InterleaveQuads(a, b, c, d, half, quads);
    Unrolled<2>([&](size_t i) BITLANE_INLINED { visit(2 * half + i, quads[i]); });
  });
}

HWY_INLINE void StoreInOrder(const I32 (&sums)[4], std::byte* output) {
  Unrolled<4>([&](size_t v) BITLANE_INLINED {
    HWY_ALIGN int32_t lanes[kLanes];
    hn::Store(sums[v], kI32, lanes);
    for (size_t b = 0; b < kBlocks; ++b) std::memcpy(output + 64 * b + 16 * v, lanes + 4 * b, 16);
  });
}

// Requantizes the sums v of a block.
template <BlockResult kResult>
HWY_INLINE I32 ScaleSums(const int32_t* constants, size_t v, I32 sums) {
  const auto constant = [&](BlockConstant which) BITLANE_INLINED {
    return hn::BitCast(kF32, hn::Load(kI32, constants + (4 * size_t{which} + v) * kLanes));
  };
  I32 scaled = ScaleByFloats<kResult == BlockResult::kSignedBytes>(sums, constant(kHighScale), constant(kLowScale),
                                                                   constant(kAddend), constant(kNegativeAddend));
  KeepInRegister(scaled);
  return scaled;
}

HWY_INLINE void StoreBlock(const ByteNarrower& narrow, const I32 (&scaled)[4], std::byte* output, size_t channels) {
  StoreUpTo(narrow(scaled[0], scaled[1], scaled[2], scaled[3]), reinterpret_cast<int8_t*>(output), channels);
}

}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
