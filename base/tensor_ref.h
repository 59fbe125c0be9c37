#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "base/element_type.h"

namespace bitlane {

// Sizes from the outermost axis inwards. Every tensor is dense and row-major.
using Shape = std::vector<int64_t>;

inline constexpr int kMaxRank = 8;

// Cannot overflow for a shape that a graph holds: the graph's builder has checked it.
constexpr int64_t ElementCount(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

struct TensorType {
  ElementType element = ElementType::kFloat32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t count() const { return ElementCount(shape); }
  size_t bytes() const { return static_cast<size_t>(count()) * Traits(element).bytes; }
  friend bool operator==(const TensorType&, const TensorType&) = default;
};

// A borrowed tensor whose data is aligned for its element type.
template <typename Byte>
struct BasicTensorRef {
  ElementType element;
  std::span<const int64_t> shape;
  Byte* data;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t count() const { return ElementCount(shape); }
  size_t bytes() const { return static_cast<size_t>(count()) * Traits(element).bytes; }

  template <typename T>
  auto* As() const {
    return reinterpret_cast<std::conditional_t<std::is_const_v<Byte>, const T, T>*>(data);
  }

  // Element access for tensors of any integer or bool type. A stored value must fit the type.
  int64_t Integer(int64_t index) const {
    return VisitStorage(element, [&]<typename T>(T) { return static_cast<int64_t>(As<T>()[index]); });
  }
  void SetInteger(int64_t index, int64_t value) const {
    VisitStorage(element, [&]<typename T>(T) { As<T>()[index] = static_cast<T>(value); });
  }
};

using ConstTensorRef = BasicTensorRef<const std::byte>;
using TensorRef = BasicTensorRef<std::byte>;

}  // namespace bitlane
