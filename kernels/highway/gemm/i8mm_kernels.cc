// `smmla` multiplies two rows by two channels over an *octet*, which is two quads: twice the products of an `sdot`, in
// the same time. Each operand is a vector of two octets, and the result is a vector of 2 by 2 sums.
//
// Neither rows nor panels lie that way, and rearranging both in the inner loop would take three in ten of its
// instructions. So a call first rearranges its panels into L1, once for all of its rows, and the loop only pairs the
// rows, which takes one instruction in nine. In return, all kernels on one CPU share one packed copy of the weights.
#include "kernels/highway/gemm/i8mm_kernels.h"

#ifdef __aarch64__
#include <arm_neon.h>

#include <algorithm>
#include <array>
#include <cassert>

#include "kernels/highway/gemm/products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE::i8mm {
namespace {

// Four panels of so many octets fill a quarter of L1. Between such slices of the depth the sums pass through memory,
// which takes about as long as four octets.
constexpr size_t kSliceOctets = 128;

// Six rows by four panels take 24 registers, which leaves three for the rows and five for weights under way.
constexpr size_t kMostPairs = 3;

// sums += {row 0 * channel 0, row 0 * channel 1, row 1 * channel 0, row 1 * channel 1}, modulo 2^32. It is volatile, or
// GCC would load all of an octet's weights first and run out of registers.
HWY_INLINE void AccumulateSquare(I32& sums, I8 two_rows, I8 two_channels) {
  asm volatile(BITLANE_ALLOW_SDOT ".arch_extension i8mm\nsmmla %0.4s, %1.16b, %2.16b"
               : "+w"(sums.raw)
               : "w"(two_rows.raw), "w"(two_channels.raw));
}

// Turns the sums of two rows by one panel into two such squares, or back.
HWY_INLINE void SwapInnerHalves(I32& first, I32& second) {
  const U64 a = hn::BitCast(kU64, first), b = hn::BitCast(kU64, second);
  first = hn::BitCast(kI32, hn::InterleaveLower(kU64, a, b));
  second = hn::BitCast(kI32, hn::InterleaveUpper(kU64, a, b));
}

// A part of the depth. The last one also has the quad that an odd count of them leaves over.
struct Slice {
  size_t first_octet, octets;
  bool has_odd_quad;
  const int8_t* weights;  // [octets][panels][4 channels][8]
};

template <size_t kPanels>
HWY_INLINE void JoinQuads(const GemmBlock& block, const Slice& slice, int8_t* to) {
  const int8_t* from = block.weights + slice.first_octet * 2 * kVectorBytes;
  for (size_t octet = 0; octet < slice.octets; ++octet, from += 2 * kVectorBytes) {
    Unrolled<kPanels>([&](size_t c) BITLANE_INLINED {
      const I32 first = hn::BitCast(kI32, hn::Load(kI8, from + c * block.panel_bytes));
      const I32 second = hn::BitCast(kI32, hn::Load(kI8, from + c * block.panel_bytes + kVectorBytes));
      hn::Store(hn::BitCast(kI8, hn::InterleaveLower(kI32, first, second)), kI8, to);
      hn::Store(hn::BitCast(kI8, hn::InterleaveUpper(kI32, first, second)), kI8, to + kVectorBytes);
      to += 2 * kVectorBytes;
    });
  }
}

// Left alone, the compiler would load the second octet into its lane, and each such load waits for the one before.
HWY_INLINE I8 LoadTwoOctets(const std::byte* first, const std::byte* second) {
  I8 both;
  asm("zip1 %0.2d, %1.2d, %2.2d"
      : "=w"(both.raw)
      : "w"(vld1_s8(reinterpret_cast<const int8_t*>(first))), "w"(vld1_s8(reinterpret_cast<const int8_t*>(second))));
  return both;
}

// Adds one slice to the block's rows from `row` on: kPairs pairs at a time while they last, then the rest in fewer.
template <size_t kPanels, size_t kPairs>
HWY_INLINE void MultiplyPairs(const GemmBlock& block, const Slice& slice, size_t row) {
  constexpr size_t kRows = 2 * kPairs;
  for (; row + kRows <= block.row_count + 1; row += kRows) {
    // An odd last row makes a pair with itself, and is stored twice.
    const auto row_at = [&](size_t r) BITLANE_INLINED {
      return r + 1 < kRows ? row + r : std::min(row + r, block.row_count - 1);
    };
    const auto stored = [&](size_t r, size_t c)
                            BITLANE_INLINED { return block.sums + (c * kBlockRows + row_at(r)) * kLanes; };
    I32 sums[kRows][kPanels];
    const auto for_each_sum = [&](auto visit) BITLANE_INLINED {
      Unrolled<kRows * kPanels>([&](size_t i) BITLANE_INLINED { visit(i / kPanels, i % kPanels); });
    };
    const auto swap_halves = [&](size_t r, size_t c) BITLANE_INLINED {
      if (r % 2 == 0) SwapInnerHalves(sums[r][c], sums[r + 1][c]);
    };

    if (slice.first_octet > 0) {
      for_each_sum([&](size_t r, size_t c) BITLANE_INLINED { sums[r][c] = hn::Load(kI32, stored(r, c)); });
    } else {
      for_each_sum([&](size_t r, size_t c) BITLANE_INLINED {
        sums[r][c] = hn::LoadU(kI32, block.initial + c * kLanes);
        if (block.row_terms != nullptr) AddInPlace(sums[r][c], hn::Set(kI32, block.row_terms[row_at(r)]));
      });
    }
    for_each_sum(swap_halves);

    // The first groups of rows each prefetch this slice of one upcoming panel. The others ask for what L1 has.
    const size_t group = row / (2 * kMostPairs);
    const int8_t* const ahead = block.upcoming != nullptr && group < kPanels
                                    ? block.upcoming + group * block.panel_bytes + slice.first_octet * 2 * kVectorBytes
                                    : slice.weights;
    const std::byte* rows[kRows];
    Unrolled<kRows>(
        [&](size_t r) BITLANE_INLINED { rows[r] = block.rows + row_at(r) * block.row_bytes + 8 * slice.first_octet; });
    const int8_t* weights = slice.weights;
    const size_t end = 8 * slice.octets;
    for (size_t k = 0; k != end; k += 8, weights += 2 * kPanels * kVectorBytes) {
      __builtin_prefetch(ahead + kLanes * k, 0, 2);
      I8 pairs[kPairs];
      Unrolled<kPairs>([&](size_t p)
                           BITLANE_INLINED { pairs[p] = LoadTwoOctets(rows[2 * p] + k, rows[2 * p + 1] + k); });
      Unrolled<2 * kPanels>([&](size_t i) BITLANE_INLINED {
        const I8 two_channels = hn::Load(kI8, weights + i * kVectorBytes);
        Unrolled<kPairs>([&](size_t p)
                             BITLANE_INLINED { AccumulateSquare(sums[2 * p + i % 2][i / 2], pairs[p], two_channels); });
      });
    }

    for_each_sum(swap_halves);
    if (slice.has_odd_quad) {
      const int8_t* const last = block.weights + (block.quads - 1) * kVectorBytes;
      for_each_sum([&](size_t r, size_t c) BITLANE_INLINED {
        SharedQuad(rows[r] + end).AccumulateInto(sums[r][c], hn::Load(kI8, last + c * block.panel_bytes));
      });
    }
    for_each_sum([&](size_t r, size_t c) BITLANE_INLINED { hn::Store(sums[r][c], kI32, stored(r, c)); });
  }
  if constexpr (kPairs > 1) MultiplyPairs<kPanels, kPairs - 1>(block, slice, row);
}

template <size_t kPanels>
void MultiplySlices(const GemmBlock& original) {
  const GemmBlock block = original;  // A copy cannot alias the sums.
  assert(block.quads > 0 && block.row_count <= kBlockRows);
  HWY_ALIGN int8_t weights[kSliceOctets * kPanels * 2 * kVectorBytes];
  for (size_t first = 0; 2 * first < block.quads; first += kSliceOctets) {
    const size_t quads = std::min(block.quads - 2 * first, 2 * kSliceOctets);
    const Slice slice = {first, quads / 2, quads % 2 != 0, weights};
    JoinQuads<kPanels>(block, slice, weights);
    MultiplyPairs<kPanels, kMostPairs>(block, slice, 0);
  }
}

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE::i8mm
HWY_AFTER_NAMESPACE();

namespace bitlane::highway {

GemmKernels WithI8mm(GemmKernels kernels) {
  using HWY_NAMESPACE::i8mm::MultiplySlices;
  static_assert(kMostBlockPanels == 4);
  std::ranges::copy(std::array{MultiplySlices<1>, MultiplySlices<2>, MultiplySlices<3>, MultiplySlices<4>},
                    kernels.multiply[static_cast<size_t>(RowForm::kBytesRun1)]);
  return kernels;
}

}  // namespace bitlane::highway
#endif
