#pragma once

#include <cstddef>
#include <memory>
#include <new>

namespace bitlane {

inline constexpr size_t kCacheLine = 64;

template <typename T>
constexpr T DivideUp(T value, std::type_identity_t<T> divisor) {
  return (value + divisor - 1) / divisor;
}

template <typename T>
constexpr T RoundUp(T value, std::type_identity_t<T> multiple) {
  return DivideUp(value, multiple) * multiple;
}

// Uninitialized memory that starts on a cache line.
class AlignedBuffer {
 public:
  AlignedBuffer() = default;
  explicit AlignedBuffer(size_t bytes) : data_(static_cast<std::byte*>(::operator new(bytes, kAlignment))) {}

  std::byte* data() const { return data_.get(); }

  template <typename T>
  T* As() const {
    return reinterpret_cast<T*>(data_.get());
  }

 private:
  static constexpr std::align_val_t kAlignment{kCacheLine};
  struct Delete {
    void operator()(std::byte* data) const { ::operator delete(data, kAlignment); }
  };

  std::unique_ptr<std::byte, Delete> data_;
};

}  // namespace bitlane
