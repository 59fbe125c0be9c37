// The steps from int32 sums to bytes, for kernels that have the sums in registers. Included once for each target.
#if defined(BITLANE_TO_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BITLANE_TO_BYTES_INL_H
#undef BITLANE_TO_BYTES_INL_H
#else
#define BITLANE_TO_BYTES_INL_H
#endif

#include "base/requantization.h"
#include "kernels/highway/requantize/output_kernels.h"
#include "kernels/highway/simd/partial-inl.h"
#include "kernels/highway/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {

inline constexpr bool kHasFloatScales = HWY_TARGET <= HWY_AVX2;

// A FloatScale in each lane, for targets with kHasFloatScales. With AVX2 the thread must be rounding down.
template <bool kHeedsSign, typename Floats>
HWY_INLINE I32 ScaleByFloats(I32 sums, Floats high, Floats low, Floats addend, Floats negative_addend) {
  const Floats value = hn::ConvertTo(kF32, sums);
  const Floats own_addend = kHeedsSign ? hn::IfNegativeThenElse(value, negative_addend, addend) : addend;
#if HWY_TARGET <= HWY_AVX3
  constexpr int kDown = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;  // Highway cannot name a rounding.
  const __m512 inner = _mm512_fmadd_round_ps(value.raw, low.raw, own_addend.raw, kDown);
  return I32{_mm512_maskz_cvt_roundps_epi32(0xFFFF, _mm512_fmadd_round_ps(value.raw, high.raw, inner, kDown), kDown)};
#elif HWY_ARCH_X86
  // On x86 this conversion rounds as the thread does, and every result is in its range.
  return hn::NearestIntInRange(kI32, hn::MulAdd(value, high, hn::MulAdd(value, low, own_addend)));
#else
  // It only has to compile here, and Highway has no such conversion for NEON.
  return hn::NearestInt(hn::MulAdd(value, high, hn::MulAdd(value, low, own_addend)));
#endif
}

// The zero point and the clamp of an 8-bit Requantization, on four vectors at once so that they work on full vectors.
// Saturating to 16 bits first changes nothing: with any zero point of 8 bits, what saturates is still past the clamp.
class ByteNarrower {
 public:
  ByteNarrower() : ByteNarrower(0, INT8_MIN, INT8_MAX, 0) {}

  // uint8 is computed as int8, 128 lower.
  explicit ByteNarrower(const Requantization& r)
      : ByteNarrower(r.zero_point, r.min, r.max, r.type == ElementType::kUint8 ? 128 : 0) {}

  // Each 128-bit block of the result holds that block's four lanes of `a`, then those of `b`, `c` and `d`.
  HWY_INLINE I8 operator()(I32 a, I32 b, I32 c, I32 d) const {
    if (is_rectified_uint8_) return ToRectifiedUint8(a, b, c, d);
    const I8 bytes = hn::ReorderDemote2To(kI8, hn::SaturatedAdd(hn::ReorderDemote2To(kI16, a, b), zero_point_),
                                          hn::SaturatedAdd(hn::ReorderDemote2To(kI16, c, d), zero_point_));
    return saturation_suffices_ ? bytes : hn::Xor(hn::Clamp(bytes, low_, high_), flip_);
  }

  // With a zero point of 0 and the whole range of uint8, as after a ReLU, saturating is all there is to do.
  HWY_INLINE bool is_rectified_uint8() const { return is_rectified_uint8_; }
  static HWY_INLINE I8 ToRectifiedUint8(I32 a, I32 b, I32 c, I32 d) {
    return hn::BitCast(kI8,
                       hn::ReorderDemote2To(kU8, hn::ReorderDemote2To(kI16, a, b), hn::ReorderDemote2To(kI16, c, d)));
  }

 private:
  ByteNarrower(int32_t zero_point, int32_t min, int32_t max, int offset)
      : zero_point_(hn::Set(kI16, static_cast<int16_t>(zero_point - offset))),
        low_(hn::Set(kI8, static_cast<int8_t>(min - offset))),
        high_(hn::Set(kI8, static_cast<int8_t>(max - offset))),
        flip_(hn::Set(kI8, static_cast<int8_t>(offset))),
        saturation_suffices_(min == INT8_MIN && max == INT8_MAX),
        is_rectified_uint8_(zero_point == 0 && min == 0 && max == UINT8_MAX) {}

