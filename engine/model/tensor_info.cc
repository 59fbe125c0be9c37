#include "engine/model/tensor_info.h"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <utility>

namespace bitlane {
namespace {

constexpr DataType kDataTypes[] = {
    // By ElementType.
    DataType::kBool,  DataType::kInt8,   DataType::kInt8,  DataType::kUint8, DataType::kInt16,   DataType::kUint16,
    DataType::kInt32, DataType::kUint32, DataType::kInt64, DataType::kInt64, DataType::kFloat32,
};
static_assert(std::size(kDataTypes) == std::size(kElementTraits));

// The index of the first value outside the type's range, or the number of values.
template <typename T>
int64_t FirstOutside(std::span<const T> values, const ElementTraits& traits) {
  const auto is_outside = [least = static_cast<T>(traits.min), most = static_cast<T>(traits.max)](T value) {
    return value < least || value > most;
  };
  // The compiler vectorizes a loop of a fixed length that has no early exit. Masks of attention can be large.
  constexpr size_t kBlock = 256;
  size_t start = 0;
  for (; start + kBlock <= values.size(); start += kBlock) {
    uint8_t any = 0;
    for (size_t i = 0; i < kBlock; ++i) any |= is_outside(values[start + i]);
    if (any != 0) break;
  }
  return std::ranges::find_if(values.subspan(start), is_outside) - values.begin();
}

}  // namespace

DataType ToDataType(ElementType element) { return kDataTypes[static_cast<size_t>(element)]; }

absl::Status CheckRange(ConstTensorRef tensor) {
  const ElementTraits& traits = Traits(tensor.element);
  if (static_cast<size_t>(traits.bits) == 8 * traits.bytes) return absl::OkStatus();
  const int64_t count = tensor.count();
  const int64_t i = VisitStorage(tensor.element, [&]<typename T>(T) {
    return FirstOutside(std::span(tensor.As<T>(), static_cast<size_t>(count)), traits);
  });
  if (i == count) return absl::OkStatus();
  return InputError("element ", i, " is ", tensor.Integer(i), "; expected ", traits.min, " to ", traits.max, " for ",
                    traits.name);
}

UniqueNames::UniqueNames(std::vector<std::string_view> names) : names_(std::move(names)) {
  std::unordered_map<std::string_view, int> bearers = {{"", 1}};
  for (const std::string_view name : names_) ++bearers[name];
  for (const std::string_view name : names_) repeated_.push_back(bearers[name] > 1);
}

std::string UniqueNames::operator[](size_t index) const {
  if (index >= names_.size()) return absl::StrCat("#", index);
  return repeated_[index] ? absl::StrCat(names_[index], "#", index) : std::string(names_[index]);
}

TensorInfo DescribeTensor(const Value& value, const UniqueNames& names) {
  TensorInfo info;
  info.name = names[value.source_index];
  info.index = value.source_index;
  info.type = ToDataType(value.type.element);
  info.shape = info.shape_signature = value.type.shape;
  if (value.quantization) {
    info.scale = value.quantization->scale;
    info.zero_point = value.quantization->zero_point;
  }
  return info;
}

}  // namespace bitlane
