#include "graph/tosa/tensor.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/aligned_buffer.h"
#include "base/half.h"
#include "base/status.h"
#include "graph/builder.h"

namespace bitlane::tosa {
namespace {

using enum ElementType;

constexpr std::pair<std::string_view, ElementType> kElements[] = {
    {"BOOL", kBool},     {"INT4", kInt4},    {"INT8", kInt8},    {"UINT8", kUint8}, {"INT16", kInt16},
    {"UINT16", kUint16}, {"INT32", kInt32},  {"INT48", kInt48},  {"INT64", kInt64}, {"SHAPE", kInt64},
    {"FP32", kFloat32},  {"FP16", kFloat32}, {"BF16", kFloat32},
};

// The type whose width an element takes in the file.
ElementType StoredAs(const Tensor& tensor, ElementType element) {
  if (tensor.type == "SHAPE" && !tensor.is_shape) return kInt48;
  if (IsHalf(tensor.type)) return kUint16;
  return element == kBool ? kUint8 : element;
}

int64_t Unpack(std::span<const uint8_t> data, ElementType stored, size_t index) {
  if (stored == kInt4) return Wrap(data[index / 2] >> (index % 2 * 4), kInt4);
  if (stored == kUint8) return data[index] != 0 ? 1 : 0;
  int64_t value = 0;
  std::memcpy(&value, &data[index * 6], 6);
  return Wrap(value, kInt48);
}

}  // namespace

std::optional<ElementType> ElementNamed(std::string_view type) {
  for (const auto& [name, element] : kElements) {
    if (name == type) return element;
  }
  return std::nullopt;
}

absl::StatusOr<ElementType> ElementOf(const Tensor& tensor) {
  if (const std::optional<ElementType> element = ElementNamed(tensor.type)) return *element;
  if (tensor.type == "UNKNOWN") return ModelError("tensor ", Describe(tensor), " has no type");
  return UnsupportedError("tensor ", Describe(tensor),
                          " has an unsupported type; expected BOOL, an integer type, FP16, BF16 or FP32");
}

absl::StatusOr<TensorType> StaticTypeOf(const Tensor& tensor, const ModelLimits& limits) {
  BITLANE_ASSIGN_OR_RETURN(const ElementType element, ElementOf(tensor));
  if (!tensor.shape) return ModelError("tensor ", Describe(tensor), " is unranked; expected a shape");
  TensorType type = {element, *tensor.shape};
  BITLANE_RETURN_IF_ERROR(At(Quote(tensor.name), CheckType(type, limits)));
  return type;
}

absl::StatusOr<SharedBytes> DataOf(const File& file, const Tensor& tensor, const TensorType& type, Budget& budget) {
  const ElementType stored = StoredAs(tensor, type.element);
  const auto count = static_cast<size_t>(type.count());
  const size_t needed = DivideUp(count * Traits(stored).bits, 8);
  if (tensor.data.size() < needed) {
    return ModelError("tensor ", Describe(tensor), " has ", tensor.data.size(), " bytes of data; expected ", needed);
  }
  const bool as_stored = needed == type.bytes() && type.element != kBool && type.element != kInt4;
  if (as_stored && count > 0 && reinterpret_cast<uintptr_t>(tensor.data.data()) % Traits(type.element).bytes == 0) {
    return SharedBytes(file.binary.data, std::as_bytes(tensor.data).data());
  }
  BITLANE_RETURN_IF_ERROR(budget.Reserve(type.bytes()));
  auto data = AllocateBytes(type.bytes());
  if (as_stored) {
    std::copy_n(std::as_bytes(tensor.data).data(), needed, data.get());
  } else if (IsHalf(tensor.type)) {
    const auto widen = tensor.type == "FP16" ? WidenFloat16 : WidenBfloat16;
    for (size_t i = 0; i < count; ++i) {
      reinterpret_cast<float*>(data.get())[i] = widen(tensor.data[2 * i] | tensor.data[2 * i + 1] << 8);
    }
  } else {
    const TensorRef elements = {type.element, type.shape, data.get()};
    for (size_t i = 0; i < count; ++i) elements.SetInteger(static_cast<int64_t>(i), Unpack(tensor.data, stored, i));
  }
  return data;
}

bool Allows(const Tensor& tensor, const Shape& shape) {
  const auto matches = [](int64_t declared, int64_t size) { return declared < 0 || declared == size; };
  return !tensor.shape || std::ranges::equal(*tensor.shape, shape, matches);
}

std::string Describe(const Tensor& tensor) {
  return absl::StrCat(Quote(tensor.name), " ", tensor.type, "[",
                      tensor.shape ? absl::StrJoin(*tensor.shape, ", ") : "*", "]");
}

}  // namespace bitlane::tosa