  I16 zero_point_;
  I8 low_, high_, flip_;
  bool saturation_suffices_, is_rectified_uint8_;
};

// Requantizes a microkernel's tile of sums, and stores it as the rows of `to` from `row` on.
template <bool kHeedsSign, size_t kRows, size_t kPanels>
HWY_INLINE void StoreTileAsBytes(const I32 (&sums)[kRows][kPanels], const ByteNarrower& narrow, const ByteOutput& to,
                                 size_t row) {
  static_assert(CanStoreBytes(kPanels * kLanes, kLanes));
  constexpr size_t kRowsAtOnce = 4 / kPanels;
  const auto in_order = TransposingIndices<kBlocks>();
  auto* const output = reinterpret_cast<int8_t*>(to.first + row * to.row_bytes);
  // All of one step first: the chain from a sum to its store is long, and the core looks only so far ahead.
  I32 scaled[kRows][kPanels];
  Unrolled<kPanels>([&](size_t p) BITLANE_INLINED {
    const FloatPanel& scales = to.scales[p].floats;
    const auto high = hn::Load(kF32, scales.high), low = hn::Load(kF32, scales.low);
    const auto addend = hn::Load(kF32, scales.addend), negative_addend = hn::Load(kF32, scales.negative_addend);
    Unrolled<kRows>([&](size_t r) BITLANE_INLINED {
      scaled[r][p] = ScaleByFloats<kHeedsSign>(sums[r][p], high, low, addend, negative_addend);
      KeepInRegister(scaled[r][p]);
    });
  });
  const hn::CappedTag<int8_t, kVectorBytes / kRowsAtOnce> row_tag;
  const bool are_adjacent = kRowsAtOnce > 1 && to.channels == to.row_bytes && to.channels * kRowsAtOnce == kVectorBytes;
  const auto wanted = hn::FirstN(row_tag, to.channels);
  Unrolled<(kRows + kRowsAtOnce - 1) / kRowsAtOnce>([&](size_t group) BITLANE_INLINED {
    const size_t first = group * kRowsAtOnce;
    // The last row and the last panel fill what is left of the four vectors.
    const auto at = [&](size_t i) BITLANE_INLINED {
      return scaled[std::min(first + i * kRowsAtOnce / 4, kRows - 1)][std::min(i % (4 / kRowsAtOnce), kPanels - 1)];
    };
    const I8 bytes = MoveLanes(narrow(at(0), at(1), at(2), at(3)), in_order);
    if (kLanes == 16 && are_adjacent && first + kRowsAtOnce <= kRows)
      return hn::StoreU(bytes, kI8, output + first * kVectorBytes / kRowsAtOnce);
    ForEachPart<kVectorBytes / kRowsAtOnce>(bytes, [&](size_t r, auto part) BITLANE_INLINED {
      if (first + r >= kRows) return;
      int8_t* const own = output + (first + r) * to.row_bytes;
      kLanes == 16 ? hn::BlendedStore(part, wanted, row_tag, own) : hn::StoreU(part, row_tag, own);
    });
  });
}

// The same for either kind of scale.
class TileWriter {
 public:
  template <size_t kPanels>
  static constexpr bool kTakes = kHasFloatScales && CanStoreBytes(kPanels * kLanes, kLanes);

  HWY_INLINE explicit TileWriter(const ByteOutput& to)
      : to_(to), narrow_(to.scales != nullptr ? ByteNarrower(*to.requantization) : ByteNarrower()) {}

  // Whether there is anything to write to.
  HWY_INLINE bool is_open() const { return to_.scales != nullptr; }

  template <size_t kRows, size_t kPanels>
  HWY_INLINE void Store(const I32 (&sums)[kRows][kPanels], size_t row) const {
    to_.heeds_sign ? StoreTileAsBytes<true>(sums, narrow_, to_, row) : StoreTileAsBytes<false>(sums, narrow_, to_, row);
  }

 private:
  ByteOutput to_;
  ByteNarrower narrow_;
};

}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
