#include "kernels/highway/gemm/gemm_kernels.h"

#include <utility>

#include "kernels/highway/gemm/i8mm_kernels.h"
#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/gemm/gemm_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/gemm/products-inl.h"
#include "kernels/highway/requantize/to_bytes-inl.h"
#include "kernels/highway/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

constexpr bool kHas32Registers = HWY_REGISTERS >= 32;
// Words keep twice as many weights in registers as bytes do.
constexpr size_t kBytePanels = kHas32Registers ? 4 : 2, kWordPanels = 2;

// Three quarters of the registers hold sums, and the rest weights and inputs.
constexpr size_t kSumRegisters = HWY_REGISTERS * 3 / 4;

// Each kind of step holds the weights of kQuads quads for kPanels panels, and adds one row's products to its sums.
// Its kMostRows are as many as leave registers for those weights, an input and the products under way.

template <size_t kPanels>
struct QuadStep {
  static constexpr size_t kQuads = 1, kRowBytes = 4,
                          kMostRows = !kHas32Registers && kPanels > kBytePanels
                                          ? 2
                                          : std::min<size_t>(kSumRegisters / kPanels, 8);

  HWY_INLINE QuadStep(const int8_t* const* panels, const GemmBlock& /*block*/) {
    Unrolled<kPanels>([&](size_t c) BITLANE_INLINED { weights[c] = hn::Load(kI8, panels[c]); });
  }

  HWY_INLINE void Add(const std::byte* row, I32 (&sums)[kPanels]) const {
    const SharedQuad quad(row);
    Unrolled<kPanels>([&](size_t c) BITLANE_INLINED { quad.AccumulateInto(sums[c], weights[c]); });
  }

  I8 weights[kPanels];
};

template <size_t kRun, bool kSignedRows = false>
struct Run {
  template <size_t kPanels>
  struct Step {
    static constexpr size_t kQuads = kRun, kRowBytes = 4 * kRun,
                            kMostRows = !kHas32Registers ? (kPanels > kBytePanels ? 1 : 4)
                                        : kPanels <= 2   ? 8
                                        : kRun == 1      ? 6
                                                         : 4;

    HWY_INLINE Step(const int8_t* const* panels, const GemmBlock& /*block*/) {
      Unrolled<kRun * kPanels>([&](size_t i) BITLANE_INLINED {
        weights[i] = hn::Load(kI8, panels[i % kPanels] + i / kPanels * kVectorBytes);
        if constexpr (kSignedRows) weights[i] = hn::Xor(weights[i], hn::Set(kI8, INT8_MIN));
      });
    }

    HWY_INLINE void Add(const std::byte* row, I32 (&sums)[kPanels]) const {
      I16 pairs[kPanels];
      Unrolled<kRun>([&](size_t q) BITLANE_INLINED {
        const U8 quad = BroadcastFourBytes(kU8, row + 4 * q);
        Unrolled<kPanels>([&](size_t c) BITLANE_INLINED {
          const I8 own = weights[q * kPanels + c];
          const I16 products = kSignedRows
                                   ? hn::SatWidenMulPairwiseAdd(kI16, hn::BitCast(kU8, own), hn::BitCast(kI8, quad))
                                   : hn::SatWidenMulPairwiseAdd(kI16, quad, own);
          pairs[c] = q == 0 ? products : hn::Add(pairs[c], products);
          KeepInRegister(pairs[c]);
        });
      });
      Unrolled<kPanels>([&](size_t c) BITLANE_INLINED {
        AddInPlace(sums[c], hn::WidenMulPairwiseAdd(kI32, pairs[c], hn::Set(kI16, 1)));
      });
    }

    I8 weights[kRun * kPanels];
  };
};

template <bool kDots>
struct Words {
  template <size_t kPanels>
  struct Step {
    static constexpr size_t kQuads = 1, kRowBytes = 8, kMostRows = kPanels > kWordPanels ? 1 : kHas32Registers ? 8 : 4;

    HWY_INLINE Step(const int8_t* const* panels, const GemmBlock& block) {
      Unrolled<kPanels>([&](size_t c) BITLANE_INLINED { WidenQuads(hn::Load(kI8, panels[c]), even[c], odd[c]); });
      if (HWY_LIKELY(block.weight_zero_point == 0)) return;
      Unrolled<kPanels>([&](size_t c) BITLANE_INLINED {
        even[c] = hn::Sub(even[c], hn::Set(kI16, block.weight_zero_point));
        odd[c] = hn::Sub(odd[c], hn::Set(kI16, block.weight_zero_point));
      });
    }

