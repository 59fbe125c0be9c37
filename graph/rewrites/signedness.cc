#include "graph/rewrites/signedness.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "graph/builder.h"
#include "graph/ops/conv.h"
#include "graph/ops/layout.h"
#include "graph/ops/pool.h"
#include "graph/ops/quantized.h"

namespace bitlane::rewrites {
namespace {

// A constant that changes its type is copied, which is worth it only for a table or a broadcast operand.
constexpr size_t kMostMovedConstantBytes = 4096;

// Which operands of a node may change between int8 and uint8: its output, and its first inputs.
struct Freedom {
  size_t alone = 0;        // So many inputs may change by themselves,
  size_t with_output = 0;  // and so many after those only if the output does.
};

std::optional<Freedom> FreedomOf(const Node& node) {
  const Op& op = node.op;
  const auto* reshape = op.As<ops::Reshape>();
  if (op.IsOneOf<ops::Conv, ops::Rescale, ops::QuantizedSum>()) return Freedom{.alone = 1};
  // A table starts at its index's least value, whichever that is.
  if (op.As<ops::Lookup>()) return Freedom{.alone = 1, .with_output = 1};
  if (op.As<ops::Gather>()) return Freedom{.with_output = 1};
  if ((reshape != nullptr && !reshape->element) ||
      op.IsOneOf<ops::QuantizedAdd, ops::QuantizedMul, ops::MaxPool, ops::Concat, ops::Pad, ops::Slice, ops::Tile,
                 ops::Transpose>()) {
    return Freedom{.with_output = node.inputs.size()};
  }
  return std::nullopt;
}

// Sets of values that must keep or change their type together.
class ValueSets {
 public:
  explicit ValueSets(size_t values) : parents_(values) { std::iota(parents_.begin(), parents_.end(), 0); }

  ValueId Root(ValueId id) {
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }
  void Join(ValueId a, ValueId b) { parents_[Root(a)] = Root(b); }

 private:
  std::vector<ValueId> parents_;
};

// By value: whether it changes from the type `from`.
std::vector<bool> FindMoved(ElementType from, const Graph& graph) {
  ValueSets sets(graph.values.size() + 1);
  const auto fixed = static_cast<ValueId>(graph.values.size());
  for (ValueId id = 0; id < fixed; ++id) {
    const Value& value = graph.values[id];
    if (value.type.element != from || (value.constant && value.type.bytes() > kMostMovedConstantBytes))
      sets.Join(id, fixed);
  }
  for (const auto* ids : {&graph.inputs, &graph.outputs}) {
    for (const ValueId id : *ids) sets.Join(id, fixed);
  }
  for (const Node& node : graph.nodes) {
    const std::optional<Freedom> freedom = FreedomOf(node);
    const auto [alone, with_output] = freedom.value_or(Freedom());
    for (size_t i = alone; i < node.inputs.size(); ++i)
      sets.Join(node.inputs[i], i < alone + with_output ? node.outputs[0] : fixed);
    for (size_t i = freedom ? 1 : 0; i < node.outputs.size(); ++i) sets.Join(node.outputs[i], fixed);
  }

  std::vector<bool> gains(graph.values.size() + 1), moved(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (node.op.As<ops::Conv>()) gains[sets.Root(node.inputs[0])] = true;
  }
  gains[sets.Root(fixed)] = false;
  for (ValueId id = 0; id < fixed; ++id) moved[id] = gains[sets.Root(id)];
  return moved;
}

// The op for a first input and an output whose elements are so much higher.
Op Moved(const Op& op, ElementType type, int32_t input_shift, int32_t output_shift) {
  const auto move_output = [&](Requantization& output) {
    if (output_shift != 0) output.type = type;
    for (int32_t* value : {&output.zero_point, &output.min, &output.max}) *value += output_shift;
  };
  const auto with = [&]<typename T>(const T* old, auto change) {
    T copy = *old;
    change(copy);
    return Op(std::move(copy));
  };
  const auto move_both = [&](auto& copy) {
    copy.input_zero_point += input_shift;
    move_output(copy.output);
  };
  if (const auto* conv = op.As<ops::Conv>()) {
    return with(conv, [&](ops::Conv& copy) {
      copy.input_zero_point += input_shift;
      if (copy.requantization) move_output(*copy.requantization);
    });
  }
  if (const auto* add = op.As<ops::QuantizedAdd>()) {
    return with(add, [&](ops::QuantizedAdd& copy) {
      for (AddTerm& term : copy.terms) term.zero_point += input_shift;
      move_output(copy.output);
    });
  }
  if (const auto* multiply = op.As<ops::QuantizedMul>()) {
    return with(multiply, [&](ops::QuantizedMul& copy) {
      for (int32_t& zero_point : copy.zero_points) zero_point += input_shift;
      move_output(copy.output);
    });
  }
  if (const auto* rescale = op.As<ops::Rescale>()) return with(rescale, move_both);
  if (const auto* sum = op.As<ops::QuantizedSum>()) return with(sum, move_both);
  return op;
}

SharedBytes WithTopBitsFlipped(const Value& value) {
  const auto bytes = AllocateBytes(value.type.bytes());
  std::transform(value.constant.get(), value.constant.get() + value.type.bytes(), bytes.get(),
                 [](std::byte element) { return element ^ std::byte{128}; });
  return bytes;
}

}  // namespace

void PreferForActivations(ElementType type, Graph& graph) {
  const bool to_unsigned = type == ElementType::kUint8;
  const std::vector<bool> moved = FindMoved(to_unsigned ? ElementType::kInt8 : ElementType::kUint8, graph);
  const auto shift_of = [&](ValueId id) { return !moved[id] ? 0 : to_unsigned ? 128 : -128; };
  for (Node& node : graph.nodes) {
    if (node.inputs.empty() || node.outputs.empty() || (!moved[node.inputs[0]] && !moved[node.outputs[0]])) continue;
    node.op = Moved(node.op, type, shift_of(node.inputs[0]), shift_of(node.outputs[0]));
  }
  for (size_t id = 0; id < moved.size(); ++id) {
    Value& value = graph.values[id];
    if (!moved[id]) continue;
    if (value.constant) value.constant = WithTopBitsFlipped(value);
    value.type.element = type;
  }
}

}  // namespace bitlane::rewrites
