#include <cmath>

#include "kernels/highway/pointwise/kernels.h"
#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/pointwise/float_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/pointwise/blocks-inl.h"
#include "kernels/highway/simd/math-inl.h"
// After targets.h.
#include "hwy/contrib/math/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

using enum BinaryKind;
using enum UnaryKind;
using pointwise::FloatClamps;
using Floats = hn::Vec<decltype(kF32)>;

HWY_INLINE Floats Splat(float value) { return hn::Set(kF32, value); }

class Bounds {
 public:
  explicit Bounds(pointwise::FloatBounds bounds) : low_(Splat(bounds.low)), high_(Splat(bounds.high)) {}

  HWY_INLINE Floats operator()(Floats x) const { return math::Clamped(x, low_, high_); }

 private:
  Floats low_, high_;
};

template <UnaryKind kKind>
void Exact(const Arguments& arguments) {
  MapVectors<float, float>(arguments, [](Floats x) BITLANE_INLINED {
    if constexpr (kKind == kAbs) return hn::Abs(x);
    if constexpr (kKind == kNegate) return hn::Neg(x);
    if constexpr (kKind == kSign) return hn::IfThenElseZero(hn::Gt(hn::Abs(x), Splat(0)), hn::CopySign(Splat(1), x));
    // Where rounding is emulated, a zero may lose its sign.
    if constexpr (kKind == kCeil) return hn::CopySign(hn::Ceil(x), x);
    if constexpr (kKind == kFloor) return hn::CopySign(hn::Floor(x), x);
    if constexpr (kKind == kTruncate) return hn::CopySign(hn::Trunc(x), x);
    if constexpr (kKind == kRoundEven) return hn::CopySign(hn::Round(x), x);
    if constexpr (kKind == kSqrt) return hn::Sqrt(x);
    if constexpr (kKind == kRsqrt) return hn::Div(Splat(1), hn::Sqrt(x));
    if constexpr (kKind == kReciprocal) return hn::Div(Splat(1), x);
    if constexpr (kKind == kHardSwish) {
      return hn::Div(hn::Mul(x, math::Clamped(hn::Add(x, Splat(3)), Splat(0), Splat(6))), Splat(6));
    }
  });
}

// function(a, b) lane by lane, for the rare vectors that an approximation does not cover.
HWY_NOINLINE Floats ByLane(float (*function)(float, float), Floats a, Floats b) {
  HWY_ALIGN float first[kLanes], second[kLanes];
  hn::Store(a, kF32, first);
  hn::Store(b, kF32, second);
  for (size_t i = 0; i < kLanes; ++i) first[i] = function(first[i], second[i]);
  return hn::Load(kF32, first);
}

// Highway documents its sine and cosine up to this angle.
constexpr float kLargestAngle = 39000;

template <UnaryKind kKind>
HWY_INLINE Floats SineOrCosine(Floats x) {
  if (hn::AllTrue(kF32, hn::Le(hn::Abs(x), Splat(kLargestAngle)))) {
    return kKind == kSin ? hn::Sin(kF32, x) : hn::Cos(kF32, x);
  }
  return ByLane([](float angle, float) { return kKind == kSin ? std::sin(angle) : std::cos(angle); }, x, x);
}

// x^y = e^(y ln x). The absolute error of y ln x becomes the result's relative error, so it is used only up to 24,
// where that is within 1e-5. The logarithm of a negative x is NaN, which fails the same test.
void Power(const Arguments& arguments) {
  MapVectors<float, float, float>(arguments, [](Floats x, Floats y) BITLANE_INLINED {
    const Floats exponent = hn::Mul(y, math::Log(x));
    const auto is_zero = hn::And(hn::Eq(x, Splat(0)), hn::Gt(y, Splat(0)));
    if (hn::AllTrue(kF32, hn::Or(is_zero, hn::Le(hn::Abs(exponent), Splat(24))))) {
      return hn::IfThenZeroElse(is_zero, math::Exp(exponent));
    }
    return ByLane([](float base, float power) { return std::pow(base, power); }, x, y);
  });
}

template <UnaryKind kKind>
void Approximate(const Arguments& arguments) {
  MapVectors<float, float>(arguments, [](Floats x) BITLANE_INLINED {
    if constexpr (kKind == kExp) return math::Exp(x);
    if constexpr (kKind == kExpm1) return math::Expm1(x);
    if constexpr (kKind == kLog) return math::Log(x);
    if constexpr (kKind == kSin || kKind == kCos) return SineOrCosine<kKind>(x);
    if constexpr (kKind == kErf) return math::Erf(x);
    if constexpr (kKind == kTanh) return math::Tanh(x);
    if constexpr (kKind == kSigmoid) return math::Sigmoid(x);
    if constexpr (kKind == kHardSwish) {
      return hn::Mul(hn::Mul(x, math::Clamped(hn::Add(x, Splat(3)), Splat(0), Splat(6))), Splat(1.0F / 6));
    }
  });
}

template <UnaryKind... kKinds>
Kernel* ExactAmong(UnaryKind kind) {
  Kernel* found = nullptr;
  ((found = kind == kKinds ? Exact<kKinds> : found), ...);
  return found;
}

