#include "kernels/highway/pointwise/kernels.h"
#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/pointwise/integer_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/pointwise/blocks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

using enum BinaryKind;
using enum ElementType;

// x / 2^amount with ties upwards, for an amount below the width. It adds bit amount - 1 of x, so it cannot overflow.
template <typename V>
HWY_INLINE V ShiftRounding(V x, V amount) {
  const hn::DFromV<V> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  const auto last_out = hn::Shr(hn::BitCast(du, hn::Add(x, x)), hn::BitCast(du, amount));
  return hn::Add(hn::Shr(x, amount), hn::And(hn::BitCast(d, last_out), hn::Set(d, 1)));
}

// An amount that is negative, or the width or more, moves every bit out.
template <BinaryKind kKind, typename V>
HWY_INLINE V Shift(V x, V amount) {
  const hn::DFromV<V> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  const V most = hn::Set(d, 8 * sizeof(hn::TFromV<V>) - 1), within = hn::And(amount, most);
  const auto valid = hn::Eq(within, amount);
  if constexpr (kKind == kShiftLeft) return hn::IfThenElseZero(valid, hn::Shl(x, within));
  if constexpr (kKind == kShiftRightArithmetic) return hn::Shr(x, hn::IfThenElse(valid, amount, most));
  if constexpr (kKind == kShiftRightRounding) return hn::IfThenElseZero(valid, ShiftRounding(x, within));
  return hn::IfThenElseZero(valid, hn::BitCast(d, hn::Shr(hn::BitCast(du, x), hn::BitCast(du, within))));
}

template <typename T, BinaryKind kKind>
void Binary(const Arguments& arguments) {
  MapVectors<T, T, T>(arguments, [](auto a, auto b) BITLANE_INLINED {
    if constexpr (kKind == kAdd) return hn::Add(a, b);
    if constexpr (kKind == kSubtract) return hn::Sub(a, b);
    if constexpr (kKind == kMultiply) return hn::Mul(a, b);
    if constexpr (kKind == kMaximum) return hn::Max(a, b);
    if constexpr (kKind == kMinimum) return hn::Min(a, b);
    if constexpr (kKind == kAnd) return hn::And(a, b);
    if constexpr (kKind == kOr) return hn::Or(a, b);
    if constexpr (kKind == kXor) return hn::Xor(a, b);
    if constexpr (kKind >= kShiftLeft && kKind <= kShiftRightRounding) return Shift<kKind>(a, b);
    if constexpr (IsComparison(kKind)) {
      return hn::IfThenElseZero(CompareVectors<kKind>(a, b), hn::Set(hn::ScalableTag<T>(), 1));
    }
  });
}

template <typename T, BinaryKind... kKinds>
Kernel* Among(BinaryKind kind) {
  Kernel* found = nullptr;
  ((found = kind == kKinds ? Binary<T, kKinds> : found), ...);
  return found;
}

template <typename T>
Kernel* BinaryOf(BinaryKind kind) {
  if (Kernel* found = Among<T, kMaximum, kMinimum, kGreater, kGreaterEqual>(kind)) return found;
  // The rest do not heed the sign.
  using Signed = std::make_signed_t<T>;
  if (Kernel* found = Among<Signed, kAdd, kSubtract, kAnd, kOr, kXor, kEqual, kNotEqual>(kind)) return found;
  if constexpr (sizeof(T) >= 4) {
    return Among<T, kMultiply, kShiftLeft, kShiftRightLogical, kShiftRightArithmetic, kShiftRightRounding>(kind);
  }
  return nullptr;
}

// choose(a zero of the type), if it is one that kernels compute in.
template <typename Choose>
Kernel* ForType(ElementType type, Choose choose) {
  return type == kInt8    ? choose(int8_t{})
         : type == kUint8 ? choose(uint8_t{})
         : type == kInt16 ? choose(int16_t{})
         : type == kInt32 ? choose(int32_t{})
         : type == kInt64 ? choose(int64_t{})
                          : nullptr;
}

template <typename Choose>
Kernel* ForWidth(size_t bytes, Choose choose) {
  return bytes == 1   ? choose(uint8_t{})
         : bytes == 2 ? choose(uint16_t{})
         : bytes == 4 ? choose(uint32_t{})
                      : choose(uint64_t{});
}

template <typename T>
void Clamp(const Arguments& arguments) {
  MapVectors<T, T, T, T>(arguments,
                         [](auto x, auto low, auto high) BITLANE_INLINED { return hn::Clamp(x, low, high); });
}

