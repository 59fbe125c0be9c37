#include "graph/tosa/import.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "graph/tosa/block.h"
#include "graph/tosa/dependencies.h"
#include "graph/tosa/file.h"
#include "graph/tosa/lowering.h"
#include "graph/tosa/tensor.h"

namespace bitlane::tosa {
namespace {

// The types of those tensors that the block declares itself.
std::vector<std::string_view> TypesOf(const Block& block, const std::vector<std::string>& names) {
  std::vector<std::string_view> types;
  for (const std::string& name : names) {
    if (const auto found = block.tensors.find(name); found != block.tensors.end()) types.push_back(found->second.type);
  }
  return types;
}

// Lists every unsupported operator, so that the user learns of them all at once.
absl::Status CheckSupport(const File& file, const Dependencies& dependencies) {
  std::set<std::string> unsupported;
  for (size_t i = 0; i < file.blocks.size(); ++i) {
    const Block& block = file.blocks[i];
    for (const Operator* op : dependencies[i].order) {
      if (op->name == "UNKNOWN" || op->name == "RESERVED")
        return ModelError(Where(file, block, *op), ": names no operator");
      if (IsConstant(*op) || op->name == "VARIABLE") continue;
      const auto inputs = TypesOf(block, op->inputs), outputs = TypesOf(block, op->outputs);
      const auto is_unsupported = [&](std::string_view type) { return type != "UNKNOWN" && !ElementNamed(type); };
      const bool is_known = IsControlFlow(*op) || IsFromTflite(*op) || FindLowering(op->name) != nullptr;
      if (is_known && std::ranges::none_of(inputs, is_unsupported) && std::ranges::none_of(outputs, is_unsupported)) {
        continue;
      }
      const auto custom = op->attributes.find("operator_name");
      unsupported.insert(absl::StrCat(op->name, custom == op->attributes.end() ? "" : " " + Quote(custom->second.text),
                                      " (", absl::StrJoin(inputs, ", "), " -> ", absl::StrJoin(outputs, ", "), ")"));
    }
  }
  if (unsupported.empty()) return absl::OkStatus();
  return UnsupportedError("unsupported operators: ", absl::StrJoin(unsupported, "; "));
}

absl::StatusOr<Port> DeclarePort(const Block& main, const std::string& name) {
  const auto found = main.tensors.find(name);
  if (found == main.tensors.end()) {
    return ModelError("tensor ", Quote(name), " is not declared; expected it among the block's tensors");
  }
  const Tensor& tensor = found->second;
  BITLANE_ASSIGN_OR_RETURN(const ElementType element, ElementOf(tensor));
  const Shape signature = tensor.shape.value_or(Shape());
  Port port = {
      {.type = {element, signature}, .source_index = tensor.index, .name = name}, signature, tensor.shape.has_value()};
  std::ranges::replace(port.type.shape, -1, 1);
  if (tensor.type == "FP16") {
    port.encoding = Encoding::kFloat16;
    port.type.element = ElementType::kUint16;
  }
  return port;
}

class TosaImporter final : public Importer {
 public:
  explicit TosaImporter(LowerCustomCall lower_tflite) : lower_tflite_(lower_tflite) {}

  absl::Status Read(const ModelFile& file, Budget& budget) {
    BITLANE_ASSIGN_OR_RETURN(file_, ReadFile(file, budget));
    BITLANE_ASSIGN_OR_RETURN(dependencies_, FindDependencies(file_, budget));
    BITLANE_RETURN_IF_ERROR(CheckSupport(file_, dependencies_));

    EntryPoint& entry = entry_points_.emplace_back();
    for (const auto& [name, tensor] : main().tensors) {
      entry.tensor_names.resize(std::max<size_t>(entry.tensor_names.size(), tensor.index + 1));
      entry.tensor_names[tensor.index] = name;
    }
    for (const std::string& name : main().inputs) {
      const absl::StatusOr<Port> port = DeclarePort(main(), name);
      BITLANE_RETURN_IF_ERROR(At("inputs", port.status()));
      entry.inputs.push_back(*port);
    }
    // The import tells what is wrong with an output, once it has checked all that comes before.
    for (const std::string& name : main().outputs) entry.outputs.push_back(DeclarePort(main(), name).value_or(Port()));
    return absl::OkStatus();
  }

  absl::Status CheckShape(const Port& input, const Shape& shape) const override {
    const bool positive = std::ranges::all_of(shape, [](int64_t size) { return size > 0; });
    if (positive && (!input.has_rank || input.type.shape.size() == shape.size())) return absl::OkStatus();
    return InputError("expected a positive size for each axis of ", Describe(main().tensors.at(input.name)));
  }

  absl::StatusOr<Model> Import(const EntryPoint& entry, std::span<const Shape> shapes,
                               const ImportOptions& options) const override {
    Model model;
    model.checked = options.checked;
    Context context = {file_, options, dependencies_, model, lower_tflite_};
    std::vector<TensorType> types;
    for (size_t i = 0; i < shapes.size(); ++i) {
      Tensor input = main().tensors.at(entry.inputs[i].name);
      context.resized |= !Allows(input, shapes[i]);
      if (input.shape || !shapes[i].empty()) input.shape = shapes[i];
      BITLANE_ASSIGN_OR_RETURN(types.emplace_back(), StaticTypeOf(input, options.building.budget->limits()));
      types.back().element = entry.inputs[i].type.element;
    }
    BITLANE_ASSIGN_OR_RETURN(model.graph, BlockImporter(context, file_.main, nullptr).Import(types, {}, false));
    for (size_t i = 0; i < model.variables.size(); ++i) model.variables[i].key = absl::StrCat(i);
    return model;
  }

 private:
  const Block& main() const { return file_.blocks[file_.main]; }

  LowerCustomCall lower_tflite_;
  File file_;
  Dependencies dependencies_;  // They point into the file.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Importer>> Open(const ModelFile& file, const ImportOptions& options,
                                               LowerCustomCall lower_tflite) {
  auto importer = std::make_unique<TosaImporter>(lower_tflite);
  BITLANE_RETURN_IF_ERROR(importer->Read(file, *options.building.budget));
  return importer;
}

}  // namespace bitlane::tosa