    HWY_INLINE void Add(const std::byte* row, I32 (&sums)[kPanels]) const {
      Unrolled<2>([&](size_t half) BITLANE_INLINED {
        const I16 pair = BroadcastFourBytes(kI16, row + 4 * half);
        Unrolled<kPanels>([&](size_t c) BITLANE_INLINED {
          const I16 weights = half == 0 ? even[c] : odd[c];
          if constexpr (kDots) {
            AccumulatePairs<kDots>(sums[c], pair, weights);
          } else {  // Here GCC orders the additions better by itself than when they are assembly.
            sums[c] = AddPairProducts(sums[c], pair, weights);
            KeepInRegister(sums[c]);
          }
        });
      });
    }

    I16 even[kPanels], odd[kPanels];
  };
};

// Does the block's rows from `row` on: kRows at a time while they last, then the rest in smaller groups. With a
// `writer` it stores bytes, and else sums.
template <template <size_t> class StepOf, size_t kPanels, size_t kRows, typename... Writer>
HWY_INLINE void MultiplyRows(const GemmBlock& block, size_t row, const Writer&... writer) {
  using Step = StepOf<kPanels>;
  constexpr bool kStoresSums = sizeof...(Writer) == 0, kMayPrefetch = kStoresSums || kHas32Registers;
  const size_t row_bytes = block.row_bytes, steps = block.quads / Step::kQuads;
  for (; row + kRows <= block.row_count; row += kRows) {
    I32 sums[kRows][kPanels];
    Unrolled<kRows * kPanels>([&](size_t i) BITLANE_INLINED {
      sums[i / kPanels][i % kPanels] = hn::LoadU(kI32, block.initial + i % kPanels * kLanes);
    });
    if (block.row_terms != nullptr) {
      Unrolled<kRows * kPanels>([&](size_t i) BITLANE_INLINED {
        AddInPlace(sums[i / kPanels][i % kPanels], hn::Set(kI32, block.row_terms[row + i / kPanels]));
      });
    }

    // The first groups of rows each prefetch one upcoming panel, and a lone row all of them. The others prefetch what
    // they load anyway.
    const size_t group = row / Step::kMostRows;
    const bool prefetches = kMayPrefetch && block.upcoming != nullptr && group < (kRows == 1 ? 1 : kPanels);
    const ptrdiff_t ahead = prefetches ? block.upcoming + group * block.panel_bytes - block.weights : 0;

    const std::byte* rows = block.rows + row * row_bytes;
    const int8_t* panels[kPanels];
    Unrolled<kPanels>([&](size_t c) BITLANE_INLINED { panels[c] = block.weights + c * block.panel_bytes; });
    for (const std::byte* end = rows + steps * Step::kRowBytes; rows != end; rows += Step::kRowBytes) {
      Step step(panels, block);  // If it were const, GCC would also store it on the stack.
      Unrolled<(kRows == 1 ? kPanels : 1)>([&](size_t c) BITLANE_INLINED {
        if (!kMayPrefetch || (kRows == 1 && !prefetches)) return;
        Unrolled<(Step::kQuads * kVectorBytes + 63) / 64>(
            [&](size_t line) BITLANE_INLINED { __builtin_prefetch(panels[c] + ahead + 64 * line, 0, 2); });
      });
      Unrolled<kRows>([&](size_t r) BITLANE_INLINED { step.Add(rows + r * row_bytes, sums[r]); });
      Unrolled<kPanels>([&](size_t c) BITLANE_INLINED {
        panels[c] += Step::kQuads * kVectorBytes;
        // An address with an index register costs Intel's cores one more operation for each use.
        if constexpr (Step::kQuads * kPanels > HWY_REGISTERS / 4) asm("" : "+r"(panels[c]));
      });
    }

    (writer.Store(sums, row), ...);
    if (!kStoresSums) continue;
    int32_t* const stored = block.sums + row * kLanes;
    Unrolled<kRows * kPanels>([&](size_t i) BITLANE_INLINED {
      const size_t r = i / kPanels, c = i % kPanels;
      hn::Store(sums[r][c], kI32, stored + (c * kBlockRows + r) * kLanes);
    });
  }
  if constexpr (kRows > 1) MultiplyRows<StepOf, kPanels, (kRows > 4 ? 4 : 1)>(block, row, writer...);
}

template <template <size_t> class StepOf, size_t kPanels>
void Multiply(const GemmBlock& original) {
  const GemmBlock block = original;  // A copy cannot alias the sums.
  MultiplyRows<StepOf, kPanels, StepOf<kPanels>::kMostRows>(block, 0);
}

template <template <size_t> class StepOf, size_t kPanels>
void MultiplyToBytes(const GemmBlock& original, const ByteOutput& to) {
  const GemmBlock block = original;
  MultiplyRows<StepOf, kPanels, StepOf<kPanels>::kMostRows>(block, 0, TileWriter(to));
}

