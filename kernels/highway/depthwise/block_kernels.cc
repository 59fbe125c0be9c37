#include "kernels/highway/depthwise/block_kernels.h"

#include <cassert>

#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/depthwise/block_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/depthwise/blocks-inl.h"
#include "kernels/highway/gemm/products-inl.h"
#include "kernels/highway/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

// In the templates here, kTaps is the number of taps where the code is unrolled for it, and else 0.
constexpr size_t kUnrolledTaps = 9;

template <typename V>
HWY_INLINE void Interleave(V a, V b, V& lower, V& upper) {
  lower = hn::InterleaveLower(hn::DFromV<V>(), a, b);
  upper = hn::InterleaveUpper(hn::DFromV<V>(), a, b);
}

// The sums of products with digits, in the order of the weights' vectors.
class DigitSums {
 public:
  template <bool kIsFirst>
  HWY_INLINE void Add(U8 a, U8 b, const int8_t* weights) {
    U8 halves[2];
    Interleave(a, b, halves[0], halves[1]);
    Unrolled<4>([&](size_t i) BITLANE_INLINED {
      const I16 products = hn::SatWidenMulPairwiseAdd(kI16, halves[i / 2], hn::Load(kI8, weights + i * kVectorBytes));
      sums_[i] = kIsFirst ? products : hn::Add(sums_[i], products);
      KeepInRegister(sums_[i]);
    });
  }

  // `place_values` alternates 1 and the base.
  HWY_INLINE void AddTo(I32 (&sums)[4], I16 place_values) const {
    Unrolled<2>([&](size_t half) BITLANE_INLINED {
      I16 lower, upper;
      Interleave(sums_[2 * half], sums_[2 * half + 1], lower, upper);
      sums[2 * half] = AddPairProducts(sums[2 * half], lower, place_values);
      sums[2 * half + 1] = AddPairProducts(sums[2 * half + 1], upper, place_values);
    });
  }

 private:
  I16 sums_[4];
};

// Adds the products at one position. load(tap) gives its inputs. It calls meanwhile() once, where the most has been
// started and the least of that is still to be waited for.
template <TapGroup kGroup, size_t kTaps, typename Load, typename Meanwhile>
HWY_INLINE void AddTaps(const DepthwiseBlock& block, I16 place_values, Load load, Meanwhile meanwhile, I32 (&sums)[4]) {
  const auto weights = [&](size_t group) BITLANE_INLINED { return block.operands.weights + 4 * group * kVectorBytes; };
  if constexpr (kGroup == TapGroup::kQuads) {
    static_assert(kTaps == 0);
    for (size_t g = 0; g < block.groups; ++g) {
      ForEachQuads(load(4 * g), load(4 * g + 1), load(4 * g + 2), load(4 * g + 3),
                   [&](size_t v, U8 quads) BITLANE_INLINED {
                     AccumulateQuads(sums[v], quads, hn::Load(kI8, weights(g) + v * kVectorBytes));
                   });
    }
    meanwhile();
  } else {
    DigitSums digits;
    const auto start = [&](size_t g) BITLANE_INLINED { digits.Add<true>(load(2 * g), load(2 * g + 1), weights(g)); };
    const auto add = [&](size_t g) BITLANE_INLINED { digits.Add<false>(load(2 * g), load(2 * g + 1), weights(g)); };
    start(0);
    if constexpr (kTaps > 0) {
      Unrolled<(kTaps - 1) / 2>([&](size_t g) BITLANE_INLINED { add(g + 1); });
    } else {
      for (size_t group = 1, end = block.groups_per_sum;; end += block.groups_per_sum) {
        for (; group < std::min(end, block.groups); ++group) add(group);
        if (group == block.groups) break;
        digits.AddTo(sums, place_values);
        start(group++);
      }
    }
    meanwhile();
    digits.AddTo(sums, place_values);
  }
}

