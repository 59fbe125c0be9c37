#include "bitlane/tensor.h"

#include <new>

#include "base/aligned_buffer.h"
#include "base/tensor_ref.h"

namespace bitlane {
namespace {

// By DataType.
constexpr struct {
  std::string_view name;
  size_t bytes;
} kDataTypeTraits[] = {
    {"bool", 1},  {"int8", 1},    {"uint8", 1},   {"int16", 2},   {"uint16", 2},    {"int32", 4},  {"uint32", 4},
    {"int64", 8}, {"float32", 4}, {"float16", 2}, {"float64", 8}, {"complex64", 8}, {"uint64", 8},
};

}  // namespace

std::string_view DataTypeName(DataType type) { return kDataTypeTraits[static_cast<size_t>(type)].name; }

size_t DataTypeSize(DataType type) { return kDataTypeTraits[static_cast<size_t>(type)].bytes; }

Tensor::Tensor(DataType type, absl::Span<const int64_t> shape)
    : type_(type),
      shape_(shape.begin(), shape.end()),
      byte_size_(static_cast<size_t>(ElementCount(shape)) * DataTypeSize(type)),
      data_(::operator new(byte_size_, std::align_val_t{kCacheLine})) {}

void Tensor::Delete::operator()(void* data) const { ::operator delete(data, std::align_val_t{kCacheLine}); }

}  // namespace bitlane
