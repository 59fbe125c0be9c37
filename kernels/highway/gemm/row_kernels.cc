#include "kernels/highway/gemm/row_kernels.h"

#include <bit>

#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/gemm/row_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

// Calls store(first, from[first...] - offset) for each vector. Lanes past the end hold zero.
template <typename Store>
HWY_INLINE void ForEachDifference(const uint8_t* from, size_t count, uint8_t offset, Store store) {
  const U8 subtrahend = hn::Set(kU8, offset);
  ForEachVector<kVectorBytes>(count, [&](size_t first, size_t left) BITLANE_INLINED {
    const U8 bytes =
        left == kVectorBytes ? hn::LoadU(kU8, from + first) : hn::LoadNOr(subtrahend, kU8, from + first, left);
    store(first, hn::Sub(bytes, subtrahend));
  });
}

void ToBytes(const uint8_t* from, size_t count, uint8_t offset, uint8_t* to) {
  ForEachDifference(from, count, offset,
                    [&](size_t first, U8 bytes) BITLANE_INLINED { hn::Store(bytes, kU8, to + first); });
}

// Finds the half-runs of a vector that break the limits.
template <size_t kRun>
class Checker {
 public:
  explicit Checker(ByteLimits limits)
      : half_run_(hn::Set(kI16, limits.half_run)),
        byte_(hn::Set(kU8, limits.byte)),
        has_negatives_(limits.byte < 255) {}

  // A bit for each pair of bytes, set for all pairs of such a half-run.
  HWY_INLINE uint64_t operator()(U8 bytes) const {
    I16 sums = hn::SatWidenMulPairwiseAdd(kI16, bytes, hn::Set(kI8, 1));
    if (has_negatives_) {
      const auto fine = hn::Eq(hn::BitCast(kI16, hn::SaturatedSub(bytes, byte_)), hn::Zero(kI16));
      sums = hn::IfThenElse(fine, sums, hn::Set(kI16, INT16_MAX / 4));
    }
    if constexpr (kRun >= 2) sums = hn::Add(sums, hn::BitCast(kI16, hn::Reverse2(kI32, hn::BitCast(kI32, sums))));
    if constexpr (kRun >= 4) sums = hn::Add(sums, hn::BitCast(kI16, hn::Reverse2(kU64, hn::BitCast(kU64, sums))));
    return hn::BitsFromMask(kI16, hn::Gt(sums, half_run_));
  }

 private:
  I16 half_run_;
  U8 byte_;
  bool has_negatives_;
};

// The same for RowForm::kSignedBytes. The bytes that int8 misreads lie between 127 and the greatest that is not
// negative.
class SignedChecker {
 public:
  explicit SignedChecker(ByteLimits limits)
      : pair_(hn::Set(kI16, limits.half_run)),
        first_misread_(hn::Set(kU8, std::min<uint8_t>(limits.byte, 127) + 1)),
        misread_count_(hn::Set(kU8, std::abs(limits.byte - 127))) {}

  HWY_INLINE uint64_t operator()(U8 bytes) const {
    const I16 sums = hn::SatWidenMulPairwiseAdd(kI16, hn::Set(kU8, 1), hn::BitCast(kI8, bytes));
    const U8 misread = hn::SaturatedSub(misread_count_, hn::Sub(bytes, first_misread_));
    return hn::BitsFromMask(kI16,
                            hn::Or(hn::Gt(hn::Abs(sums), pair_), hn::Ne(hn::BitCast(kI16, misread), hn::Zero(kI16))));
  }

 private:
  I16 pair_;
  U8 first_misread_, misread_count_;
};

// Lists the vectors with excess without a branch, which could not be predicted.
template <size_t kRun>
struct ExcessList {
  HWY_INLINE void Add(size_t offset, uint64_t pairs) {
    offsets[vectors] = static_cast<uint32_t>(offset);
    vectors += pairs != 0 ? 1 : 0;
    pair_count += hwy::PopCount(pairs);
  }
  Excess excess() const { return {vectors, pair_count / kRun}; }

  uint32_t* offsets;
  size_t vectors = 0, pair_count = 0;
};

template <size_t kRun, typename Check = Checker<kRun>>
Excess ToCheckedBytes(const uint8_t* from, size_t count, uint8_t offset, ByteLimits limits, uint8_t* to,
                      uint32_t* offsets) {
  const Check check(limits);
  ExcessList<kRun> list = {offsets};
  ForEachDifference(from, count, offset, [&](size_t first, U8 bytes) BITLANE_INLINED {
    hn::Store(bytes, kU8, to + first);
    list.Add(first, check(bytes));
  });
  return list.excess();
}