template <UnaryKind... kKinds>
Kernel* ApproximateAmong(UnaryKind kind) {
  Kernel* found = nullptr;
  ((found = kind == kKinds ? Approximate<kKinds> : found), ...);
  return found;
}

Kernel* UnaryOf(UnaryKind kind, bool may_approximate) {
  Kernel* const approximate = ApproximateAmong<kExp, kExpm1, kLog, kSin, kCos, kErf, kTanh, kSigmoid, kHardSwish>(kind);
  if (may_approximate && approximate != nullptr) return approximate;
  return ExactAmong<kAbs, kNegate, kSign, kCeil, kFloor, kTruncate, kRoundEven, kSqrt, kRsqrt, kReciprocal, kHardSwish>(
      kind);
}

template <BinaryKind kKind>
void Binary(const Arguments& arguments) {
  if constexpr (IsComparison(kKind)) {
    MapVectors<int32_t, float, float>(arguments, [](Floats a, Floats b) BITLANE_INLINED {
      return hn::IfThenElseZero(hn::RebindMask(kI32, CompareVectors<kKind>(a, b)), hn::Set(kI32, 1));
    });
  } else if constexpr (kKind == kMaximum || kKind == kMinimum) {
    MapVectors<float, float, float>(arguments, [](Floats a, Floats b) BITLANE_INLINED {
      return hn::IfThenElse(hn::IsNaN(b), b, kKind == kMaximum ? math::AtLeast(a, b) : math::AtMost(a, b));
    });
  } else {
    const Bounds clamp(arguments.Parameters<FloatClamps>().result);
    MapVectors<float, float, float>(arguments, [&](Floats a, Floats b) BITLANE_INLINED {
      if constexpr (kKind == kAdd) return clamp(hn::Add(a, b));
      if constexpr (kKind == kSubtract) return clamp(hn::Sub(a, b));
      if constexpr (kKind == kMultiply) return clamp(hn::Mul(a, b));
      if constexpr (kKind == kDivide) return clamp(hn::Div(a, b));
    });
  }
}

template <BinaryKind... kKinds>
Kernel* BinaryAmong(BinaryKind kind) {
  Kernel* found = nullptr;
  ((found = kind == kKinds ? Binary<kKinds> : found), ...);
  return found;
}

void MultiplyAdd(const Arguments& arguments) {
  const Bounds clamp(arguments.Parameters<FloatClamps>().result);
  const Bounds clamp_product(arguments.Parameters<FloatClamps>().product);
  MapVectors<float, float, float, float>(arguments, [&](Floats a, Floats b, Floats c) BITLANE_INLINED {
    return clamp(hn::Add(clamp_product(hn::Mul(a, b)), c));
  });
}

enum class Activation : uint8_t { kNone, kSilu, kGelu, kGeluByTanh };

template <Activation kActivation>
void Activate(const Arguments& arguments) {
  const Bounds clamp(arguments.Parameters<FloatClamps>().result);
  MapVectors<float, float>(arguments, [&](Floats x) BITLANE_INLINED {
    if constexpr (kActivation == Activation::kSilu) x = math::Silu(x);
    if constexpr (kActivation == Activation::kGelu) x = math::Gelu(x);
    if constexpr (kActivation == Activation::kGeluByTanh) x = math::GeluByTanh(x);
    return clamp(x);
  });
}

template <BinaryKind kKeptIf>
void Rectify(const Arguments& arguments) {
  MapVectors<float, float, float>(arguments, [](Floats x, Floats slope) BITLANE_INLINED {
    return hn::IfThenElse(CompareVectors<kKeptIf>(x, Splat(0)), x, hn::Mul(x, slope));
  });
}

void FromInt32(const Arguments& arguments) {
  MapVectors<float, int32_t>(arguments, [](I32 x) BITLANE_INLINED { return hn::ConvertTo(kF32, x); });
}

// Highway's conversion saturates.
void ToInt32(const Arguments& arguments) {
  MapVectors<int32_t, float>(
      arguments, [](Floats x) BITLANE_INLINED { return hn::NearestInt(hn::IfThenZeroElse(hn::IsNaN(x), x)); });
}

constexpr pointwise::FloatKernels kFloatKernels = {
    .unary = UnaryOf,
    .binary = BinaryAmong<kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum, kEqual, kNotEqual, kGreater,
                          kGreaterEqual>,
    .clamp = Activate<Activation::kNone>,
    .multiply_add = MultiplyAdd,
    .silu = Activate<Activation::kSilu>,
    .gelu = Activate<Activation::kGelu>,
    .gelu_by_tanh = Activate<Activation::kGeluByTanh>,
    .power = Power,
    .prelu = Rectify<kGreaterEqual>,
    .leaky_relu = Rectify<kGreater>,
    .from_int32 = FromInt32,
    .to_int32 = ToInt32,
};

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY kFloatKernels
namespace bitlane::highway::pointwise {

const FloatKernels& FloatKernelsFor(int64_t target) { BITLANE_RETURN_TARGETS_ENTRY; }

}  // namespace bitlane::highway::pointwise
#endif
