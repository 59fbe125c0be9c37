#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "graph/tosa/schema/blocks_text.h"
#include "graph/tosa/schema/operators_0_text.h"
#include "graph/tosa/schema/operators_1_text.h"
#include "graph/tosa/schema/root_0_50_text.h"
#include "graph/tosa/schema/root_0_60_text.h"
#include "test/fuzz/format.h"

namespace bitlane::fuzz {
namespace {

// The library's schemas leave the version to one of their own.
std::string WholeSchema(std::string_view operators, std::string_view root) {
  return absl::StrReplaceAll(
      absl::StrCat("table Version { _major: int = -1; _minor: int = -1; } file_identifier \"TOSA\";", operators, root,
                   kTosaSchemaBlocksText),
      {{"version: Unread", "version: Version"}});
}

Tree* MainBlock(Tree& model) {
  Tree* holder = &model;
  if (Tree* regions = model.Find("regions")) holder = regions->children.empty() ? nullptr : regions->children.data();
  return holder == nullptr || (*holder)["blocks"].children.empty() ? nullptr : (*holder)["blocks"].children.data();
}

Tree* TensorNamed(Tree& block, const Tree& name) {
  std::vector<Tree>& tensors = block["tensors"].children;
  const auto found = std::ranges::find_if(tensors, [&](Tree& tensor) { return tensor["name"].bytes == name.bytes; });
  return found == tensors.end() ? nullptr : &*found;
}

bool Lists(const Tree& names, const Tree& name) {
  return std::ranges::count(names.children, name.bytes, &Tree::bytes) > 0;
}

class Tosa final : public Format {
 public:
  std::optional<Tree> Read(std::string_view file, bool json) override {
    for (Schema& schema : schemas_) {
      std::optional<Tree> model = schema.Read(file, json);
      if (!model || (*model)["version"].children.empty() || MainBlock(*model) == nullptr) continue;
      const int64_t major = (*model)["version"]["_major"].Integer(), minor = (*model)["version"]["_minor"].Integer();
      if (&schema == &schemas_[major == 1 ? 0 : minor > 50 ? 1 : 2]) return model;
    }
    return std::nullopt;
  }

  std::string Write(const Tree& model, bool json) override {
    return std::ranges::find(schemas_, model.table, &Schema::root)->Write(model, json);
  }

  Tree* DataOf(Tree& /*model*/, Tree& tensor) override { return &tensor["data"]; }

  void OpenShapes(Tree& model) override {
    Tree& main = *MainBlock(model);
    for (Tree& tensor : main["tensors"].children) {
      const bool computed = tensor["data"].size() == 0 && !Lists(main["inputs"], tensor["name"]);
      if (computed && tensor["variable"].Integer() == 0) tensor["is_unranked"].SetInteger(1);
    }
  }

  void ChangeRole(Tree& model, Dice& dice) override {
    Tree& main = *MainBlock(model);
    std::vector<Tree>&operators = main["operators"].children, &inputs = main["inputs"].children;
    if (main["tensors"].children.empty() || operators.empty()) return;
    Tree& tensor = dice.Pick(main["tensors"].children);
    const Tree name = {.kind = Tree::kText, .bytes = tensor["name"].bytes};
    if (tensor["data"].size() > 0) {
      tensor["data"].Resize(0);
      std::erase_if(operators, [&](Tree& op) { return Lists(op["outputs"], name); });
      inputs.push_back(name);
    } else if (std::erase_if(inputs, [&](const Tree& input) { return input.bytes == name.bytes; }) > 0) {
      tensor["data"].Append(1);
      Tree& constant = operators.emplace_back(Tree(operators[0]));
      for (const reflection::EnumVal* op : *constant["op"].enumerators->values()) {
        if (op->name()->string_view() == "CONST") constant["op"].SetInteger(op->value());
      }
      constant["inputs"].children.clear();
      constant["outputs"].children = {name};
    } else {
      main["outputs"].children.push_back(name);
    }
  }

  Tree* FirstInput(Tree& model) override {
    const std::vector<Tree>& inputs = (*MainBlock(model))["inputs"].children;
    return inputs.empty() ? nullptr : TensorNamed(*MainBlock(model), inputs.front());
  }

  Tree* LastOutput(Tree& model) override {
    const std::vector<Tree>& outputs = (*MainBlock(model))["outputs"].children;
    return outputs.empty() ? nullptr : TensorNamed(*MainBlock(model), outputs.back());
  }

  void Chain(Tree& model, Tree next, Dice& dice) override {
    if (model.table != next.table) return;
    Tree &own = *MainBlock(model), &other = *MainBlock(next);
    const std::string joint = own["outputs"].children.back().bytes, replaced = other["inputs"].children.front().bytes;
    if (!dice.OneIn(4)) own["outputs"].children.pop_back();
    std::erase_if(other["inputs"].children, [&](const Tree& input) { return input.bytes == replaced; });
    std::erase_if(other["tensors"].children, [&](Tree& tensor) { return tensor["name"].bytes == replaced; });
    const int64_t suffix = dice.Between(0, 999);
    other.Visit([&](Tree& tree) {
      if (tree.kind != Tree::kText || tree.bytes.empty()) return;
      tree.bytes = tree.bytes == replaced ? joint : absl::StrCat(tree.bytes, ".", suffix);
    });
    for (const char* list : {"inputs", "outputs", "tensors", "shapes", "operators"}) own[list].Extend(other[list]);
  }

 private:
  Schema schemas_[3] = {Schema(WholeSchema(kTosaSchemaOperators1Text, "")),
                        Schema(WholeSchema(kTosaSchemaOperators0Text, kTosaSchemaRoot060Text)),
                        Schema(WholeSchema(kTosaSchemaOperators0Text, kTosaSchemaRoot050Text))};
};

}  // namespace

Format& TosaFormat() {
  static Tosa format;
  return format;
}

}  // namespace bitlane::fuzz
