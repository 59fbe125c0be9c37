// The meaning of each elementwise kind, for one element.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/element_type.h"
#include "base/elementwise_kinds.h"

namespace bitlane::reference {

// An integer result, wrapped to its type.
struct Wrapped {
  int64_t value;
  bool defined = true;  // False after a division by zero, or an overflow of anything but a product or a shift.
};

// A shift by a negative amount, or by the type's width or more, moves every bit out. Division by zero gives 0.
Wrapped Apply(UnaryKind kind, int64_t x, ElementType type);
Wrapped Apply(BinaryKind kind, int64_t x, int64_t y, ElementType type);
float Apply(UnaryKind kind, float x);
float Apply(BinaryKind kind, float x, float y);

template <typename T>
bool Compare(BinaryKind kind, T x, T y) {
  if (kind == BinaryKind::kEqual) return x == y;
  if (kind == BinaryKind::kNotEqual) return x != y;
  return kind == BinaryKind::kGreater ? x > y : x >= y;
}

template <typename T>
T ShiftLeft(T x, T amount) {
  return amount < 0 || amount >= static_cast<T>(8 * sizeof(T)) ? 0 : x << amount;
}

// Ties go upwards.
template <typename T>
T ShiftRightRounding(T x, T amount) {
  if (amount <= 0 || amount >= static_cast<T>(8 * sizeof(T))) return amount == 0 ? x : 0;
  return (x >> amount) + (x >> (amount - 1) & 1);
}

// NaN if either operand is.
template <typename T>
T Maximum(T x, T y) {
  return x >= y || std::isnan(x) ? x : y;
}

template <typename T>
T Minimum(T x, T y) {
  return x <= y || std::isnan(x) ? x : y;
}

}  // namespace bitlane::reference
