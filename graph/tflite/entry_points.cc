#include "graph/tflite/entry_points.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

namespace bitlane::tflite {
namespace {

using TensorMaps = flatbuffers::Vector<flatbuffers::Offset<fb::TensorMap>>;

Encoding EncodingWithinGraph(fb::TensorType type) {
  if (type == fb::TensorType::FLOAT64) return Encoding::kFloat64;
  return type == fb::TensorType::UINT64 ? Encoding::kUint64 : Encoding::kNone;
}

absl::StatusOr<Port> DeclarePort(const fb::SubGraph& subgraph, int32_t index, Budget& budget) {
  BITLANE_ASSIGN_OR_RETURN(const fb::Tensor* table, Entry(subgraph.tensors(), index, "tensor"));
  const absl::StatusOr<Tensor> tensor = Declare(*table, index, table->type(), budget);
  if (!tensor.ok()) {
    const std::string_view name = flatbuffers::GetStringView(table->name());
    return At(absl::StrCat("tensor ", index, name.empty() ? "" : " " + Quote(name)), tensor.status());
  }
  Port port = {*tensor, tensor->shape()};
  if (tensor->float_format == FloatFormat::kFloat16) {
    port.encoding = Encoding::kFloat16;
    port.type.element = ElementType::kUint16;
  } else if (tensor->complex) {
    port.encoding = Encoding::kComplex64;
    port.shape_signature.pop_back();
    port.type = {ElementType::kInt64, port.shape_signature};
  } else {
    port.encoding = EncodingWithinGraph(table->type());
  }
  const Shape signature = Elements<int64_t>(table->shape_signature());
  for (size_t axis = 0; axis < signature.size() && signature.size() == port.shape_signature.size(); ++axis) {
    if (signature[axis] == -1) port.shape_signature[axis] = -1;
  }
  return port;
}

// A tensor that the subgraph lists several times takes the signature's names for it in turn. If names are left over,
// each is one more output.
absl::Status Alias(const TensorMaps* names, bool may_repeat, std::vector<Port>& ports, Budget& budget) {
  struct Places {
    std::vector<size_t> all;
    size_t named = 0;
  };
  std::map<int64_t, Places> by_tensor;
  for (size_t i = 0; i < ports.size(); ++i) by_tensor[ports[i].source_index].all.push_back(i);
  for (uint32_t i = 0; i < Length(names); ++i) {
    const std::string_view name = flatbuffers::GetStringView(names->Get(i)->name());
    const auto found = by_tensor.find(names->Get(i)->tensor_index());
    if (found == by_tensor.end() || (!may_repeat && found->second.named == found->second.all.size())) {
      return ModelError(Quote(name), " is tensor ", names->Get(i)->tensor_index(),
                        "; expected one that its subgraph lists, and that has no other name");
    }
    auto& [all, named] = found->second;
    BITLANE_RETURN_IF_ERROR(budget.Reserve(sizeof(Port) + name.size() + ports[all[0]].name.size()));
    if (named == all.size()) {
      all.push_back(ports.size());
      ports.push_back(ports[all[0]]);
    }
    ports[all[named++]].alias = name;
  }
  return absl::OkStatus();
}

absl::Status ListTensors(const fb::SubGraph& subgraph, EntryPoint& entry, Budget& budget) {
  std::vector<std::string_view>& names = entry.tensor_names;
  BITLANE_RETURN_IF_ERROR(budget.Reserve(Length(subgraph.tensors()) * sizeof(std::string_view)));
  names.resize(Length(subgraph.tensors()));
  entry.tensor_encodings.resize(names.size());
  const auto use = [&](const flatbuffers::Vector<int32_t>* indices) {
    // Operators may share their lists, so the file's size does not bound the time.
    BITLANE_RETURN_IF_ERROR(budget.Reserve((1 + Length(indices)) * sizeof(int32_t)));
    for (const int32_t index : Elements<int32_t>(indices)) {
      if (index < 0 || index >= std::ssize(names)) continue;
      names[index] = flatbuffers::GetStringView(subgraph.tensors()->Get(index)->name());
      entry.tensor_encodings[index] = EncodingWithinGraph(subgraph.tensors()->Get(index)->type());
    }
    return absl::OkStatus();
  };
  for (const auto* indices : {subgraph.inputs(), subgraph.outputs()}) BITLANE_RETURN_IF_ERROR(use(indices));
  for (uint32_t i = 0; i < Length(subgraph.operators()); ++i) {
    const fb::Operator& op = *subgraph.operators()->Get(i);
    for (const auto* indices : {op.inputs(), op.outputs()}) BITLANE_RETURN_IF_ERROR(use(indices));
  }
  return absl::OkStatus();
}

absl::Status Describe(const fb::Model& model, const fb::SignatureDef& signature, EntryPoint& entry, Budget& budget) {
  BITLANE_ASSIGN_OR_RETURN(const fb::SubGraph* subgraph,
                           Entry(model.subgraphs(), signature.subgraph_index(), "subgraph"));
  entry.subgraph = static_cast<int32_t>(signature.subgraph_index());
  BITLANE_RETURN_IF_ERROR(ListTensors(*subgraph, entry, budget));
  const auto declare = [&](const flatbuffers::Vector<int32_t>* indices, std::vector<Port>& ports) -> absl::Status {
    for (const int32_t index : Elements<int32_t>(indices)) {
      BITLANE_ASSIGN_OR_RETURN(Port port, DeclarePort(*subgraph, index, budget));
      ports.push_back(std::move(port));
    }
    return absl::OkStatus();
  };
  BITLANE_RETURN_IF_ERROR(At("inputs", declare(subgraph->inputs(), entry.inputs)));
  BITLANE_RETURN_IF_ERROR(At("outputs", declare(subgraph->outputs(), entry.outputs)));
  BITLANE_RETURN_IF_ERROR(At("inputs", Alias(signature.inputs(), /*may_repeat=*/false, entry.inputs, budget)));
  return At("outputs", Alias(signature.outputs(), /*may_repeat=*/true, entry.outputs, budget));
}

}  // namespace

absl::StatusOr<std::vector<EntryPoint>> ListEntryPoints(const File& file, Budget& budget) {
  const fb::Model& model = file.model();
  if (Length(model.subgraphs()) == 0) return ModelError("the model has no subgraph; expected at least one");
  std::vector<EntryPoint> entries(1);
  entries[0].status = Describe(model, OrDefaults<fb::SignatureDef>(nullptr), entries[0], budget);
  for (uint32_t i = 0; i < Length(model.signature_defs()); ++i) {
    const fb::SignatureDef& signature = *model.signature_defs()->Get(i);
    BITLANE_RETURN_IF_ERROR(budget.Reserve(sizeof(EntryPoint) + Length(signature.signature_key())));
    EntryPoint& entry = entries.emplace_back();
    entry.key = flatbuffers::GetString(signature.signature_key());
    entry.status = At(absl::StrCat("signature ", Quote(*entry.key)), Describe(model, signature, entry, budget));
  }
  BITLANE_RETURN_IF_ERROR(budget.status());
  return entries;
}

}  // namespace bitlane::tflite
