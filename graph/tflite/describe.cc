#include "graph/tflite/describe.h"

#include <cstdint>
#include <vector>

#include "flatbuffers/flexbuffers.h"
#include "graph/tflite/sparse.h"

namespace bitlane::tflite {
namespace {

class Describer {
 public:
  Describer(const File& file, const ModelFile& binary, Budget& budget)
      : file_(file), binary_(binary), budget_(budget) {}

  absl::StatusOr<std::string> Run() && {
    const fb::Model& model = file_.model();
    out_.Map([&] {
      Tables("subgraphs", model.subgraphs(), [&](const fb::SubGraph& subgraph) { AddSubgraph(subgraph); });
      Tables("buffers", model.buffers(), [&](const fb::Buffer& buffer) { AddRange(buffer); });
      Tables("metadata", model.metadata(), [&](const fb::Metadata& entry) {
        Blob("name", entry.name());
        out_.Int("buffer", entry.buffer());
      });
      Tables("signatures", model.signature_defs(), [&](const fb::SignatureDef& signature) { AddSignature(signature); });
    });
    BITLANE_RETURN_IF_ERROR(budget_.status());
    out_.Finish();
    return std::string(out_.GetBuffer().begin(), out_.GetBuffer().end());
  }

 private:
  // Tables may share their lists, so the file's size does not bound that of the description.
  template <typename Table, typename Add>
  void Tables(const char* key, const flatbuffers::Vector<flatbuffers::Offset<Table>>* tables, Add add) {
    constexpr size_t kTableBytes = 256;
    out_.Vector(key, [&] {
      for (uint32_t i = 0; i < Length(tables) && budget_.Reserve(kTableBytes).ok(); ++i) {
        out_.Map([&] { add(*tables->Get(i)); });
      }
    });
  }

  template <typename T>
  void Blob(const char* key, const flatbuffers::Vector<T>* numbers) {
    const size_t bytes = Length(numbers) * sizeof(T);
    if (bytes > 0 && budget_.Reserve(bytes).ok()) {
      out_.Blob(key, numbers->Data(), bytes);
    } else {
      out_.Blob(key, "", 0);
    }
  }

  void AddSubgraph(const fb::SubGraph& subgraph) {
    Blob("inputs", subgraph.inputs());
    Blob("outputs", subgraph.outputs());
    Tables("tensors", subgraph.tensors(), [&](const fb::Tensor& tensor) { AddTensor(tensor); });
    Tables("operators", subgraph.operators(), [&](const fb::Operator& op) {
      const std::string name = file_.OperatorName(op).value_or("");
      out_.Blob("name", name.data(), name.size());
      Blob("inputs", op.inputs());
      Blob("outputs", op.outputs());
    });
  }

  void AddTensor(const fb::Tensor& tensor) {
    const fb::QuantizationParameters& quantization = OrDefaults(tensor.quantization());
    Blob("name", tensor.name());
    out_.String("type", TypeName(tensor.type()));
    Blob("shape", tensor.shape());
    Blob("shape_signature", tensor.shape_signature());
    Blob("scales", quantization.scale());
    Blob("zero_points", quantization.zero_point());
    out_.Int("quantized_dimension", quantization.quantized_dimension());
    out_.Int("block_size", OrDefaults(quantization.details_as_BlockwiseQuantization()).block_size());
    out_.Bool("is_variable", tensor.is_variable());
    out_.Bool("is_sparse", tensor.sparsity() != nullptr);
    out_.Int("buffer", tensor.buffer());
    if (tensor.sparsity() != nullptr) AddSparsity(*tensor.sparsity());
  }

  void AddSparsity(const fb::Sparsity& sparsity) {
    const auto add_indices = [&](const char* key, fb::IndexVector type, const void* table) {
      const std::vector<int64_t> indices = SparseIndices(type, table);
      const size_t bytes = indices.size() * sizeof(int64_t);
      const bool fits = bytes > 0 && budget_.Reserve(bytes).ok();
      out_.Blob(key, fits ? static_cast<const void*>(indices.data()) : "", fits ? bytes : 0);
    };
    Blob("traversal_order", sparsity.traversal_order());
    Blob("block_map", sparsity.block_map());
    Tables("axes", sparsity.dim_metadata(), [&](const fb::DimensionMetadata& axis) {
      out_.Bool("is_dense", axis.format() == fb::DimensionFormat::DENSE);
      out_.Int("dense_size", axis.dense_size());
      add_indices("segments", axis.array_segments_type(), axis.array_segments());
      add_indices("indices", axis.array_indices_type(), axis.array_indices());
    });
  }

  void AddRange(const fb::Buffer& buffer) {
    const bool is_inside = Length(buffer.data()) > 0, is_after = !is_inside && buffer.offset() > 1;
    const auto* const start = reinterpret_cast<const uint8_t*>(binary_.data.get());
    out_.UInt("offset", is_inside ? buffer.data()->data() - start : is_after ? buffer.offset() : 0);
    out_.UInt("size", is_inside ? buffer.data()->size() : is_after ? buffer.size() : 0);
  }

  void AddSignature(const fb::SignatureDef& signature) {
    const auto add_name = [&](const fb::TensorMap& entry) {
      Blob("name", entry.name());
      out_.Int("tensor", entry.tensor_index());
    };
    Blob("key", signature.signature_key());
    out_.Int("subgraph", signature.subgraph_index());
    Tables("inputs", signature.inputs(), add_name);
    Tables("outputs", signature.outputs(), add_name);
  }

  const File& file_;
  const ModelFile& binary_;
  Budget& budget_;
  flexbuffers::Builder out_;
};

}  // namespace

absl::StatusOr<std::string> Describe(const File& file, const ModelFile& binary, Budget& budget) {
  return Describer(file, binary, budget).Run();
}

}  // namespace bitlane::tflite
