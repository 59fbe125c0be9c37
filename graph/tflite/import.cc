#include "graph/tflite/import.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "graph/json_model.h"
#include "graph/tflite/schema_text.h"
#include "graph/tflite/subgraph.h"

namespace bitlane::tflite {
namespace {

using TensorMaps = flatbuffers::Vector<flatbuffers::Offset<fb::TensorMap>>;

std::string Quoted(const std::vector<std::string>& names) {
  return absl::StrJoin(names, ", ", [](std::string* text, const std::string& name) {
    absl::StrAppend(text, "\"", absl::Utf8SafeCHexEscape(name), "\"");
  });
}

// Without a key, the first subgraph under its tensors' own names.
absl::StatusOr<const fb::SignatureDef*> FindSignature(const fb::Model& model, const std::optional<std::string>& key) {
  if (!key) return &OrDefaults<fb::SignatureDef>(nullptr);
  std::vector<std::string> keys;
  for (uint32_t i = 0; i < Length(model.signature_defs()); ++i) {
    const fb::SignatureDef* signature = model.signature_defs()->Get(i);
    if (keys.emplace_back(flatbuffers::GetString(signature->signature_key())) == *key) return signature;
  }
  return InputError("signature is ", Quoted({*key}), "; the model has ", keys.empty() ? "none" : Quoted(keys));
}

void Rename(const TensorMaps* names, Value& value) {
  for (uint32_t i = 0; i < Length(names); ++i) {
    if (std::cmp_equal(names->Get(i)->tensor_index(), value.source_index)) {
      value.name = flatbuffers::GetString(names->Get(i)->name());
    }
  }
}

// The declared types, with the caller's shapes in place of the file's.
absl::StatusOr<std::vector<TensorType>> InputTypes(const std::vector<Tensor>& inputs,
                                                   std::map<std::string, Shape> shapes) {
  std::vector<TensorType> types;
  std::vector<std::string> names;
  for (const Tensor& input : inputs) {
    types.push_back(input.type);
    if (shapes.empty()) continue;
    const bool unique = !input.name.empty() && std::ranges::count(inputs, input.name, &Tensor::name) == 1;
    names.push_back(unique ? input.name : absl::StrCat(input.name, "#", input.source_index));
    if (const auto given = shapes.extract(names.back())) {
      types.back().shape = given.mapped();
      const absl::Status valid = CheckType(types.back());
      if (!valid.ok()) return InputError("the shape of ", Quoted({given.key()}), ": ", valid.message());
    }
  }
  if (shapes.empty()) return types;
  return InputError("a shape is given for ", Quoted({shapes.begin()->first}), "; the inputs are ", Quoted(names));
}

absl::StatusOr<Graph> ImportGraph(ModelContext& context) {
  const fb::Model& model = context.file.model();
  if (Length(model.subgraphs()) == 0) return ModelError("the model has no subgraph; expected at least one");
  BITLANE_ASSIGN_OR_RETURN(const fb::SignatureDef* signature, FindSignature(model, context.options.signature));

  GraphBuilder builder(context.options.evaluate);
  BITLANE_ASSIGN_OR_RETURN(Subgraph subgraph, Subgraph::Open(context, signature->subgraph_index(), builder));
  absl::StatusOr<std::vector<Tensor>> inputs = subgraph.DeclaredInputs();
  if (absl::IsUnimplemented(inputs.status())) subgraph.ListUnsupported();
  if (!inputs.ok()) return At("inputs", inputs.status());
  for (Tensor& input : *inputs) Rename(signature->inputs(), input);
  BITLANE_ASSIGN_OR_RETURN(const std::vector<TensorType> types, InputTypes(*inputs, context.options.shapes));

  BITLANE_ASSIGN_OR_RETURN(Graph graph, std::move(subgraph).LowerToGraph(types));
  for (const ValueId id : graph.outputs) Rename(signature->outputs(), graph.values[id]);
  for (const ValueId id : graph.inputs) Rename(signature->inputs(), graph.values[id]);
  return graph;
}

}  // namespace

absl::StatusOr<Model> Import(const ModelFile& file, const ImportOptions& options) {
  BITLANE_ASSIGN_OR_RETURN(const Arithmetic arithmetic, FindArithmetic(options.arithmetic, options.single_rounding));
  BITLANE_ASSIGN_OR_RETURN(ModelFile binary, IsJson(file) ? ParseJsonModel(file, kTfliteSchemaText) : file);
  BITLANE_ASSIGN_OR_RETURN(const File verified, File::Open(std::move(binary)));

  ModelContext context = {.file = verified, .options = options, .arithmetic = arithmetic};
  absl::StatusOr<Graph> graph = ImportGraph(context);
  if (!context.unsupported.empty()) {
    return UnsupportedError("unsupported operators: ", absl::StrJoin(context.unsupported, "; "));
  }
  BITLANE_ASSIGN_OR_RETURN(context.model.graph, std::move(graph));
  return std::move(context.model);
}

}  // namespace bitlane::tflite
