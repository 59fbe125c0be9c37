#include <algorithm>
#include <utility>

#include "graph/tflite/schema_text.h"
#include "test/fuzz/format.h"

namespace bitlane::fuzz {
namespace {

Tree* Element(Tree& list, int64_t index) {
  return index >= 0 && index < std::ssize(list.children) ? &list.children[index] : nullptr;
}

Tree& Main(Tree& model) { return model["subgraphs"].children[0]; }

class Tflite final : public Format {
 public:
  std::optional<Tree> Read(std::string_view file, bool json) override {
    std::optional<Tree> model = schema_.Read(file, json);
    if (!model || (*model)["subgraphs"].children.empty()) return std::nullopt;
    // The greater of the two codes counts, so one is enough.
    for (Tree& code : (*model)["operator_codes"].children) code["deprecated_builtin_code"].SetInteger(0);
    return model;
  }

  std::string Write(const Tree& model, bool json) override { return schema_.Write(model, json); }

  Tree* DataOf(Tree& model, Tree& tensor) override {
    Tree* buffer = Element(model["buffers"], tensor["buffer"].Integer());
    return buffer == nullptr ? nullptr : &(*buffer)["data"];
  }

  void OpenShapes(Tree& model) override {
    model.Visit([](Tree& tree) {
      if (tree.name() == "shape_signature" && tree.size() == 0) tree.Append(-1);
    });
  }

  void ChangeRole(Tree& model, Dice& dice) override {
    Tree &main = Main(model), &inputs = main["inputs"];
    std::vector<Tree>&tensors = main["tensors"].children, &buffers = model["buffers"].children;
    if (tensors.empty() || buffers.empty()) return;
    const int64_t index = dice.Between(0, std::ssize(tensors) - 1);
    Tree& buffer = tensors[index]["buffer"];
    if (buffer.Integer() != 0) {
      buffer.SetInteger(0);
      return inputs.Append(index);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs.Integer(i) != index) continue;
      inputs.bytes.erase(i * sizeof(int32_t), sizeof(int32_t));
      buffer.SetInteger(std::ssize(buffers));
      return buffers.emplace_back(Tree(buffers[0]))["data"].Append(1);
    }
    main["outputs"].Append(index);
  }

  Tree* FirstInput(Tree& model) override {
    const Tree& inputs = Main(model)["inputs"];
    return inputs.size() == 0 ? nullptr : Element(Main(model)["tensors"], inputs.Integer(0));
  }

  Tree* LastOutput(Tree& model) override {
    const Tree& outputs = Main(model)["outputs"];
    return outputs.size() == 0 ? nullptr : Element(Main(model)["tensors"], outputs.Integer(outputs.size() - 1));
  }

  void Chain(Tree& model, Tree next, Dice& dice) override {
    Tree &own = Main(model), &other = Main(next);
    const size_t last = own["outputs"].size() - 1;
    const int64_t joint = own["outputs"].Integer(last), replaced = other["inputs"].Integer(0);
    if (!dice.OneIn(4)) own["outputs"].Resize(last);
    other["inputs"].bytes.erase(0, sizeof(int32_t));

    const auto shift = [](Tree& index, const Tree& list) {
      index.SetInteger(index.Integer() + std::ssize(list.children));
    };
    other.Visit([&](Tree& tree) {
      if (tree.name() == "opcode_index") shift(tree, model["operator_codes"]);
      if (tree.name() == "buffer" && tree.Integer() != 0) shift(tree, model["buffers"]);
      if (tree.name() != "inputs" && tree.name() != "outputs" && tree.name() != "intermediates") return;
      for (size_t i = 0; i < tree.size(); ++i) {
        const int64_t index = tree.Integer(i);
        if (index >= 0) tree.SetInteger(index == replaced ? joint : index + std::ssize(own["tensors"].children), i);
      }
    });
    for (const char* list : {"inputs", "outputs", "tensors", "operators"}) own[list].Extend(other[list]);
    for (const char* list : {"operator_codes", "buffers"}) model[list].Extend(next[list]);
  }

 private:
  Schema schema_{std::string(kTfliteSchemaText)};
};

}  // namespace

Format& TfliteFormat() {
  static Tflite format;
  return format;
}

}  // namespace bitlane::fuzz
