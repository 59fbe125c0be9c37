#include "kernels/highway/depthwise/sliding_kernels.h"

#include <algorithm>
#include <cassert>

#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/depthwise/sliding_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/depthwise/blocks-inl.h"
#include "kernels/highway/gemm/products-inl.h"
#include "kernels/highway/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

// One tap's vectors of inputs, going down the lines.
struct TapColumn {
  const uint8_t* first;
  size_t step;
};

// For a tap whose vector is partly in the line: copies those bytes from each line, between padding.
HWY_NOINLINE HWY_MAYBE_UNUSED void FillStrip(const SlidingBlock& block, ptrdiff_t tap, uint8_t* strip) {
  const U8 padding = hn::Set(kU8, block.padding);
  const size_t before = std::max<ptrdiff_t>(-tap, 0), begin = std::max<ptrdiff_t>(tap, 0);
  const size_t count = block.line_bytes - begin, lines = block.input_lines, step = block.input_line_step;
  const uint8_t* const input = block.input;
  for (size_t line = 0; line < lines; ++line, strip += kVectorBytes) {
    const uint8_t* const from = input + line * step + begin;
    hn::Store(padding, kU8, strip);
    hn::StoreU(hn::LoadNOr(padding, kU8, from, count), kU8, strip + before);  // The next line overwrites the excess.
  }
}

// Going down one position, `begun` holds the sums of the output line that has had the filter's first line. With a
// stride of 1, `nearly` holds those of the one above it, which has had two.
template <bool kSignedInputs, size_t kStride, BlockResult kResult>
void Slide(const SlidingBlock& original) {
  const SlidingBlock block = original;  // A copy cannot alias the output.
  assert(block.lines >= 1);
  const ByteNarrower narrow =
      kResult == BlockResult::kSums ? ByteNarrower() : ByteNarrower(*block.operands.requantization);
  HWY_ALIGN uint8_t padding[kVectorBytes];
  hn::Store(hn::Set(kU8, block.padding), kU8, padding);
  const auto column_at = [&](ptrdiff_t tap, size_t index) BITLANE_INLINED -> TapColumn {
    const auto line_bytes = static_cast<ptrdiff_t>(block.line_bytes), size = ptrdiff_t{kVectorBytes};
    if (HWY_LIKELY(tap >= 0 && tap + size <= line_bytes)) return {block.input + tap, block.input_line_step};
    if (tap + size <= 0 || tap >= line_bytes) return {padding, 0};
    uint8_t* const strip = block.strips + index * (block.input_lines + 1) * kVectorBytes;
    FillStrip(original, tap, strip);
    return {strip, kVectorBytes};
  };

  // With 32 registers the weights stay in them.
  constexpr bool kHoldsWeights = HWY_REGISTERS >= 32;
  const auto load_weights = [&](size_t i)
                                BITLANE_INLINED { return hn::Load(kI8, block.operands.weights + i * kVectorBytes); };
  const int32_t* const constants = block.operands.constants;

  for (size_t position = 0; position < block.positions; ++position) {
    TapColumn taps[3];
    Unrolled<3>([&](size_t x) BITLANE_INLINED {
      taps[x] = column_at(block.first_tap + ptrdiff_t(position) * block.input_step + ptrdiff_t(x) * block.tap_step, x);
    });
    I8 held[12];
    if constexpr (kHoldsWeights) Unrolled<12>([&](size_t i) BITLANE_INLINED { held[i] = load_weights(i); });
    const auto plus = [&](I32 sums, U8 quads, size_t line, size_t v) BITLANE_INLINED {
      AccumulateQuads(sums, quads, kHoldsWeights ? held[4 * line + v] : load_weights(4 * line + v));
      return sums;
    };
    const auto begin = [&](U8 quads, size_t v)
                           BITLANE_INLINED { return plus(hn::Load(kI32, constants + v * kLanes), quads, 0, v); };

    size_t line = -block.lines_above;  // It wraps to 0 at the first line of the image.
    size_t offsets[3] = {};
    const auto next_line = [&](auto visit) BITLANE_INLINED {
      U8 inputs[3];
      if (HWY_LIKELY(line++ < block.input_lines)) {
        Unrolled<3>([&](size_t x) BITLANE_INLINED {
          inputs[x] = hn::LoadU(kU8, taps[x].first + std::exchange(offsets[x], offsets[x] + taps[x].step));
        });
      } else {
        inputs[0] = inputs[1] = inputs[2] = hn::Load(kU8, padding);
      }
      if constexpr (kSignedInputs)
        Unrolled<3>([&](size_t x) BITLANE_INLINED { inputs[x] = hn::Xor(inputs[x], hn::Set(kU8, 128)); });
      ForEachQuads(inputs[0], inputs[1], inputs[2], inputs[2], visit);  // The fourth byte weighs 0.
    };

    I32 begun[4], nearly[4], done[4];
    const auto middle_line = [&](size_t v, U8 quads) BITLANE_INLINED {
      nearly[v] = plus(begun[v], quads, 1, v);
      if constexpr (kStride == 1) begun[v] = begin(quads, v);
    };
    next_line([&](size_t v, U8 quads) BITLANE_INLINED { begun[v] = begin(quads, v); });
    if constexpr (kStride == 1) next_line(middle_line);

    std::byte* const output = block.output + position * block.output_step;
    const size_t channels = position + 1 == block.positions ? block.last_channels : block.channels;
    for (size_t y = 0; y < block.lines; ++y) {
      if constexpr (kStride == 2) next_line(middle_line);
      next_line([&](size_t v, U8 quads) BITLANE_INLINED {
        done[v] = plus(nearly[v], quads, 2, v);
        if constexpr (kStride == 1) nearly[v] = plus(begun[v], quads, 1, v);
        begun[v] = begin(quads, v);
        if constexpr (kResult != BlockResult::kSums) done[v] = ScaleSums<kResult>(constants, v, done[v]);
      });
      if constexpr (kResult == BlockResult::kSums) {
        StoreInOrder(done, output + y * block.output_line_step);
      } else {
        StoreBlock(narrow, done, output + y * block.output_line_step, channels);
      }
    }
  }
}

template <bool kSignedInputs, size_t kStride>
constexpr SlideBlock* kSlides[] = {Slide<kSignedInputs, kStride, BlockResult::kSums>,
                                   Slide<kSignedInputs, kStride, BlockResult::kBytes>,
                                   Slide<kSignedInputs, kStride, BlockResult::kSignedBytes>};

template <bool kSignedInputs>
SlideBlock* ChooseSlide([[maybe_unused]] size_t stride, [[maybe_unused]] BlockResult result) {
  if constexpr (kHasFloatScales) {
    return (stride == 1 ? kSlides<kSignedInputs, 1> : kSlides<kSignedInputs, 2>)[static_cast<size_t>(result)];
  }
  return nullptr;
}

SlideBlock* ChooseSlide(ElementType input, size_t stride, BlockResult result) {
  return input == ElementType::kInt8 ? ChooseSlide<true>(stride, result) : ChooseSlide<false>(stride, result);
}

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY ChooseSlide(input, stride, result)
namespace bitlane::highway {

SlideBlock* SlideBlockFor(int64_t target, ElementType input, size_t stride, BlockResult result) {
  BITLANE_RETURN_TARGETS_ENTRY;
}

}  // namespace bitlane::highway
#endif
