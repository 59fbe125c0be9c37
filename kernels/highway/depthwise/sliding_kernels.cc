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

// The vectors of inputs under the filter's three columns, line by line.
class TapLines {
 public:
  HWY_INLINE TapLines(const SlidingBlock& block, size_t position, const uint8_t* padding)
      : padding_(padding), line_(-block.lines_above), lines_(block.input_lines) {
    const auto line_bytes = static_cast<ptrdiff_t>(block.line_bytes), size = ptrdiff_t{kVectorBytes};
    Unrolled<3>([&](size_t x) BITLANE_INLINED {
      const ptrdiff_t tap = block.first_tap + ptrdiff_t(position) * block.input_step + ptrdiff_t(x) * block.tap_step;
      if (HWY_LIKELY(tap >= 0 && tap + size <= line_bytes)) {
        taps_[x] = {reinterpret_cast<uintptr_t>(block.input + tap), block.input_line_step};
      } else if (tap + size <= 0 || tap >= line_bytes) {
        taps_[x] = {reinterpret_cast<uintptr_t>(padding), 0};
      } else {
        uint8_t* const strip = block.strips + x * (block.input_lines + 1) * kVectorBytes;
        FillStrip(block, tap, strip);
        taps_[x] = {reinterpret_cast<uintptr_t>(strip), kVectorBytes};
      }
    });
  }

  // How many of the next lines are known to be the image's.
  HWY_INLINE size_t inside() const { return line_ < lines_ ? lines_ - line_ : 0; }

  template <bool kIsInside>
  HWY_INLINE void Next(U8 (&inputs)[3]) {
    if (line_++ < lines_ || kIsInside) {
      Unrolled<3>([&](size_t x) BITLANE_INLINED {
        inputs[x] = hn::LoadU(kU8, reinterpret_cast<const uint8_t*>(taps_[x].address));  // NOLINT(*-no-int-to-ptr)
        KeepInRegister(inputs[x]);  // Or GCC would load it again for each shuffle.
        taps_[x].address += taps_[x].step;
      });
    } else {
      inputs[0] = inputs[1] = inputs[2] = hn::Load(kU8, padding_);
    }
  }

 private:
  struct Tap {
    uintptr_t address;  // No pointer, since it ends a line past the image.
    size_t step;
  };

  Tap taps_[3];
  const uint8_t* padding_;
  size_t line_;  // It wraps to 0 at the first line of the image.
  size_t lines_;
};

// Going down one position, `begun` holds the sums of the output line that has had the filter's first line. With a
// stride of 1, `nearly` holds those of the one above it, which has had two. It needs nearly all registers, and so is
// not inlined. With kRectified it stores a whole vector of uint8 after a ReLU, which needs no constants for that.
template <bool kSignedInputs, size_t kStride, BlockResult kResult, bool kRectified>
HWY_NOINLINE void SlideDown(const SlidingBlock& block, size_t position, const uint8_t* padding,
                            const ByteNarrower& narrow, size_t channels) {
  TapLines taps(block, position, padding);
  const auto next_line = [&](auto is_inside, auto visit) BITLANE_INLINED {
    U8 inputs[3];
    taps.Next<is_inside>(inputs);
    if constexpr (kSignedInputs)
      Unrolled<3>([&](size_t x) BITLANE_INLINED { inputs[x] = hn::Xor(inputs[x], hn::Set(kU8, 128)); });
    ForEachQuads(inputs[0], inputs[1], inputs[2], inputs[2], visit);  // The fourth byte weighs 0.
  };

  // With 32 registers the weights stay in them.
  constexpr bool kHoldsWeights = HWY_REGISTERS >= 32;
  const int8_t* const weights = block.operands.weights;
  const int32_t* const constants = block.operands.constants;
  const auto load = [&](size_t i) BITLANE_INLINED { return hn::Load(kI8, weights + i * kVectorBytes); };
  I8 held[12];
  if constexpr (kHoldsWeights) Unrolled<12>([&](size_t i) BITLANE_INLINED { held[i] = load(i); });
  const auto plus = [&](I32 sums, U8 quads, size_t line, size_t v) BITLANE_INLINED {
    AccumulateQuads(sums, quads, kHoldsWeights ? held[4 * line + v] : load(4 * line + v));
    return sums;
  };
  const auto begin = [&](U8 quads, size_t v)
                         BITLANE_INLINED { return plus(hn::Load(kI32, constants + v * kLanes), quads, 0, v); };

  I32 begun[4], nearly[4];
  const auto middle_line = [&](size_t v, U8 quads) BITLANE_INLINED {
    nearly[v] = plus(begun[v], quads, 1, v);
    if constexpr (kStride == 1) begun[v] = begin(quads, v);
  };
  next_line(std::false_type(), [&](size_t v, U8 quads) BITLANE_INLINED { begun[v] = begin(quads, v); });
  if constexpr (kStride == 1) next_line(std::false_type(), middle_line);

  std::byte* const column = block.output + position * block.output_step;
  const size_t step = block.output_line_step;
  const auto output_line = [&](auto is_inside, size_t offset) BITLANE_INLINED {
    I32 done[4];
    if constexpr (kStride == 2) next_line(is_inside, middle_line);
    next_line(is_inside, [&](size_t v, U8 quads) BITLANE_INLINED {
      done[v] = plus(nearly[v], quads, 2, v);
      if constexpr (kStride == 1) nearly[v] = plus(begun[v], quads, 1, v);
      begun[v] = begin(quads, v);
      if constexpr (kResult != BlockResult::kSums) done[v] = ScaleSums<kResult>(constants, v, done[v]);
    });
    if constexpr (kResult == BlockResult::kSums) {
      StoreInOrder(done, column + offset);
    } else if constexpr (kRectified) {
      hn::StoreU(ByteNarrower::ToRectifiedUint8(done[0], done[1], done[2], done[3]), kI8,
                 reinterpret_cast<int8_t*>(column + offset));
    } else {
      StoreBlock(narrow, done, column + offset, channels);
    }
  };
  const size_t end = block.lines * step, inside_end = std::min(block.lines, taps.inside() / kStride) * step;
  size_t offset = 0;
  for (; offset != inside_end; offset += step) output_line(std::true_type(), offset);
  for (; offset != end; offset += step) output_line(std::false_type(), offset);
}

template <bool kSignedInputs, size_t kStride, BlockResult kResult>
void Slide(const SlidingBlock& block) {
  assert(block.lines >= 1);
  const ByteNarrower narrow =
      kResult == BlockResult::kSums ? ByteNarrower() : ByteNarrower(*block.operands.requantization);
  HWY_ALIGN uint8_t padding[kVectorBytes];
  hn::Store(hn::Set(kU8, block.padding), kU8, padding);
  constexpr bool kMayBeRectified = kResult == BlockResult::kBytes;
  for (size_t position = 0; position < block.positions; ++position) {
    const size_t channels = position + 1 == block.positions ? block.last_channels : block.channels;
    if (narrow.is_rectified_uint8() && channels == kVectorBytes) {
      SlideDown<kSignedInputs, kStride, kResult, kMayBeRectified>(block, position, padding, narrow, channels);
    } else {
      SlideDown<kSignedInputs, kStride, kResult, false>(block, position, padding, narrow, channels);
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
