// Vector types and small operations that many kernels use. Included once for each target.
#if defined(BITLANE_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BITLANE_VECTORS_INL_H
#undef BITLANE_VECTORS_INL_H
#else
#define BITLANE_VECTORS_INL_H
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "kernels/highway/requantize/fixed_scale.h"
#include "kernels/highway/simd/target_traits.h"
#include "kernels/highway/simd/targets.h"
// After targets.h.
#include "hwy/highway.h"

// For a lambda in a kernel.
#define BITLANE_INLINED HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<int8_t> kI8;
inline constexpr hn::ScalableTag<uint8_t> kU8;
inline constexpr hn::ScalableTag<int16_t> kI16;
inline constexpr hn::ScalableTag<uint16_t> kU16;
inline constexpr hn::ScalableTag<int32_t> kI32;
inline constexpr hn::ScalableTag<uint32_t> kU32;
inline constexpr hn::ScalableTag<uint64_t> kU64;
inline constexpr hn::ScalableTag<float> kF32;

using I8 = hn::Vec<decltype(kI8)>;
using U8 = hn::Vec<decltype(kU8)>;
using I16 = hn::Vec<decltype(kI16)>;
using I32 = hn::Vec<decltype(kI32)>;
using U32 = hn::Vec<decltype(kU32)>;
using U64 = hn::Vec<decltype(kU64)>;

inline constexpr size_t kVectorBytes = hn::MaxLanes(kU8);
inline constexpr size_t kLanes = hn::MaxLanes(kI32);
inline constexpr size_t kBlocks = kVectorBytes / 16;

inline constexpr ByteProducts kByteProducts = HWY_TARGET <= HWY_AVX3_DL ? ByteProducts::kExactQuads
                                              : HWY_TARGET <= HWY_AVX2  ? ByteProducts::kPairs
                                                                        : ByteProducts::kNone;

// Calls body(0), ..., body(kCount - 1) in straight code, so that the arrays that it indexes stay in registers.
template <size_t kCount, typename Body>
HWY_INLINE void Unrolled(Body body) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>)
      BITLANE_INLINED { (body(kIndex), ...); }(std::make_index_sequence<kCount>());
}

// Makes the compiler finish `v` here. Left alone it starts all products of a step at once, and runs out of registers.
template <typename V>
HWY_INLINE void KeepInRegister([[maybe_unused]] V& v) {
#if HWY_ARCH_X86 && HWY_TARGET != HWY_EMU128
  asm volatile("" : "+v"(v.raw));
#endif
}

// Transposes the vector as a matrix of 32-bit lanes with `rows` rows. Packing and interleaving work within 128-bit
// blocks; one such move after or before them gives elements their natural order.
template <size_t kRows>
HWY_INLINE auto TransposingIndices() {
  HWY_ALIGN int32_t indices[kLanes];
  for (size_t i = 0; i < kLanes; ++i) indices[i] = static_cast<int32_t>(i % kRows * (kLanes / kRows) + i / kRows);
  return hn::SetTableIndices(kI32, indices);
}

template <typename V, typename Indices>
HWY_INLINE V MoveLanes(V v, Indices indices) {
  if constexpr (kBlocks == 1) return v;
  return hn::BitCast(hn::DFromV<V>(), hn::TableLookupLanes(hn::BitCast(kI32, v), indices));
}

// Up to kLanes elements as int32. Reads nothing past `count`.
template <typename T>
HWY_INLINE I32 LoadWidened(const T* data, size_t count = kLanes) {
  const hn::Rebind<T, decltype(kI32)> narrow;
  const auto v = count >= kLanes ? hn::LoadU(narrow, data) : hn::LoadN(narrow, data, count);
  if constexpr (sizeof(T) == 4) {
    return v;
  } else {
    return hn::PromoteTo(kI32, v);
  }
}

// Stores up to kLanes values, saturated to T. Writes nothing past `count`.
template <typename T>
HWY_INLINE void StoreNarrowed(I32 v, T* data, size_t count = kLanes) {
  const hn::Rebind<T, decltype(kI32)> narrow;
  hn::Vec<decltype(narrow)> narrowed;
  if constexpr (sizeof(T) == 4) {
    narrowed = v;
  } else {
    narrowed = hn::DemoteTo(narrow, v);
  }
  count >= kLanes ? hn::StoreU(narrowed, narrow, data) : hn::StoreN(narrowed, narrow, data, count);
}

