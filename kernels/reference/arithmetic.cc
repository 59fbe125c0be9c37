#include "kernels/reference/arithmetic.h"

#include <algorithm>
#include <bit>

namespace bitlane::reference {
namespace {

Wrapped Narrow(int64_t value, bool overflowed, ElementType type) {
  return {Wrap(value, type), !overflowed && Fits(value, type)};
}

uint64_t ZeroExtend(int64_t x, ElementType type) {
  return static_cast<uint64_t>(x) & (UINT64_MAX >> (64 - Traits(type).bits));
}

Wrapped Divide(BinaryKind kind, int64_t x, int64_t y, ElementType type) {
  if (y == 0) return {0, false};
  if (y == -1) return kind == BinaryKind::kFloorModulo ? Wrapped{0} : Apply(UnaryKind::kNegate, x, type);
  const bool rounded_up = kind != BinaryKind::kDivide && x % y != 0 && (x < 0) != (y < 0);
  if (kind == BinaryKind::kFloorModulo) return {rounded_up ? x % y + y : x % y};
  return {rounded_up ? x / y - 1 : x / y};
}

Wrapped Power(int64_t base, int64_t exponent, ElementType type) {
  if (exponent < 0) return {0, false};
  uint64_t result = 1;
  for (auto square = static_cast<uint64_t>(base); exponent > 0; exponent /= 2, square *= square) {
    if (exponent % 2 == 1) result *= square;
  }
  return {Wrap(static_cast<int64_t>(result), type)};
}

int64_t Shift(BinaryKind kind, int64_t x, int64_t amount, ElementType type) {
  const int bits = Traits(type).bits;
  if (kind == BinaryKind::kShiftLeft) return Wrap(ShiftLeft(x, amount), type);
  if (kind == BinaryKind::kShiftRightRounding) return ShiftRightRounding(x, amount);
  if (kind == BinaryKind::kShiftRightArithmetic) return x >> (amount < 0 || amount >= bits ? 63 : amount);
  return amount < 0 || amount >= bits ? 0 : Wrap(static_cast<int64_t>(ZeroExtend(x, type) >> amount), type);
}

}  // namespace

Wrapped Apply(UnaryKind kind, int64_t x, ElementType type) {
  using enum UnaryKind;
  if (kind == kSign) return {std::clamp<int64_t>(x, -1, 1)};
  if (kind == kNot) return {Wrap(~x, type)};
  if (kind == kCountLeadingZeros) return {Traits(type).bits - static_cast<int>(std::bit_width(ZeroExtend(x, type)))};
  return kind == kAbs && x >= 0 ? Wrapped{x} : Apply(BinaryKind::kSubtract, 0, x, type);
}

Wrapped Apply(BinaryKind kind, int64_t x, int64_t y, ElementType type) {
  using enum BinaryKind;
  int64_t result = 0;
  switch (kind) {
    case kAdd:
    case kSubtract: {
      const bool overflowed =
          kind == kAdd ? __builtin_add_overflow(x, y, &result) : __builtin_sub_overflow(x, y, &result);
      return Narrow(result, overflowed, type);
    }
    case kMultiply:
      return {Wrap(static_cast<int64_t>(static_cast<uint64_t>(x) * static_cast<uint64_t>(y)), type)};
    case kDivide:
    case kFloorDivide:
    case kFloorModulo:
      return Divide(kind, x, y, type);
    case kPower:
      return Power(x, y, type);
    case kMaximum:
      return {std::max(x, y)};
    case kMinimum:
      return {std::min(x, y)};
    case kAnd:
      return {x & y};
    case kOr:
      return {x | y};
    case kXor:
      return {x ^ y};
    default:
      return {IsComparison(kind) ? int64_t{Compare(kind, x, y)} : Shift(kind, x, y, type)};
  }
}

float Apply(UnaryKind kind, float x) {
  using enum UnaryKind;
  switch (kind) {
    case kAbs:
      return std::abs(x);
    case kNegate:
      return -x;
    case kSign:
      return static_cast<float>(int{x > 0} - int{x < 0});
    case kCeil:
      return std::ceil(x);
    case kFloor:
      return std::floor(x);
    case kTruncate:
      return std::trunc(x);
    case kRoundEven:
      return std::nearbyint(x);
    case kExp:
      return std::exp(x);
    case kExpm1:
      return std::expm1(x);
    case kLog:
      return std::log(x);
    case kSqrt:
      return std::sqrt(x);
    case kRsqrt:
      return 1 / std::sqrt(x);
    case kReciprocal:
      return 1 / x;
    case kSin:
      return std::sin(x);
    case kCos:
      return std::cos(x);
    case kErf:
      return std::erf(x);
    case kTanh:
      return std::tanh(x);
    case kSigmoid:
      return 1 / (1 + std::exp(-x));
    default:
      return x * std::clamp(x + 3, 0.0F, 6.0F) / 6;  // kHardSwish.
  }
}

float Apply(BinaryKind kind, float x, float y) {
  using enum BinaryKind;
  switch (kind) {
    case kAdd:
      return x + y;
    case kSubtract:
      return x - y;
    case kMultiply:
      return x * y;
    case kDivide:
      return x / y;
    case kFloorDivide:
      return static_cast<float>(std::floor(double{x} / double{y}));
    case kFloorModulo: {
      const float remainder = std::fmod(x, y);
      return remainder != 0 && (remainder < 0) != (y < 0) ? remainder + y : remainder;
    }
    case kPower:
      return std::pow(x, y);
    default:
      return kind == kMaximum ? Maximum(x, y) : Minimum(x, y);
  }
}

}  // namespace bitlane::reference
