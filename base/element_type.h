#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace bitlane {

// In memory a bool is one byte holding 0 or 1, an int4 is an int8 in [-8, 7], and an int48 is an int64.
enum class ElementType : uint8_t {
  kBool,
  kInt4,
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt48,
  kInt64,
  kFloat32,
};

struct ElementTraits {
  std::string_view name;
  size_t bytes;
  int bits;
  int64_t min, max;  // Both 0 for float32.
};

inline constexpr ElementTraits kElementTraits[] = {
    {"bool", 1, 1, 0, 1},
    {"int4", 1, 4, -8, 7},
    {"int8", 1, 8, INT8_MIN, INT8_MAX},
    {"uint8", 1, 8, 0, UINT8_MAX},
    {"int16", 2, 16, INT16_MIN, INT16_MAX},
    {"uint16", 2, 16, 0, UINT16_MAX},
    {"int32", 4, 32, INT32_MIN, INT32_MAX},
    {"uint32", 4, 32, 0, UINT32_MAX},
    {"int48", 8, 48, -(int64_t{1} << 47), (int64_t{1} << 47) - 1},
    {"int64", 8, 64, INT64_MIN, INT64_MAX},
    {"float32", 4, 32, 0, 0},
};

constexpr const ElementTraits& Traits(ElementType type) { return kElementTraits[static_cast<size_t>(type)]; }

constexpr bool IsInteger(ElementType type) { return type != ElementType::kBool && type != ElementType::kFloat32; }

constexpr bool Fits(int64_t value, ElementType type) { return value >= Traits(type).min && value <= Traits(type).max; }

// Keeps the low bits of `value` that an integer `type` holds, as two's complement hardware does.
constexpr int64_t Wrap(int64_t value, ElementType type) {
  const int spare = 64 - Traits(type).bits;
  const uint64_t high = static_cast<uint64_t>(value) << spare;
  return Traits(type).min < 0 ? static_cast<int64_t>(high) >> spare : static_cast<int64_t>(high >> spare);
}

// Calls `visit` with a zero of the C++ type that stores `type`.
template <typename Visit>
constexpr decltype(auto) VisitStorage(ElementType type, Visit&& visit) {
  switch (type) {
    case ElementType::kInt4:
    case ElementType::kInt8:
      return visit(int8_t{});
    case ElementType::kBool:
    case ElementType::kUint8:
      return visit(uint8_t{});
    case ElementType::kInt16:
      return visit(int16_t{});
    case ElementType::kUint16:
      return visit(uint16_t{});
    case ElementType::kInt32:
      return visit(int32_t{});
    case ElementType::kUint32:
      return visit(uint32_t{});
    case ElementType::kInt48:
    case ElementType::kInt64:
      return visit(int64_t{});
    case ElementType::kFloat32:
      break;
  }
  return visit(float{});
}

}  // namespace bitlane