// Calls body(first, count) for each vector of [0, size). The count of whole vectors is a compile-time constant.
template <size_t kStep = kLanes, typename Body>
HWY_INLINE void ForEachVector(size_t size, Body body) {
  size_t first = 0;
  for (; first + kStep <= size; first += kStep) body(first, std::integral_constant<size_t, kStep>());
  if (first < size) body(first, size - first);
}

// The high halves of the 64-bit lanes of `even` and `odd`, alternating.
HWY_INLINE I32 HighHalves(U64 even, U64 odd) {
  return hn::InterleaveOdd(kI32, hn::BitCast(kI32, even), hn::BitCast(kI32, odd));
}

// A shift by a vector is one instruction from AVX2 on, and a shift by a scalar two.
template <bool kLeft, typename V>
HWY_INLINE V ShiftAll(V v, int bits) {
  if constexpr (HWY_TARGET <= HWY_AVX2) {
    const V all = hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(bits));
    return kLeft ? hn::Shl(v, all) : hn::Shr(v, all);
  } else {
    return kLeft ? hn::ShiftLeftSame(v, bits) : hn::ShiftRightSame(v, bits);
  }
}

// table[indices + 32768], for indices of int16. Gathers fetch 32 bits, so each fetches a pair and keeps one half.
HWY_INLINE I32 GatherWords(const int16_t* table, I32 indices) {
  const I32 positions = hn::Add(indices, hn::Set(kI32, 32768));
  const I32 pairs = hn::GatherIndex(kI32, reinterpret_cast<const int32_t*>(table), hn::ShiftRight<1>(positions));
  return hn::ShiftRight<16>(hn::Shl(pairs, hn::ShiftLeft<4>(hn::AndNot(positions, hn::Set(kI32, 1)))));
}

// One FixedScale for all lanes.
class VectorScale {
 public:
  explicit VectorScale(const FixedScale& fixed)
      : multiplier_(hn::Set(kU32, fixed.multiplier)),
        addend_(hn::Set(kU64, fixed.addend)),
        sign_mask_(hn::Set(kU32, fixed.sign_term ? 1 : 0)),
        left_shift_(fixed.left_shift),
        right_shift_(fixed.right_shift) {}

  HWY_INLINE I32 operator()(I32 value) const {
    const U32 u = hn::Xor(ShiftAll<true>(hn::BitCast(kU32, value), left_shift_), hn::Set(kU32, kUnsignedOffset));
    const U64 even = hn::Add(hn::MulEven(u, multiplier_), addend_);
    const U64 odd = hn::Add(hn::MulOdd(u, multiplier_), addend_);
    const I32 sign = hn::BitCast(kI32, hn::And(hn::ShiftRight<31>(u), sign_mask_));
    return ShiftAll<false>(hn::Add(HighHalves(even, odd), sign), right_shift_);
  }

 private:
  U32 multiplier_;
  U64 addend_;
  U32 sign_mask_;
  int left_shift_, right_shift_;
};

// The zero point and the clamp of a Requantization.
class VectorClamp {
 public:
  explicit VectorClamp(const Requantization& r)
      : zero_point_(hn::Set(kI32, r.zero_point)),
        low_(hn::Set(kI32, Saturated(int64_t{r.min} - r.zero_point))),
        high_(hn::Set(kI32, Saturated(int64_t{r.max} - r.zero_point))) {}

  HWY_INLINE I32 operator()(I32 scaled) const { return hn::Add(hn::Clamp(scaled, low_, high_), zero_point_); }

 private:
  static int32_t Saturated(int64_t value) {
    return static_cast<int32_t>(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX));
  }

  I32 zero_point_, low_, high_;
};

// sums + the products of adjacent pairs, modulo 2^32.
HWY_INLINE I32 AddPairProducts(I32 sums, I16 a, I16 b) {
  if constexpr (HWY_ARCH_X86) {
    I32 unused = hn::Zero(kI32);  // On x86 this is one instruction where VNNI is present, and reorders nothing.
    return hn::ReorderWidenMulAccumulate(kI32, a, b, sums, unused);
  } else {
    return hn::Add(sums, hn::WidenMulPairwiseAdd(kI32, a, b));
  }
}

}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