template <size_t kRun>
Excess CheckAgain(const uint8_t* bytes, ByteLimits limits, std::span<uint32_t> offsets) {
  const Checker<kRun> check(limits);
  ExcessList<kRun> list = {offsets.data()};
  for (const uint32_t offset : offsets) list.Add(offset, check(hn::Load(kU8, bytes + offset)));
  return list.excess();
}

template <size_t kRun>
Outlier* TakeOutliers(uint8_t* bytes, ByteLimits limits, std::span<const uint32_t> offsets, uint32_t row_bytes,
                      Outlier* outliers) {
  constexpr uint64_t kFirstQuads = kRun == 1 ? ~uint64_t{0} : kRun == 2 ? 0x33333333 : 0x03030303;
  const Checker<kRun> check(limits);
  for (const uint32_t offset : offsets) {
    for (uint64_t pairs = check(hn::Load(kU8, bytes + offset)) & kFirstQuads; pairs != 0; pairs &= pairs - 1) {
      const uint32_t first = offset + 2 * std::countr_zero(pairs);
      const uint32_t row = first / row_bytes;
      // Takes out the greatest byte, and so the negative values first, for as long as is needed.
      while (true) {
        uint32_t greatest = 0, sum = 0;  // The byte above its position.
        Unrolled<2 * kRun>([&](size_t i) BITLANE_INLINED {
          const auto position = static_cast<uint32_t>(i / 2 * 4 + i % 2);
          greatest = std::max(greatest, uint32_t{bytes[first + position]} << 8 | position);
          sum += bytes[first + position];
        });
        const auto value = static_cast<int32_t>(greatest >> 8);
        if (value <= limits.byte && std::cmp_less_equal(sum, limits.half_run)) break;
        const uint32_t at = first + (greatest & 255);
        const auto real = static_cast<int16_t>(value > limits.byte ? value - 256 : value);
        *outliers++ = {row, (at - row * row_bytes) / 4, 1U << at % 4 * 8, {real, real}};
        bytes[at] = 0;
      }
    }
  }
  return outliers;
}

// Takes out each byte that int8 misreads, or else a pair's second byte: any one int8 is safe on its own.
HWY_MAYBE_UNUSED Outlier* TakeSignedOutliers(uint8_t* bytes, ByteLimits limits, std::span<const uint32_t> offsets,
                                             uint32_t row_bytes, Outlier* outliers) {
  const SignedChecker check(limits);
  const auto real = [&](uint32_t at) {
    return static_cast<int16_t>(bytes[at] > limits.byte ? bytes[at] - 256 : bytes[at]);
  };
  const auto is_misread = [&](uint32_t at) { return real(at) != static_cast<int8_t>(bytes[at]); };
  for (const uint32_t offset : offsets) {
    for (uint64_t pairs = check(hn::Load(kU8, bytes + offset)); pairs != 0; pairs &= pairs - 1) {
      const uint32_t first = offset + 2 * std::countr_zero(pairs), row = first / row_bytes;
      const auto take = [&](uint32_t at) {
        *outliers++ = {row, (at - row * row_bytes) / 4, 1U << at % 4 * 8, {real(at), real(at)}};
        bytes[at] = 0;
      };
      const bool takes_first = is_misread(first);
      if (takes_first) take(first);
      if (!takes_first || is_misread(first + 1)) take(first + 1);
    }
  }
  return outliers;
}

HWY_MAYBE_UNUSED void ToNibbles(const uint8_t* from, size_t count, uint8_t offset, uint8_t* to) {
  ForEachDifference(from, count, offset, [&](size_t first, U8 bytes) BITLANE_INLINED {
    const U32 low = hn::BitCast(kU32, hn::And(bytes, hn::Set(kU8, 15))),
              high = hn::BitCast(kU32, hn::ShiftRight<4>(bytes));
    hn::Store(hn::BitCast(kU8, hn::InterleaveWholeLower(kU32, low, high)), kU8, to + 2 * first);
    hn::Store(hn::BitCast(kU8, hn::InterleaveWholeUpper(kU32, low, high)), kU8, to + 2 * first + kVectorBytes);
  });
}

