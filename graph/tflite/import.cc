#include "graph/tflite/import.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "graph/json_model.h"
#include "graph/tflite/schema_text.h"
#include "graph/tflite/subgraph.h"

namespace bitlane::tflite {
namespace {

using TensorMaps = flatbuffers::Vector<flatbuffers::Offset<fb::TensorMap>>;

std::string Quoted(const std::vector<std::string>& names) {
  return absl::StrJoin(names, ", ", [](std::string* text, const std::string& name) { text->append(Quote(name)); });
}

// Without a key, the first subgraph under its tensors' own names.
absl::StatusOr<const fb::SignatureDef*> FindSignature(const fb::Model& model, const std::optional<std::string>& key) {
  if (!key) return &OrDefaults<fb::SignatureDef>(nullptr);
  std::vector<std::string> keys;
  for (uint32_t i = 0; i < Length(model.signature_defs()); ++i) {
    const fb::SignatureDef* signature = model.signature_defs()->Get(i);
    const std::string_view own = flatbuffers::GetStringView(signature->signature_key());
    if (own == *key) return signature;
    keys.emplace_back(own.substr(0, 100));
  }
  return InputError("signature is ", Quote(*key), "; the model has ", keys.empty() ? "none" : Quoted(keys));
}

// The names that a signature gives to tensors, in place of their own.
class Aliases {
 public:
  Aliases(const TensorMaps* names, Budget& budget) : budget_(budget) {
    for (uint32_t i = 0; i < Length(names); ++i) {
      names_[names->Get(i)->tensor_index()] = flatbuffers::GetStringView(names->Get(i)->name());
    }
  }

  void Rename(Value& value) const {
    const auto found = names_.find(value.source_index);
    if (found != names_.end() && budget_.Reserve(found->second.size()).ok()) value.name = found->second;
  }

 private:
  Budget& budget_;
  std::map<int64_t, std::string_view> names_;
};

// The declared types, with the caller's shapes in place of the file's.
absl::StatusOr<std::vector<TensorType>> InputTypes(const std::vector<Tensor>& inputs,
                                                   std::map<std::string, Shape> shapes) {
  std::vector<TensorType> types;
  std::vector<std::string> names;
  std::map<std::string_view, int> bearers;
  for (const Tensor& input : inputs) ++bearers[input.name];
  for (const Tensor& input : inputs) {
    types.push_back(input.type);
    if (shapes.empty()) continue;
    const bool unique = !input.name.empty() && bearers[input.name] == 1;
    names.push_back(unique ? input.name : absl::StrCat(input.name, "#", input.source_index));
    if (const auto given = shapes.extract(names.back())) {
      types.back().shape = given.mapped();
      const absl::Status valid = CheckType(types.back());
      if (!valid.ok()) return InputError("the shape of ", Quote(given.key()), ": ", valid.message());
    }
  }
  if (shapes.empty()) return types;
  return InputError("a shape is given for ", Quote(shapes.begin()->first), "; the inputs are ", Quoted(names));
}

absl::StatusOr<Graph> ImportGraph(ModelContext& context) {
  const fb::Model& model = context.file.model();
  if (Length(model.subgraphs()) == 0) return ModelError("the model has no subgraph; expected at least one");
  BITLANE_ASSIGN_OR_RETURN(const fb::SignatureDef* signature, FindSignature(model, context.options.signature));

  GraphBuilder builder(context.options.building);
  BITLANE_ASSIGN_OR_RETURN(Subgraph subgraph, Subgraph::Open(context, signature->subgraph_index(), builder));
  absl::StatusOr<std::vector<Tensor>> inputs = subgraph.DeclaredInputs();
  if (absl::IsUnimplemented(inputs.status())) subgraph.ListUnsupported();
  if (!inputs.ok()) return At("inputs", inputs.status());
  const Aliases input_names(signature->inputs(), context.budget()),
      output_names(signature->outputs(), context.budget());
  for (Tensor& input : *inputs) input_names.Rename(input);
  BITLANE_ASSIGN_OR_RETURN(const std::vector<TensorType> types, InputTypes(*inputs, context.options.shapes));

  BITLANE_ASSIGN_OR_RETURN(Graph graph, std::move(subgraph).LowerToGraph(types));
  for (const ValueId id : graph.outputs) output_names.Rename(graph.values[id]);
  for (const ValueId id : graph.inputs) input_names.Rename(graph.values[id]);
  return graph;
}

}  // namespace

absl::StatusOr<Model> Import(const ModelFile& file, const ImportOptions& options) {
  BITLANE_ASSIGN_OR_RETURN(const Arithmetic arithmetic, FindArithmetic(options.arithmetic, options.single_rounding));
  BITLANE_ASSIGN_OR_RETURN(ModelFile binary, IsJson(file) ? ParseJsonModel(file, kTfliteSchemaText) : file);
  BITLANE_ASSIGN_OR_RETURN(const File verified, File::Open(std::move(binary)));

  ModelContext context = {.file = verified, .options = options, .arithmetic = arithmetic};
  absl::StatusOr<Graph> graph = ImportGraph(context);
  if (!context.unsupported.empty() && context.budget().status().ok()) {
    return UnsupportedError("unsupported operators: ", absl::StrJoin(context.unsupported, "; "));
  }
  BITLANE_ASSIGN_OR_RETURN(context.model.graph, std::move(graph));
  BITLANE_RETURN_IF_ERROR(context.budget().status());
  return std::move(context.model);
}

}  // namespace bitlane::tflite
