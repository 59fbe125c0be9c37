#include "test/fuzz/mutator.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

namespace bitlane::fuzz {
namespace {

using Sizes = std::map<int64_t, int64_t>;  // New by old.

bool IsNamed(const Tree& tree, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, tree.name()) > 0;
}

std::vector<Tree*> Collect(Tree& model, absl::FunctionRef<bool(Tree&)> wanted) {
  std::vector<Tree*> found;
  model.Visit([&](Tree& tree) {
    if (wanted(tree)) found.push_back(&tree);
  });
  return found;
}

std::vector<Tree*> Tensors(Tree& model) {
  return Collect(model, [](Tree& tree) { return tree.Find("shape") != nullptr && tree.Find("type") != nullptr; });
}

// What holds a tensor's element, or more.
reflection::BaseType StorageOf(Tree& tensor) {
  const std::string_view type = tensor["type"].Enumerator();
  if (type == "FLOAT32" || type == "FP32") return reflection::Float;
  if (type.ends_with("64") || type.ends_with("48") || type == "SHAPE") return reflection::Long;
  return type.ends_with("32") ? reflection::Int : type.ends_with("16") ? reflection::Short : reflection::Byte;
}

int64_t OtherInteger(int64_t old, Dice& dice) {
  const auto power = static_cast<int64_t>(uint64_t{1} << dice.Pick({3, 4, 5, 6, 7, 8, 15, 16, 24, 30, 31, 32, 47, 63}));
  const int64_t near = dice.Between(-2, 2), small = dice.Between(0, 9);
  const auto plus = [](int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) + b); };
  return dice.Pick({plus(old, near), plus(old, near), plus(old, old), small, small, near, dice.Between(-128, 127),
                    plus(power, near), plus(power, -1), ~plus(power, -1), static_cast<int64_t>(dice.Bits())});
}

double OtherReal(double old, Dice& dice) {
  using Float = std::numeric_limits<float>;
  const int exponent = static_cast<int>(dice.OneIn(3) ? dice.Between(-149, 127) : dice.Between(-20, 12));
  if (dice.OneIn(6))
    return dice.Pick({0.0F, -1.0F, Float::denorm_min(), Float::max(), Float::infinity(), Float::quiet_NaN()});
  const double factor = static_cast<double>(dice.Between(500, 2000)) / 1000;
  return dice.Pick({old * factor, std::ldexp(old, exponent), std::ldexp(1, exponent), std::ldexp(factor, exponent)});
}

// One element, or all.
void ChangeNumbers(Tree& numbers, Dice& dice) {
  if (numbers.size() == 0) return numbers.Resize(dice.Between(1, 4));
  const bool all = dice.OneIn(3), alike = dice.OneIn(2);
  const size_t first = all ? 0 : dice.Below(numbers.size());
  for (size_t i = first; i < (all ? numbers.size() : first + 1); ++i) {
    if (numbers.enumerators != nullptr && !dice.OneIn(20)) {
      numbers.SetInteger(
          numbers.enumerators->values()->Get(dice.Below(numbers.enumerators->values()->size()))->value());
    } else if (numbers.type == reflection::Bool) {
      numbers.SetInteger(numbers.Integer(i) == 0 ? 1 : 0, i);
    } else if (flatbuffers::IsFloat(numbers.type)) {
      numbers.SetReal(alike && i > first ? numbers.Real(first) : OtherReal(numbers.Real(i), dice), i);
    } else {
      numbers.SetInteger(alike && i > first ? numbers.Integer(first) : OtherInteger(numbers.Integer(i), dice), i);
    }
  }
}

// Calls `edit` on a constant's data as numbers of the tensor's type.
void EditElements(Format& format, Tree& model, Tree& tensor, absl::FunctionRef<void(Tree&)> edit) {
  Tree* data = format.DataOf(model, tensor);
  if (data == nullptr || data->bytes.empty()) return;
  Tree elements = {.kind = Tree::kNumbers, .type = StorageOf(tensor), .bytes = data->bytes};
  edit(elements);
  data->bytes = std::move(elements.bytes);
}

// Gives each constant enough data for its shape.
void FillConstants(Format& format, Tree& model) {
  constexpr double kMostElements = 1 << 15;
  for (Tree* tensor : Tensors(model)) {
    double count = 1;
    for (size_t axis = 0; axis < (*tensor)["shape"].size(); ++axis) count *= (*tensor)["shape"].Real(axis);
    EditElements(format, model, *tensor, [&](Tree& elements) {
      const bool sparse = tensor->Find("sparsity") != nullptr && !(*tensor)["sparsity"].children.empty();
      if (count > 0 && count <= kMostElements && !sparse) elements.Resize(static_cast<size_t>(count));
    });
  }
}

// Changes sizes wherever they occur, so that operands still agree.
void Resize(Format& format, Tree& model, const Sizes& sizes) {
  const auto replace = [&](Tree& numbers) {
    for (size_t i = 0; i < numbers.size(); ++i) {
      if (const auto size = sizes.find(numbers.Integer(i)); size != sizes.end()) numbers.SetInteger(size->second, i);
    }
  };
  model.Visit([&](Tree& tree) {
    if (IsNamed(tree, {"shape", "new_shape"})) replace(tree);
    const bool by_channel = IsNamed(tree, {"zero_point", "multiplier", "shift"}) ||
                            (tree.name() == "scale" && tree.type == reflection::Float);
    const auto size = by_channel && tree.size() > 1 ? sizes.find(static_cast<int64_t>(tree.size())) : sizes.end();
    if (size != sizes.end() && size->second >= 0 && size->second < 4096) tree.Resize(size->second);
  });
  format.OpenShapes(model);
}

