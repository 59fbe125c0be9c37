#pragma once

#include <cstdint>

namespace bitlane {

enum class UnaryKind : uint8_t {
  // Integers and floats.
  kAbs,
  kNegate,
  kSign,
  // Integers. kNot also takes bools.
  kNot,
  kCountLeadingZeros,
  // Floats.
  kCeil,
  kFloor,
  kTruncate,
  kRoundEven,
  kExp,
  kExpm1,
  kLog,
  kSqrt,
  kRsqrt,
  kReciprocal,
  kSin,
  kCos,
  kErf,
  kTanh,
  kSigmoid,
  kHardSwish,
};

enum class BinaryKind : uint8_t {
  // Integers and floats. Integer kDivide truncates.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kFloorDivide,
  kFloorModulo,
  kPower,
  kMaximum,
  kMinimum,
  // Integers and bools.
  kAnd,
  kOr,
  kXor,
  // Integers.
  kShiftLeft,
  kShiftRightLogical,
  kShiftRightArithmetic,
  kShiftRightRounding,
  // Any type, giving bools.
  kEqual,
  kNotEqual,
  kGreater,
  kGreaterEqual,
};

constexpr bool IsComparison(BinaryKind kind) { return kind >= BinaryKind::kEqual; }

enum class ReduceKind : uint8_t { kSum, kProduct, kMaximum, kMinimum, kAll, kAny };

}  // namespace bitlane
