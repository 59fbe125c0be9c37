#include "graph/tflite/file.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/half.h"
#include "graph/builder.h"
#include "graph/tflite/compression.h"
#include "graph/tflite/sparse.h"

namespace bitlane::tflite {
namespace {

// How the file stores a type, and what it becomes.
struct Storage {
  fb::TensorType stored;
  ElementType element;
  int bits;
};

absl::StatusOr<Storage> StorageOf(fb::TensorType type) {
  using enum fb::TensorType;
  using enum ElementType;
  static constexpr Storage kStorages[] = {
      {BOOL, kBool, 8},           {INT2, kInt4, 2},          {INT4, kInt4, 4},
      {INT8, kInt8, 8},           {UINT8, kUint8, 8},        {INT16, kInt16, 16},
      {UINT16, kUint16, 16},      {INT32, kInt32, 32},       {UINT32, kUint32, 32},
      {INT64, kInt64, 64},        {FLOAT16, kFloat32, 16},   {FLOAT32, kFloat32, 32},
      {RESOURCE, kInt32, 32},     {COMPLEX64, kFloat32, 32}, {BFLOAT16, kFloat32, 16},
      {UINT64, kInt64, 64},       {UINT4, kUint8, 4},        {FLOAT8_E4M3FN, kFloat32, 8},
      {FLOAT8_E5M2, kFloat32, 8}, {FLOAT64, kInt64, 64},
  };
  const auto* found = std::ranges::find(kStorages, type, &Storage::stored);
  if (found != std::end(kStorages)) return *found;
  return UnsupportedError("type ", TypeName(type), " is not supported");
}

absl::Status ReadQuantization(const fb::QuantizationParameters& table, Tensor& tensor) {
  if (table.details_type() > fb::QuantizationDetails::BlockwiseQuantization) {
    return UnsupportedError("quantization along several axes is not supported");
  }
  tensor.scales = Elements<float>(table.scale());
  tensor.zero_points = Elements<int64_t>(table.zero_point());
  tensor.quantized_axis = table.quantized_dimension();
  for (const float scale : tensor.scales) {
    if (!std::isfinite(scale)) return ModelError("has the scale ", scale, "; expected a finite number");
  }
  const size_t count = tensor.scales.size();
  if (count == 0 || tensor.zero_points.size() <= 1) {
    tensor.zero_points.resize(count, tensor.zero_points.empty() ? 0 : int64_t{tensor.zero_points[0]});
  }
  if (tensor.zero_points.size() != count) {
    return ModelError("has ", tensor.zero_points.size(), " zero points for ", count, " scales; expected 1 or ", count);
  }
  if (count == 1) tensor.quantization = {tensor.scales[0], tensor.zero_points[0]};
  return absl::OkStatus();
}

// E5M2 is the high byte of a float16. E4M3FN has no infinity and one NaN of each sign; moved into a float16's fields,
// it lacks 8 of the exponent's bias.
float WidenFloat8(fb::TensorType type, uint8_t bits) {
  if (type == fb::TensorType::FLOAT8_E5M2) return WidenFloat16(bits << 8);
  return (bits & 0x7F) == 0x7F ? NAN : WidenFloat16((bits & 0x80) << 8 | (bits & 0x7F) << 7) * 0x1p8F;
}

// Expands `count` stored elements to the form they have in memory.
void Unpack(const Storage& storage, const std::byte* stored, int64_t count, std::byte* output) {
  if (storage.element == ElementType::kFloat32 && storage.bits == 16) {
    for (int64_t i = 0; i < count; ++i) {
      uint16_t half = 0;
      std::memcpy(&half, stored + 2 * i, sizeof half);
      reinterpret_cast<float*>(output)[i] =
          storage.stored == fb::TensorType::FLOAT16 ? WidenFloat16(half) : WidenBfloat16(half);
    }
  } else if (storage.element == ElementType::kFloat32 && storage.bits == 8) {
    std::transform(stored, stored + count, reinterpret_cast<float*>(output),
                   [&](std::byte byte) { return WidenFloat8(storage.stored, std::to_integer<uint8_t>(byte)); });
  } else if (storage.stored == fb::TensorType::UINT4) {
    for (int64_t i = 0; i < count; ++i) output[i] = (stored[i / 2] >> (i % 2 * 4)) & std::byte{15};
  } else if (storage.bits < 8) {
    const int spare = 8 - storage.bits;
    for (int64_t i = 0, bit = 0; i < count; ++i, bit += storage.bits) {
      output[i] = static_cast<std::byte>(static_cast<int8_t>(stored[bit / 8] << (spare - bit % 8)) >> spare);
    }
  } else if (storage.element == ElementType::kBool) {
    std::transform(stored, stored + count, output, [](std::byte byte) { return std::min(byte, std::byte{1}); });
  } else {
    std::copy_n(stored, count * storage.bits / 8, output);
  }
}

}  // namespace

fb::BuiltinOperator BuiltinCode(const fb::OperatorCode& code) {
  // Old files fill only the one-byte field, and new ones cap it at 127.
  return std::max(code.builtin_code(), fb::BuiltinOperator{code.deprecated_builtin_code()});
}

std::string TypeName(fb::TensorType type) {
  const std::string name = absl::AsciiStrToLower(fb::EnumNameTensorType(type));
  return name.empty() ? absl::StrCat(static_cast<int>(type)) : name;
}

uint64_t DeclaredBytes(const fb::Tensor& table) {
  const auto& quantization = OrDefaults(table.quantization());
  const int64_t numbers = Length(table.shape()) + Length(table.shape_signature()) + 2 * Length(quantization.scale()) +
                          Length(quantization.zero_point());
  return sizeof(Tensor) + Length(table.name()) + numbers * sizeof(int64_t);
}

absl::StatusOr<Tensor> Declare(const fb::Tensor& table, int32_t index, fb::TensorType type, Budget& budget) {
  BITLANE_RETURN_IF_ERROR(budget.Reserve(DeclaredBytes(table)));
  BITLANE_ASSIGN_OR_RETURN(const Storage storage, StorageOf(type));
  Tensor tensor = {{.type = {storage.element, Elements<int64_t>(table.shape())},
                    .source_index = index,
                    .name = flatbuffers::GetString(table.name())}};
  if (type == fb::TensorType::FLOAT64) tensor.bits_of = BitsOf::kFloat64;
  if (type == fb::TensorType::UINT64) tensor.bits_of = BitsOf::kUint64;
  tensor.complex = type == fb::TensorType::COMPLEX64;
  if (type == fb::TensorType::FLOAT16) tensor.float_format = FloatFormat::kFloat16;
  if (type == fb::TensorType::BFLOAT16) tensor.float_format = FloatFormat::kBfloat16;
  if (tensor.is_float() && storage.bits == 8) tensor.float_format = FloatFormat::kFloat8;
  if (tensor.complex) tensor.type.shape.push_back(2);
  BITLANE_RETURN_IF_ERROR(CheckType(tensor.type, budget.limits()));
  if (IsInteger(storage.element) && type != fb::TensorType::FLOAT64) {
    BITLANE_RETURN_IF_ERROR(ReadQuantization(OrDefaults(table.quantization()), tensor));
  }
  return tensor;
}

absl::StatusOr<File> File::Open(ModelFile file) {
  // Only the weights that follow the FlatBuffer can lie past its size limit.
  const size_t size = std::min<size_t>(file.size, FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  // Each use of a table takes an offset, unless lists of tables are shared. So the time to verify follows the size.
  const auto most_tables = static_cast<flatbuffers::uoffset_t>(size / sizeof(flatbuffers::uoffset_t) + 1'000'000);
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(file.data.get()), size, {.max_tables = most_tables});
  if (!fb::VerifyModelBuffer(verifier)) {
    return ModelError("the file's ", file.size, " bytes are not a whole TFLite model: it is cut short or damaged");
  }
  const uint32_t version = fb::GetModel(file.data.get())->version();
  if (version != 3) return ModelError("the model's schema version is ", version, "; expected 3");
  File opened(std::move(file));
  BITLANE_RETURN_IF_ERROR(At("the list of compressed tensors", opened.ListCompressed()));
  return opened;
}

absl::Status File::ListCompressed() {
  const auto* entries = model().metadata();
  if (entries == nullptr) return absl::OkStatus();
  const auto found = std::find_if(entries->begin(), entries->end(), [](const fb::Metadata* entry) {
    return flatbuffers::GetStringView(entry->name()) == "COMPRESSION_METADATA";
  });
  if (found == entries->end()) return absl::OkStatus();
  BITLANE_ASSIGN_OR_RETURN(const std::span<const std::byte> bytes, Buffer(found->buffer()));
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data());
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE || std::bit_cast<uintptr_t>(start) % 4 != 0 ||
      !flatbuffers::Verifier(start, bytes.size()).VerifyBuffer<fb::CompressionMetadata>()) {
    return ModelError("its ", bytes.size(), " bytes are damaged; expected an aligned FlatBuffer");
  }
  const auto& list = *flatbuffers::GetRoot<fb::CompressionMetadata>(start);
  if (list.schema_version() > 1)
    return UnsupportedError("its version is ", list.schema_version(), "; the highest known is 1");
  for (uint32_t i = 0; i < Length(list.subgraphs()); ++i) {
    const auto* tensors = list.subgraphs()->Get(i)->lut_tensors();
    for (uint32_t j = 0; j < Length(tensors); ++j) {
      BITLANE_ASSIGN_OR_RETURN(const fb::SubGraph* subgraph, Entry(model().subgraphs(), i, "subgraph"));
      BITLANE_ASSIGN_OR_RETURN(const fb::Tensor* table,
                               Entry(subgraph->tensors(), tensors->Get(j)->tensor(), "tensor"));
      compressed_[table] = tensors->Get(j);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::span<const std::byte>> File::Range(uint64_t offset, uint64_t size) const {
  if (offset <= 1) return std::span<const std::byte>();
  if (offset <= file_.size && size <= file_.size - offset) return std::span(file_.data.get() + offset, size);
  return ModelError("has ", size, " bytes at offset ", offset, "; expected them within the file's ", file_.size);
}

absl::StatusOr<std::span<const std::byte>> File::CustomOptions(const fb::Operator& op) const {
  if (Length(op.custom_options()) == 0) return Range(op.large_custom_options_offset(), op.large_custom_options_size());
  return std::as_bytes(std::span(op.custom_options()->data(), op.custom_options()->size()));
}

absl::StatusOr<std::span<const std::byte>> File::Buffer(uint32_t index) const {
  if (index == 0 && Length(model().buffers()) == 0) return std::span<const std::byte>();
  BITLANE_ASSIGN_OR_RETURN(const fb::Buffer* buffer, Entry(model().buffers(), index, "buffer"));
  if (Length(buffer->data()) > 0) return std::as_bytes(std::span(buffer->data()->data(), buffer->data()->size()));
  const absl::StatusOr<std::span<const std::byte>> bytes = Range(buffer->offset(), buffer->size());
  return bytes.ok() ? bytes : ModelError("buffer ", index, " ", bytes.status().message());
}

absl::StatusOr<SharedBytes> File::Constant(const fb::Tensor& table, const TensorType& type, Budget& budget) const {
  if (table.external_buffer() != 0) return UnsupportedError("data in another file is not supported");
  BITLANE_ASSIGN_OR_RETURN(const std::span<const std::byte> stored, Buffer(table.buffer()));
  if (const auto found = compressed_.find(&table); found != compressed_.end()) {
    BITLANE_ASSIGN_OR_RETURN(const Tensor declared, Declare(table, 0, table.type(), budget));
    if (declared.type != type) {
      return ModelError("is compressed as ", Describe(declared.type), "; expected ", Describe(type));
    }
    BITLANE_ASSIGN_OR_RETURN(const std::span<const std::byte> values, Buffer(found->second->value_buffer()));
    const size_t stride = values.size() / Traits(type.element).bytes / std::max<size_t>(declared.scales.size(), 1);
    return DecodeIndices({stored, values}, found->second->index_bitwidth(), static_cast<int64_t>(stride), declared,
                         budget);
  }
  if (stored.empty() && table.sparsity() == nullptr) return type.count() == 0 ? AllocateBytes(0) : nullptr;

  BITLANE_ASSIGN_OR_RETURN(const Storage storage, StorageOf(table.type()));
  const size_t width = Traits(type.element).bytes;
  const int64_t held = std::ssize(stored) * 8 / storage.bits;
  const int64_t count = table.sparsity() != nullptr ? held : type.count();
  if (held < count) {
    return ModelError("buffer ", table.buffer(), " has ", stored.size(), " bytes; expected ",
                      (count * storage.bits + 7) / 8, " for the shape of ", Describe(type));
  }

  SharedBytes elements(file_.data, stored.data());
  const bool in_place = static_cast<size_t>(storage.bits) == 8 * width && type.element != ElementType::kBool &&
                        std::bit_cast<uintptr_t>(stored.data()) % width == 0;
  if (!in_place) {
    BITLANE_RETURN_IF_ERROR(budget.Reserve(count * width));
    const auto unpacked = AllocateBytes(count * width);
    Unpack(storage, stored.data(), count, unpacked.get());
    elements = unpacked;
  }
  if (table.sparsity() == nullptr) return elements;
  return Densify(*table.sparsity(), type, {elements.get(), count * width}, budget);
}

absl::StatusOr<SharedBytes> File::Stored(const fb::Tensor& table, int64_t count) const {
  if (table.external_buffer() != 0 || table.sparsity() != nullptr || compressed_.contains(&table)) return nullptr;
  BITLANE_ASSIGN_OR_RETURN(const std::span<const std::byte> stored, Buffer(table.buffer()));
  BITLANE_ASSIGN_OR_RETURN(const Storage storage, StorageOf(table.type()));
  if (stored.empty()) return nullptr;
  if (const int64_t bytes = (count * storage.bits + 7) / 8; std::ssize(stored) < bytes) {
    return ModelError("buffer ", table.buffer(), " has ", stored.size(), " bytes; expected ", bytes);
  }
  return SharedBytes(file_.data, stored.data());
}

absl::StatusOr<std::string> File::OperatorName(const fb::Operator& op) const {
  BITLANE_ASSIGN_OR_RETURN(const auto* code, Entry(model().operator_codes(), op.opcode_index(), "operator code"));
  const fb::BuiltinOperator builtin = BuiltinCode(*code);
  if (builtin == fb::BuiltinOperator::CUSTOM) return Printable(flatbuffers::GetStringView(code->custom_code()));
  const std::string name = fb::EnumNameBuiltinOperator(builtin);
  return name.empty() ? absl::StrCat("builtin operator ", static_cast<int>(builtin)) : name;
}

}  // namespace bitlane::tflite