void Retype(Tree& model, int64_t from, int64_t to) {
  for (Tree* tensor : Tensors(model)) {
    if ((*tensor)["type"].Integer() == from) (*tensor)["type"].SetInteger(to);
  }
}

void ChangeSize(Format& format, Tree& model, Tree& tensor, Dice& dice) {
  Tree& shape = tensor["shape"];
  if (shape.size() == 0) return shape.Append(1);
  const size_t axis = dice.Below(shape.size());
  const int64_t old = shape.Integer(axis);
  const int64_t size = dice.Pick({dice.Between(0, 9), dice.Between(1, 9), dice.Between(10, 70), 16 * dice.Between(1, 9),
                                  dice.Between(70, 600), 2 * old, OtherInteger(old, dice)});
  if (old != 1 && !dice.OneIn(4)) return Resize(format, model, {{old, size}});
  shape.SetInteger(size, axis);
  format.OpenShapes(model);
}

// Indices, names and the like, which few changes leave valid.
bool IsWiring(const Tree& tree) {
  return tree.kind == Tree::kText || tree.type == reflection::UType ||
         IsNamed(tree, {"version", "_major", "_minor", "inputs", "outputs", "intermediates", "opcode_index", "buffer",
                        "offset", "size", "type", "shape", "data", "op", "builtin_code", "deprecated_builtin_code",
                        "external_buffer"});
}

void ChangeParameter(Format& format, Tree& model, Dice& dice) {
  std::vector<Tree*> parameters;
  for (Tree* table :
       Collect(model, [](Tree& tree) { return IsNamed(tree, {"builtin_options", "attribute", "quantization"}); })) {
    for (Tree& field : table->children) {
      if (field.kind <= Tree::kNumbers && field.size() > 0) parameters.push_back(&field);
    }
  }
  if (!parameters.empty()) ChangeNumbers(*dice.Pick(parameters), dice);
  format.OpenShapes(model);
}

void ChangeAnything(Tree& model, Dice& dice) {
  const bool wiring = dice.OneIn(2);
  const std::vector<Tree*> all =
      Collect(model, [&](Tree& tree) { return tree.kind == Tree::kList || IsWiring(tree) == wiring; });
  Tree& tree = *dice.Pick(all);
  if (tree.kind == Tree::kText) {
    const std::vector<Tree*> texts = Collect(model, [](Tree& other) { return other.kind == Tree::kText; });
    tree.bytes = std::string(dice.Pick(texts)->bytes);
  } else if (tree.kind == Tree::kNumbers && dice.OneIn(3)) {
    tree.Resize(dice.Below(tree.size() + 3));
  } else if (tree.kind <= Tree::kNumbers) {
    ChangeNumbers(tree, dice);
  } else if (tree.kind == Tree::kTable) {
    if (tree.field != nullptr) tree.children.clear();
  } else if (!tree.children.empty()) {
    std::swap(dice.Pick(tree.children), tree.children.back());
    if (dice.OneIn(3)) tree.children.push_back(Tree(tree.children.back()));
    if (dice.OneIn(3)) tree.children.pop_back();
  }
}

}  // namespace

void Mutate(Format& format, Tree& model, Dice& dice) {
  const std::vector<Tree*> tensors = Tensors(model);
  const size_t choice = dice.Below(20);
  if (tensors.empty() || choice < 3) return ChangeAnything(model, dice);
  Tree& tensor = *dice.Pick(tensors);
  const Tree* data = format.DataOf(model, tensor);
  if (choice < 8) {
    ChangeSize(format, model, tensor, dice);
  } else if (choice < 10) {
    format.ChangeRole(model, dice);
  } else if (choice < 11) {
    Tree type = tensor["type"];
    ChangeNumbers(type, dice);
    Retype(model, tensor["type"].Integer(), type.Integer());
  } else if (choice < 17 && data != nullptr && data->size() > 0) {
    EditElements(format, model, tensor, [&](Tree& elements) { ChangeNumbers(elements, dice); });
    format.OpenShapes(model);
  } else {
    ChangeParameter(format, model, dice);
  }
  FillConstants(format, model);
}

void Cross(Format& format, Tree& model, Tree next, Dice& dice) {
  Tree *result = format.LastOutput(model), *input = format.FirstInput(next);
  if (result == nullptr || input == nullptr) return;
  const Tree &from = (*input)["shape"], &to = (*result)["shape"];
  Sizes sizes;
  for (size_t back = 1; back <= std::min(from.size(), to.size()); ++back) {
    if (const int64_t old = from.Integer(from.size() - back); old > 1) sizes.emplace(old, to.Integer(to.size() - back));
  }
  Resize(format, next, sizes);
  Retype(next, (*input)["type"].Integer(), (*result)["type"].Integer());
  FillConstants(format, next);
  format.Chain(model, std::move(next), dice);
}

}  // namespace bitlane::fuzz
