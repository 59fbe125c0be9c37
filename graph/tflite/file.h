#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "graph/import.h"
#include "graph/tflite/schema_generated.h"
#include "graph/tflite/tensor.h"

namespace bitlane::tflite {

// An absent vector is empty.
template <typename T>
int64_t Length(const flatbuffers::Vector<T>* vector) {
  return vector == nullptr ? 0 : vector->size();
}

// The elements of a vector of numbers, which the verifier does not require to be aligned.
template <typename To, typename From>
std::vector<To> Elements(const flatbuffers::Vector<From>* vector) {
  std::vector<From> elements(Length(vector));
  if (!elements.empty()) std::memcpy(elements.data(), vector->Data(), elements.size() * sizeof(From));
  return {elements.begin(), elements.end()};
}

// `what` names the vector's elements in the error, such as "tensor".
template <typename Table>
absl::StatusOr<const Table*> Entry(const flatbuffers::Vector<flatbuffers::Offset<Table>>* vector, int64_t index,
                                   std::string_view what) {
  if (index >= 0 && index < Length(vector)) return vector->Get(static_cast<uint32_t>(index));
  return ModelError("refers to ", what, " ", index, "; expected one of the ", Length(vector), " that exist");
}

// An absent table has every field's default.
template <typename Table>
const Table& OrDefaults(const Table* table) {
  alignas(4) static constexpr uint8_t kEmptyTable[] = {4, 0, 4, 0, 4, 0, 0, 0};  // Its vtable, then the way back to it.
  return table != nullptr ? *table : *reinterpret_cast<const Table*>(kEmptyTable + 4);
}

fb::BuiltinOperator BuiltinCode(const fb::OperatorCode& code);

// Such as "int8", whether or not the type is supported.
std::string TypeName(fb::TensorType type);

// All that a tensor's table says but its data, if it has `type`. Narrower floats are declared float32, INT2 int4,
// UINT4 uint8 and a resource int32. wide_types.h has complex64, float64 and uint64.
absl::StatusOr<Tensor> Declare(const fb::Tensor& table, int32_t index, fb::TensorType type, Budget& budget);

// The memory that a copy of the tensor takes. Tables may share their lists, so the file's size does not bound the sum.
uint64_t DeclaredBytes(const fb::Tensor& table);

// A binary model whose structure is verified.
class File {
 public:
  static absl::StatusOr<File> Open(ModelFile file);

  const fb::Model& model() const { return *fb::GetModel(file_.data.get()); }

  // The elements of a tensor of `type`, unpacked and dense. Null if the tensor has no data.
  absl::StatusOr<SharedBytes> Constant(const fb::Tensor& table, const TensorType& type, Budget& budget) const;

  // The same as the file stores them, within the file: not unpacked, and perhaps not aligned. Null if the tensor has no
  // data, or is sparse or compressed.
  absl::StatusOr<SharedBytes> Stored(const fb::Tensor& table, int64_t count) const;

  // An operator's custom options, from within the FlatBuffer or after it.
  absl::StatusOr<std::span<const std::byte>> CustomOptions(const fb::Operator& op) const;

  // A builtin operator's name or a custom operator's, made printable.
  absl::StatusOr<std::string> OperatorName(const fb::Operator& op) const;

 private:
  explicit File(ModelFile file) : file_(std::move(file)) {}

  absl::StatusOr<std::span<const std::byte>> Buffer(uint32_t index) const;
  absl::StatusOr<std::span<const std::byte>> Range(uint64_t offset, uint64_t size) const;
  absl::Status ListCompressed();

  ModelFile file_;
  std::map<const fb::Tensor*, const fb::LutTensor*> compressed_;
};

}  // namespace bitlane::tflite