template <size_t kPanels>
void AddOutliers(const GemmBlock& original, size_t first_row, std::span<const Outlier> outliers) {
  const GemmBlock block = original;
  const auto add = [&](const Outlier& outlier) BITLANE_INLINED {
    const U8 selector = BroadcastFourBytes(kU8, &outlier.selector);
    const I16 value = BroadcastFourBytes(kI16, outlier.value);
    const int8_t* const weights = block.weights + outlier.quad * kVectorBytes;
    int32_t* const row_sums = block.sums + (outlier.row - first_row) * kLanes;
    Unrolled<kPanels>([&](size_t c) BITLANE_INLINED {
      const I16 selected = hn::SatWidenMulPairwiseAdd(kI16, selector, hn::Load(kI8, weights + c * block.panel_bytes));
      int32_t* const sums = row_sums + c * kBlockRows * kLanes;
      hn::Store(AddPairProducts(hn::Load(kI32, sums), selected, value), kI32, sums);
    });
  };
  // Neighbours in the list add to the same row, and each would wait for the last one's store. Those of different
  // quarters seldom do.
  const size_t quarter = outliers.size() / 4;
  for (size_t i = 0; i < quarter; ++i) Unrolled<4>([&](size_t q) BITLANE_INLINED { add(outliers[q * quarter + i]); });
  for (const Outlier& outlier : outliers.subspan(4 * quarter)) add(outlier);
}

template <bool kDots>
constexpr GemmKernels MakeKernels() {
  GemmKernels kernels = {.byte_panels = kBytePanels,
                         .word_panels = kWordPanels,
                         .multiply = {},
                         .multiply_to_bytes = {},
                         .add_outliers = {}};
  [&]<size_t... kLess>(std::index_sequence<kLess...>) {
    const auto set = [&](RowForm form, size_t less, GemmKernels::Multiply* kernel) {
      kernels.multiply[static_cast<size_t>(form)][less] = kernel;
    };
    (set(RowForm::kWords, kLess, Multiply<Words<kDots>::template Step, kLess + 1>), ...);
    if constexpr (kDots) {
      (set(RowForm::kBytesRun1, kLess, Multiply<QuadStep, kLess + 1>), ...);
    } else if constexpr (kByteProducts == ByteProducts::kPairs) {
      (set(RowForm::kBytesRun1, kLess, Multiply<Run<1>::Step, kLess + 1>), ...);
      (set(RowForm::kBytesRun2, kLess, Multiply<Run<2>::Step, kLess + 1>), ...);
      (set(RowForm::kBytesRun4, kLess, Multiply<Run<4>::Step, kLess + 1>), ...);
      if constexpr (kLanes == kSignedRowLanes)
        (set(RowForm::kSignedBytes, kLess, Multiply<Run<1, true>::Step, kLess + 1>), ...);
      ((kernels.add_outliers[kLess] = AddOutliers<kLess + 1>), ...);
    }
  }(std::make_index_sequence<kMostBlockPanels>());
  if constexpr (kHasFloatScales) {
    auto& to_bytes = kernels.multiply_to_bytes;
    to_bytes[static_cast<size_t>(RowForm::kWords)][kWordPanels - 1] =
        MultiplyToBytes<Words<kDots>::template Step, kWordPanels>;
    if constexpr (kDots) {
      auto& by_panels = to_bytes[static_cast<size_t>(RowForm::kBytesRun1)];
      by_panels[1] = MultiplyToBytes<QuadStep, 2>;
      if constexpr (kHas32Registers) {
        by_panels[0] = MultiplyToBytes<QuadStep, 1>;
        by_panels[2] = MultiplyToBytes<QuadStep, 3>;
        by_panels[3] = MultiplyToBytes<QuadStep, 4>;
      }
    } else {
      to_bytes[static_cast<size_t>(RowForm::kBytesRun1)][kBytePanels - 1] = MultiplyToBytes<Run<1>::Step, kBytePanels>;
      to_bytes[static_cast<size_t>(RowForm::kBytesRun2)][kBytePanels - 1] = MultiplyToBytes<Run<2>::Step, kBytePanels>;
      if constexpr (kLanes == kSignedRowLanes) {
        to_bytes[static_cast<size_t>(RowForm::kSignedBytes)][kBytePanels - 1] =
            MultiplyToBytes<Run<1, true>::Step, kBytePanels>;
      }
    }
  }
  return kernels;
}

template <bool kDots>
constexpr GemmKernels kKernels = MakeKernels<kDots>();

const GemmKernels& Choose(int64_t target) {
#if HWY_ARCH_ARM_A64
  static const GemmKernels with_i8mm = WithI8mm(kKernels<true>);
  if (ProfileOf(target).has_i8mm) return with_i8mm;
#endif
  return *WithDotsOf(target, [](auto dots) { return &kKernels<dots>; });
}

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY Choose(target)
namespace bitlane::highway {

const GemmKernels& GemmKernelsFor(int64_t target) { BITLANE_RETURN_TARGETS_ENTRY; }

}  // namespace bitlane::highway
#endif