// For each position, calls scale(its sums) and then store(those, output, channels). Both are put off until the next
// position's products are under way: they are a long chain of dependent instructions, which would stall the core.
template <TapGroup kGroup, size_t kTaps, typename Scale, typename Store>
HWY_INLINE void ForEachPosition(const DepthwiseBlock& block, Scale scale, Store store) {
  assert(block.groups_per_sum >= 5 && (kTaps == 0 || block.groups == hwy::DivCeil(kTaps, TapsOf(kGroup))));
  const I16 place_values = hn::BitCast(kI16, hn::Set(kI32, block.base << 16 | 1));
  size_t offsets[std::max<size_t>(kTaps, 1)];
  Unrolled<kTaps>([&](size_t tap) BITLANE_INLINED { offsets[tap] = block.tap_offsets[tap]; });

  HWY_ALIGN std::byte nowhere[4 * kVectorBytes];
  I32 earlier[4] = {hn::Zero(kI32), hn::Zero(kI32), hn::Zero(kI32), hn::Zero(kI32)};
  std::byte* earlier_output = nowhere;
  size_t earlier_channels = kVectorBytes;
  for (size_t line = 0; line < block.lines; ++line) {
    const uint8_t* input = block.input + line * block.input_line_step;
    std::byte* output = block.output + line * block.output_line_step;
    const auto load = [&](size_t tap) BITLANE_INLINED {
      U8 bytes = hn::LoadU(kU8, input + (kTaps > 0 ? offsets[std::min(tap, kTaps - 1)] : block.tap_offsets[tap]));
      KeepInRegister(bytes);
      return bytes;
    };
    for (size_t left = block.positions; left > 0; --left, input += block.input_step, output += block.output_step) {
      I32 sums[4];
      Unrolled<4>([&](size_t v) BITLANE_INLINED { sums[v] = hn::Load(kI32, block.operands.constants + v * kLanes); });
      AddTaps<kGroup, kTaps>(block, place_values, load, [&]() BITLANE_INLINED { scale(earlier); }, sums);
      Unrolled<4>([&](size_t v) BITLANE_INLINED { KeepInRegister(sums[v]); });
      store(earlier, earlier_output, earlier_channels);
      Unrolled<4>([&](size_t v) BITLANE_INLINED { earlier[v] = sums[v]; });
      earlier_output = output;
      earlier_channels = kVectorBytes;
    }
    earlier_channels = block.last_channels;
  }
  scale(earlier);
  store(earlier, earlier_output, earlier_channels);
}

template <TapGroup kGroup, size_t kTaps, BlockResult kResult>
void Filter(const DepthwiseBlock& original) {
  const DepthwiseBlock block = original;  // A copy cannot alias the output.
  if constexpr (kResult == BlockResult::kSums) {
    ForEachPosition<kGroup, kTaps>(
        block, [](I32(&)[4]) BITLANE_INLINED {},
        [](const I32(&sums)[4], std::byte* output, size_t) BITLANE_INLINED { StoreInOrder(sums, output); });
  } else {
    const auto scale = [&](I32(&sums)[4]) BITLANE_INLINED {
      Unrolled<4>([&](size_t v)
                      BITLANE_INLINED { sums[v] = ScaleSums<kResult>(block.operands.constants, v, sums[v]); });
    };
    const ByteNarrower narrow(*block.operands.requantization);
    ForEachPosition<kGroup, kTaps>(block, scale,
                                   [&](const I32(&scaled)[4], std::byte* output, size_t channels)
                                       BITLANE_INLINED { StoreBlock(narrow, scaled, output, channels); });
  }
}

template <TapGroup kGroup, size_t kTaps>
FilterBlock* ChooseResult(BlockResult result) {
  if constexpr (kHasFloatScales) {
    if (result == BlockResult::kBytes) return Filter<kGroup, kTaps, BlockResult::kBytes>;
    if (result == BlockResult::kSignedBytes) return Filter<kGroup, kTaps, BlockResult::kSignedBytes>;
  }
  return Filter<kGroup, kTaps, BlockResult::kSums>;
}

FilterBlock* Choose(TapGroup group, size_t taps, BlockResult result) {
  if constexpr (kMayHaveDots) {
    if (group == TapGroup::kQuads) return ChooseResult<TapGroup::kQuads, 0>(result);
  }
  return taps == kUnrolledTaps ? ChooseResult<TapGroup::kDigitPairs, kUnrolledTaps>(result)
                               : ChooseResult<TapGroup::kDigitPairs, 0>(result);
}

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY Choose(group, taps, result)
namespace bitlane::highway {

FilterBlock* FilterBlockFor(int64_t target, TapGroup group, size_t taps, BlockResult result) {
  BITLANE_RETURN_TARGETS_ENTRY;
}

}  // namespace bitlane::highway
#endif
