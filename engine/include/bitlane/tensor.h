// Tensors as they cross the API: dense, row-major, in the machine's byte order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"

#define BITLANE_EXPORT __attribute__((visibility("default")))

namespace bitlane {

// A model's INT4 tensors are kInt8 here, and its INT48 tensors kInt64. Elements of kFloat16 and kComplex64 are
// reached through data(). One of kComplex64 is two floats, the real part first, aligned to 8 bytes.
enum class DataType : uint8_t {
  kBool,
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kFloat32,
  kFloat16,
  kFloat64,
  kComplex64,
  kUint64
};

// NumPy's name for the type, such as "int8".
BITLANE_EXPORT std::string_view DataTypeName(DataType type);

// Bytes in one element.
BITLANE_EXPORT size_t DataTypeSize(DataType type);

template <typename T>
consteval DataType DataTypeOf() {
  if constexpr (std::is_same_v<T, bool>) {
    return DataType::kBool;
  } else if constexpr (std::is_same_v<T, float>) {
    return DataType::kFloat32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DataType::kFloat64;
  } else {
    static_assert(std::is_integral_v<T> && sizeof(T) <= 8, "no tensor has this element type");
    if (sizeof(T) == 1) return std::is_signed_v<T> ? DataType::kInt8 : DataType::kUint8;
    if (sizeof(T) == 2) return std::is_signed_v<T> ? DataType::kInt16 : DataType::kUint16;
    if (sizeof(T) == 4) return std::is_signed_v<T> ? DataType::kInt32 : DataType::kUint32;
    return std::is_signed_v<T> ? DataType::kInt64 : DataType::kUint64;
  }
}

// Borrows a tensor's elements, and keeps its own copy of the shape.
class TensorView {
 public:
  // From a vector, array or span of elements.
  template <typename Elements>
  TensorView(const Elements& elements, absl::Span<const int64_t> shape)
      : TensorView(DataTypeOf<std::remove_cvref_t<decltype(*std::data(elements))>>(), std::data(elements),
                   std::size(elements) * sizeof(*std::data(elements)), shape) {}

  // `data` is aligned for `type`.
  TensorView(DataType type, const void* data, size_t byte_size, absl::Span<const int64_t> shape)
      : type_(type), data_(data), byte_size_(byte_size), shape_(shape.begin(), shape.end()) {}

  DataType type() const { return type_; }
  absl::Span<const int64_t> shape() const { return shape_; }
  const void* data() const { return data_; }
  size_t byte_size() const { return byte_size_; }

 private:
  DataType type_;
  const void* data_;
  size_t byte_size_;
  absl::InlinedVector<int64_t, 6> shape_;
};

// Borrows room for a tensor's elements.
class TensorBuffer {
 public:
  // From a vector, array or span of elements.
  template <typename Elements>
    requires requires(Elements& elements) { std::size(elements); }
  explicit TensorBuffer(Elements&& elements)
      : TensorBuffer(DataTypeOf<std::remove_cvref_t<decltype(*std::data(elements))>>(), std::data(elements),
                     std::size(elements) * sizeof(*std::data(elements))) {}

  // `data` is aligned for `type`.
  TensorBuffer(DataType type, void* data, size_t byte_size) : type_(type), data_(data), byte_size_(byte_size) {}

  DataType type() const { return type_; }
  void* data() const { return data_; }
  size_t byte_size() const { return byte_size_; }

 private:
  DataType type_;
  void* data_;
  size_t byte_size_;
};

// Owns a tensor's elements. It can be moved, which keeps data() where it is, but not copied.
class BITLANE_EXPORT Tensor {
 public:
  // The elements are not initialized. No size is negative.
  Tensor(DataType type, absl::Span<const int64_t> shape);

  DataType type() const { return type_; }
  absl::Span<const int64_t> shape() const { return shape_; }
  void* data() { return data_.get(); }
  const void* data() const { return data_.get(); }
  size_t byte_size() const { return byte_size_; }

  // Empty unless T is the elements' type.
  template <typename T>
  absl::Span<const T> values() const {
    if (type_ != DataTypeOf<T>()) return {};
    return {static_cast<const T*>(data()), byte_size_ / sizeof(T)};
  }

  operator TensorView() const { return {type_, data(), byte_size_, shape_}; }  // NOLINT(google-explicit-constructor)

 private:
  struct Delete {
    BITLANE_EXPORT void operator()(void* data) const;
  };

  DataType type_;
  absl::InlinedVector<int64_t, 6> shape_;
  size_t byte_size_;
  std::unique_ptr<void, Delete> data_;
};

}  // namespace bitlane