void SumRows(const uint8_t* from, size_t rows, size_t row_bytes, uint8_t offset, int32_t* sums) {
  const U8 subtrahend = hn::Set(kU8, offset);
  const size_t whole = row_bytes / kVectorBytes * kVectorBytes;
  const auto is_in_row = hn::FirstN(kU8, row_bytes - whole);
  for (size_t row = 0; row < rows; ++row, from += row_bytes) {
    U64 total = hn::Zero(kU64);
    for (size_t first = 0; first < whole; first += kVectorBytes)
      total = hn::Add(total, hn::SumsOf8(hn::Sub(hn::LoadU(kU8, from + first), subtrahend)));
    if (whole < row_bytes) {
      // LoadN is slow, and needed only where a vector would reach past the last row.
      const bool may_read_on = (rows - row) * row_bytes >= whole + kVectorBytes;
      const U8 rest = may_read_on ? hn::LoadU(kU8, from + whole) : hn::LoadN(kU8, from + whole, row_bytes - whole);
      total = hn::Add(total, hn::SumsOf8(hn::IfThenElseZero(is_in_row, hn::Sub(rest, subtrahend))));
    }
    sums[row] = static_cast<int32_t>(hn::ReduceSum(kU64, total));
  }
}

HWY_INLINE I16 EvenThenOdd(I16 quads) {
  if constexpr (HWY_TARGET <= HWY_AVX2) {
    const I8 order = hn::Dup128VecFromValues(kI8, 0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15);
    return hn::BitCast(kI16, hn::TableLookupBytes(quads, order));
  } else {
    return hn::Per4LaneBlockShuffle<3, 1, 2, 0>(quads);
  }
}

void BytesToWords(const uint8_t* from, size_t count, uint8_t wrapping, int16_t offset, int16_t* to) {
  const hn::Rebind<uint8_t, decltype(kI16)> half;
  ForEachVector<2 * kLanes>(count, [&](size_t first, size_t left) BITLANE_INLINED {
    const auto bytes = left == 2 * kLanes ? hn::LoadU(half, from + first) : hn::LoadN(half, from + first, left);
    const I16 words = hn::Sub(hn::PromoteTo(kI16, hn::Add(bytes, hn::Set(half, wrapping))), hn::Set(kI16, offset));
    hn::Store(EvenThenOdd(words), kI16, to + first);
  });
}

void ReorderWords(const int16_t* from, size_t count, int16_t* to) {
  ForEachVector<2 * kLanes>(count, [&](size_t first, size_t left) BITLANE_INLINED {
    const I16 words = left == 2 * kLanes ? hn::LoadU(kI16, from + first) : hn::LoadN(kI16, from + first, left);
    hn::Store(EvenThenOdd(words), kI16, to + first);
  });
}

void ToPlanes(const int16_t* from, size_t count, int8_t* high, int8_t* low) {
  const auto load = [&](size_t first, size_t left) BITLANE_INLINED {
    return hn::BitCast(kI8, left >= 2 * kLanes ? hn::LoadU(kI16, from + first) : hn::LoadN(kI16, from + first, left));
  };
  ForEachVector<kVectorBytes>(count, [&](size_t first, size_t left) BITLANE_INLINED {
    const I8 front = load(first, left);
    const I8 back = left > 2 * kLanes ? load(first + 2 * kLanes, left - 2 * kLanes) : hn::Zero(kI8);
    hn::Store(hn::ConcatOdd(kI8, back, front), kI8, high + first);
    hn::Store(hn::Xor(hn::ConcatEven(kI8, back, front), hn::Set(kI8, INT8_MIN)), kI8, low + first);
  });
}

void AddHighSums(const int32_t* high, size_t count, int32_t* sums) {
  for (size_t i = 0; i < count; i += kLanes)
    hn::Store(hn::Add(hn::Load(kI32, sums + i), hn::ShiftLeft<8>(hn::Load(kI32, high + i))), kI32, sums + i);
}

template <ByteProducts kProducts>
constexpr RowKernels MakeKernels() {
  if constexpr (kProducts == ByteProducts::kPairs) {
    return {ToBytes,
            {ToCheckedBytes<1>, ToCheckedBytes<2>, ToCheckedBytes<4>},
            {CheckAgain<1>, CheckAgain<2>, CheckAgain<4>},
            {TakeOutliers<1>, TakeOutliers<2>, TakeOutliers<4>},
            ToCheckedBytes<1, SignedChecker>,
            TakeSignedOutliers,
            ToNibbles,
            SumRows,
            BytesToWords,
            ReorderWords,
            ToPlanes,
            AddHighSums};
  } else {
    return {ToBytes, {}, {}, {}, nullptr, nullptr, nullptr, SumRows, BytesToWords, ReorderWords, ToPlanes, AddHighSums};
  }
}

constexpr RowKernels kRowKernels = MakeKernels<kByteProducts>();

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY kRowKernels
namespace bitlane::highway {

const RowKernels& RowKernelsFor(int64_t target) { BITLANE_RETURN_TARGETS_ENTRY; }

}  // namespace bitlane::highway
#endif
