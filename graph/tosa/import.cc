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
  const auto is_unsupported = [](std::string_view type) { return type != "UNKNOWN" && !ElementNamed(type); };
  std::set<std::string> unsupported;
  for (size_t i = 0; i < file.blocks.size(); ++i) {
    const Block& block = file.blocks[i];
    for (const Operator* op : dependencies[i].order) {
      if (op->name == "UNKNOWN" || op->name == "RESERVED")
        return ModelError(Where(file, block, *op), ": names no operator");
      if (IsConstant(*op) || op->name == "VARIABLE") continue;
      const auto inputs = TypesOf(block, op->inputs), outputs = TypesOf(block, op->outputs);
      if ((IsControlFlow(*op) || FindLowering(op->name) != nullptr) && std::ranges::none_of(inputs, is_unsupported) &&
          std::ranges::none_of(outputs, is_unsupported)) {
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

// The caller's shape, or else the file's with 1 for each size that it leaves open.
absl::StatusOr<TensorType> InputType(Tensor tensor, Context& context) {
  if (const auto given = context.options.shapes.find(tensor.name); given != context.options.shapes.end()) {
    const Shape& shape = given->second;
    if (std::ranges::any_of(shape, [](int64_t size) { return size < 1; }) ||
        (tensor.shape && tensor.shape->size() != shape.size())) {
      return InputError("shapes gives [", absl::StrJoin(shape, ", "), "] for ", Describe(tensor),
                        "; expected a positive size for each axis");
    }
    context.resized |= !Allows(tensor, shape);
    tensor.shape = shape;
  } else if (tensor.shape) {
    std::ranges::replace(*tensor.shape, -1, 1);
  }
  return StaticTypeOf(tensor, context.options.building.budget->limits());
}

absl::StatusOr<std::vector<TensorType>> InputTypes(const Block& main, Context& context) {
  for (const auto& [name, shape] : context.options.shapes) {
    if (std::ranges::count(main.inputs, name) > 0) continue;
    const auto append = [](std::string* text, const std::string& input) { text->append(Quote(input)); };
    return InputError("shapes names ", Quote(name), "; expected one of the inputs ",
                      absl::StrJoin(main.inputs, ", ", append));
  }
  std::vector<TensorType> types;
  for (const std::string& name : main.inputs) {
    const auto tensor = main.tensors.find(name);
    if (tensor == main.tensors.end())
      return ModelError("input ", Quote(name), " is not declared; expected it among the block's tensors");
    BITLANE_ASSIGN_OR_RETURN(types.emplace_back(), InputType(tensor->second, context));
  }
  return types;
}

}  // namespace

absl::StatusOr<Model> Import(const ModelFile& file, const ImportOptions& options) {
  if (options.signature)
    return InputError("signature is ", Quote(*options.signature), "; expected none for a TOSA model");
  Budget& budget = *options.building.budget;
  BITLANE_ASSIGN_OR_RETURN(const File parsed, ReadFile(file, budget));
  BITLANE_ASSIGN_OR_RETURN(const Dependencies dependencies, FindDependencies(parsed, budget));
  BITLANE_RETURN_IF_ERROR(CheckSupport(parsed, dependencies));

  Model model;
  model.checked = options.checked;
  Context context = {parsed, options, dependencies, model};
  BITLANE_ASSIGN_OR_RETURN(const std::vector<TensorType> inputs, InputTypes(parsed.blocks[parsed.main], context));
  BITLANE_ASSIGN_OR_RETURN(model.graph, BlockImporter(context, parsed.main, nullptr).Import(inputs, {}, false));
  return model;
}

}  // namespace bitlane::tosa
