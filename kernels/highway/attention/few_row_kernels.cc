#include "kernels/highway/attention/few_row_kernels.h"

#include "base/aligned_buffer.h"
#include "hwy/cache_control.h"
#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/attention/few_row_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/simd/partial-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

using Floats = hn::Vec<decltype(kF32)>;

// A cache comes from memory, and a core has more reads in flight if they lie far apart than if they follow one another.
// So both kernels walk through the quarters of a matrix at once, which on a Zen 3 is 1.6 times as fast.
constexpr size_t kStreams = 4;

// How far ahead each stream is prefetched. Twice as far was slower. Heads are often interleaved in a cache, so that the
// hardware alone would not follow one head's lines.
constexpr size_t kFloatsAhead = 128;

// That distance in a matrix whose runs of `length` consecutive floats are `stride` apart.
HWY_INLINE size_t DistanceAhead(size_t length, size_t stride) {
  return length > kFloatsAhead ? kFloatsAhead : kFloatsAhead / length * stride;
}

// Through an integer, since the place may lie past the matrix.
HWY_INLINE void PrefetchAhead(const float* place, size_t distance) {
  const uintptr_t ahead = reinterpret_cast<uintptr_t>(place) + distance * sizeof(float);
  hwy::Prefetch(reinterpret_cast<const float*>(ahead));  // NOLINT(performance-no-int-to-ptr)
}

// Each column's elements are consecutive: dot products with a column of each stream. Spare ones repeat the last column.
template <size_t kRows>
HWY_INLINE void DotColumns(const float* const* rows, const MatrixToPack matrix, float* const* outputs) {
  static_assert(kStreams == 4, "TransposeInBlocks takes four vectors");
  const auto* data = reinterpret_cast<const float*>(matrix.data);
  const size_t quarter = DivideUp(matrix.columns, kStreams), ahead = DistanceAhead(matrix.depth, matrix.column_stride);
  for (size_t step = 0; step < quarter; ++step) {
    const auto column_of = [&](size_t c) BITLANE_INLINED { return std::min(step + c * quarter, matrix.columns - 1); };
    const float* columns[4];
    Floats sums[kRows][4];
    Unrolled<4>([&](size_t c) BITLANE_INLINED {
      columns[c] = data + column_of(c) * matrix.column_stride;
      Unrolled<kRows>([&](size_t r) BITLANE_INLINED { sums[r][c] = hn::Zero(kF32); });
    });
    ForEachVector(matrix.depth, [&](size_t first, size_t left) BITLANE_INLINED {
      Floats parts[kRows];
      Unrolled<kRows>([&](size_t r) BITLANE_INLINED { parts[r] = LoadUpTo(kF32, rows[r] + first, left); });
      Unrolled<4>([&](size_t c) BITLANE_INLINED {
        PrefetchAhead(columns[c] + first, ahead);
        Floats values = LoadUpTo(kF32, columns[c] + first, left);
        KeepInRegister(values);
        Unrolled<kRows>([&](size_t r) BITLANE_INLINED { sums[r][c] = hn::MulAdd(parts[r], values, sums[r][c]); });
      });
    });
    Unrolled<kRows>([&](size_t r) BITLANE_INLINED {
      TransposeInBlocks(sums[r]);
      auto total = hn::Zero(hn::Full128<float>());
      ForEachPart<16>(hn::Add(hn::Add(sums[r][0], sums[r][1]), hn::Add(sums[r][2], sums[r][3])),
                      [&](size_t index, auto block)
                          BITLANE_INLINED { total = index == 0 ? block : hn::Add(total, block); });
      Unrolled<4>([&](size_t c) BITLANE_INLINED { outputs[r][column_of(c)] = hn::ExtractLane(total, c); });
    });
  }
}

// Each line's elements are consecutive: adds multiples of a few lines at a time to the whole output.
template <size_t kRows>
HWY_INLINE void AddLines(const float* const* rows, const MatrixToPack matrix, float* const* outputs) {
  constexpr size_t kLinesAtOnce = 16;  // They stay in L1, and repay loading and storing the output.
  const size_t quarter = matrix.depth / kStreams;
  const size_t ahead = kLinesAtOnce / kStreams * matrix.depth_stride;  // To the same place of the next turn.
  for (size_t top = 0; top < matrix.depth; top += kLinesAtOnce) {
    const auto add = [&]<size_t kVectors>(size_t column, size_t left) BITLANE_INLINED {
      Floats sums[kRows][kVectors];
      Unrolled<kRows * kVectors>([&](size_t i) BITLANE_INLINED {
        const float* so_far = outputs[i / kVectors] + column + i % kVectors * kLanes;
        sums[i / kVectors][i % kVectors] = top == 0 ? hn::Zero(kF32) : LoadUpTo(kF32, so_far, left);
      });
      for (size_t turn = top; turn < std::min(top + kLinesAtOnce, matrix.depth); ++turn) {
        const size_t line = turn < kStreams * quarter ? turn % kStreams * quarter + turn / kStreams : turn;
        const float* from = reinterpret_cast<const float*>(matrix.data) + line * matrix.depth_stride + column;
        Unrolled<kVectors>([&](size_t v) BITLANE_INLINED {
          if (v * kVectorBytes % 64 == 0) PrefetchAhead(from + v * kLanes, ahead);
          const Floats values = LoadUpTo(kF32, from + v * kLanes, left);
          Unrolled<kRows>([&](size_t r) BITLANE_INLINED {
            sums[r][v] = hn::MulAdd(hn::Set(kF32, rows[r][line]), values, sums[r][v]);
          });
        });
      }
      Unrolled<kRows * kVectors>([&](size_t i) BITLANE_INLINED {
        StoreUpTo(sums[i / kVectors][i % kVectors], outputs[i / kVectors] + column + i % kVectors * kLanes, left);
      });
    };
    size_t column = 0;
    for (; column + 4 * kLanes <= matrix.columns; column += 4 * kLanes) add.template operator()<4>(column, kLanes);
    for (; column < matrix.columns; column += kLanes) add.template operator()<1>(column, matrix.columns - column);
  }
}

template <size_t kRows>
HWY_NOINLINE void MultiplyRows(const std::byte* const* row_bytes, const MatrixToPack& matrix, std::byte* const* sums) {
  const float* rows[kRows];
  float* outputs[kRows];
  for (size_t r = 0; r < kRows; ++r) {
    rows[r] = reinterpret_cast<const float*>(row_bytes[r]);
    outputs[r] = reinterpret_cast<float*>(sums[r]);
  }
  matrix.depth_stride == 1 ? DotColumns<kRows>(rows, matrix, outputs) : AddLines<kRows>(rows, matrix, outputs);
}

void Multiply(const std::byte* const* rows, size_t count, const MatrixToPack& matrix, std::byte* const* sums) {
  constexpr decltype(MultiplyRows<1>)* kByCount[] = {MultiplyRows<1>, MultiplyRows<2>, MultiplyRows<3>};
  for (size_t row = 0; row < count; row += 3)
    kByCount[std::min<size_t>(count - row, 3) - 1](rows + row, matrix, sums + row);
}

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY Multiply
namespace bitlane::highway {

MultiplyFewRows* MultiplyFewRowsFor(int64_t target) { BITLANE_RETURN_TARGETS_ENTRY; }

}  // namespace bitlane::highway
#endif