template <typename T>
void LeadingZeros(const Arguments& arguments) {
  MapVectors<T, T>(arguments, [](auto x) BITLANE_INLINED { return hn::LeadingZeroCount(x); });
}

template <typename T>
void Select(const Arguments& arguments) {
  MapVectors<T, T, T, T>(arguments, [](auto condition, auto if_true, auto if_false) BITLANE_INLINED {
    return hn::IfThenElse(hn::Eq(condition, hn::Zero(hn::ScalableTag<T>())), if_false, if_true);
  });
}

template <typename T>
void Copy(const Arguments& arguments) {
  MapVectors<T, T>(arguments, [](auto x) BITLANE_INLINED { return x; });
}

template <typename T>
void Widen(const Arguments& arguments) {
  const int left_shift = arguments.Parameters<pointwise::ShiftAndAdd>().left_shift;
  const I32 addend = hn::Set(kI32, static_cast<int32_t>(arguments.Parameters<pointwise::ShiftAndAdd>().addend));
  ForEachBlock<int32_t, T>(arguments, [&](int32_t* output, const T* input) BITLANE_INLINED {
    for (size_t i = 0; i < kVectorBytes; i += kLanes)
      hn::StoreU(hn::Add(ShiftAll<true>(LoadWidened(input + i), left_shift), addend), kI32, output + i);
  });
}

template <typename To, typename From>
void Convert(const Arguments& arguments) {
  MapVectors<To, From>(arguments, [](auto x) BITLANE_INLINED {
    const hn::Rebind<To, hn::DFromV<decltype(x)>> to;
    if constexpr (sizeof(To) > sizeof(From)) {
      return hn::PromoteTo(to, x);
    } else {
      return hn::TruncateTo(to, x);
    }
  });
}

void RoundProduct(const Arguments& arguments) {
  MapVectors<int32_t, int32_t, int32_t, int32_t>(arguments, [](I32 x, I32 multiplier, I32 shift) BITLANE_INLINED {
    const hn::ScalableTag<int64_t> wide;
    const U64 shifts = hn::BitCast(kU64, hn::And(shift, hn::Set(kI32, 63)));
    const auto even = ShiftRounding(hn::MulEven(x, multiplier), hn::BitCast(wide, hn::And(shifts, hn::Set(kU64, 63))));
    const auto odd = ShiftRounding(hn::MulOdd(x, multiplier), hn::BitCast(wide, hn::ShiftRight<32>(shifts)));
    return hn::InterleaveEven(kI32, hn::BitCast(kI32, even), hn::BitCast(kI32, odd));
  });
}

constexpr pointwise::IntegerKernels kIntegerKernels = {
    .binary = [](BinaryKind kind,
                 ElementType type) { return ForType(type, [&]<typename T>(T) { return BinaryOf<T>(kind); }); },
    .clamp = [](ElementType type) { return ForType(type, []<typename T>(T) { return &Clamp<T>; }); },
    .leading_zeros =
        [](ElementType type) { return type == kInt32 ? &LeadingZeros<uint32_t> : &LeadingZeros<uint64_t>; },
    .select = [](size_t bytes) { return ForWidth(bytes, []<typename T>(T) { return &Select<T>; }); },
    .copy = [](size_t bytes) { return ForWidth(bytes, []<typename T>(T) { return &Copy<T>; }); },
    .widen =
        [](ElementType from) {
          return from == kInt8     ? &Widen<int8_t>
                 : from == kUint8  ? &Widen<uint8_t>
                 : from == kInt16  ? &Widen<int16_t>
                 : from == kUint16 ? &Widen<uint16_t>
                                   : &Widen<int32_t>;
        },
    .to_int64 =
        [](ElementType from) { return from == kInt32 ? &Convert<int64_t, int32_t> : &Convert<uint64_t, uint32_t>; },
    .truncate =
        [](size_t to_bytes) {
          return to_bytes == 1   ? &Convert<uint8_t, uint32_t>
                 : to_bytes == 2 ? &Convert<uint16_t, uint32_t>
                                 : &Convert<uint32_t, uint64_t>;
        },
    .round_product = RoundProduct,
};

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY kIntegerKernels
namespace bitlane::highway::pointwise {

const IntegerKernels& IntegerKernelsFor(int64_t target) { BITLANE_RETURN_TARGETS_ENTRY; }

}  // namespace bitlane::highway::pointwise
#endif
