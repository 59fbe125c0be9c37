// Networks converted from channels-first frameworks transpose around each convolution. Nearly all of that cancels.
#include <algorithm>
#include <numeric>
#include <vector>

#include "graph/ops/layout.h"
#include "graph/ops/quantized.h"
#include "graph/ops/reduce.h"
#include "graph/ops/traits.h"
#include "graph/rewrites/rules.h"

namespace bitlane::rewrites {
namespace {

using Permutation = std::vector<int>;

template <typename T>
std::vector<T> Unpermute(const std::vector<T>& by_axis, const Permutation& permutation) {
  std::vector<T> result(by_axis.size());
  for (size_t axis = 0; axis < by_axis.size(); ++axis) result[permutation[axis]] = by_axis[axis];
  return result;
}

Permutation Inverse(const Permutation& permutation) {
  Permutation axes(permutation.size());
  std::iota(axes.begin(), axes.end(), 0);
  return Unpermute(axes, permutation);
}

bool IsReduction(const Op& op) { return op.IsOneOf<ops::Reduce, ops::QuantizedSum>(); }

bool LetsTransposePass(const Op& op) {
  return ops::IsUniformPointwise(op) || IsReduction(op) || op.IsOneOf<ops::Pad, ops::Slice, ops::Concat>();
}

// Nothing if the reduced axes would change their order, and a float sum its rounding.
template <typename Reduction>
std::optional<Op> UnpermuteAxes(Reduction op, const Permutation& permutation) {
  for (int& axis : op.axes) axis = permutation[axis];
  return std::ranges::is_sorted(op.axes) ? std::optional<Op>(op) : std::nullopt;
}

// What does before a Transpose that which `op` does after it.
std::optional<Op> BeforeTranspose(const Op& op, const Permutation& order) {
  if (const auto* pad = op.As<ops::Pad>()) return ops::Pad{Unpermute(pad->before, order), Unpermute(pad->after, order)};
  if (const auto* slice = op.As<ops::Slice>()) {
    return ops::Slice{Unpermute(slice->start, order), Unpermute(slice->size, order), Unpermute(slice->step, order)};
  }
  if (const auto* concat = op.As<ops::Concat>()) return ops::Concat{order[concat->axis]};
  if (const auto* reduce = op.As<ops::Reduce>()) return UnpermuteAxes(*reduce, order);
  if (const auto* sum = op.As<ops::QuantizedSum>()) return UnpermuteAxes(*sum, order);
  return op;
}

// Whether the axes that are longer than 1 stay in order.
bool KeepsOrder(const Shape& shape, Permutation permutation) {
  std::erase_if(permutation, [&](int axis) { return shape[axis] == 1; });
  return std::ranges::is_sorted(permutation);
}

// The value that `order` turns into `id` broadcast to its rank, if that takes no work at run time.
std::optional<ValueId> Untransposed(Rewriter& graph, ValueId id, const Permutation& order) {
  const auto transpose = graph.Find<ops::Transpose>(id);
  if (transpose && transpose->op.permutation == order) return transpose->inputs[0];
  Shape shape = graph.type(id).shape;
  shape.insert(shape.begin(), order.size() - shape.size(), 1);
  if (KeepsOrder(shape, Inverse(order))) return graph.Reshape(id, Unpermute(shape, order));
  if (graph.IsConstant(id)) return graph.Add(ops::Transpose{Inverse(order)}, {graph.Reshape(id, shape)});
  return std::nullopt;
}

}  // namespace

std::optional<ValueId> MergeTransposes(Rewriter& graph, const Candidate& node) {
  const auto* transpose = node.op.As<ops::Transpose>();
  if (transpose == nullptr) return std::nullopt;
  ops::Transpose merged = *transpose;
  ValueId input = node.inputs[0];
  if (const auto earlier = graph.Find<ops::Transpose>(input)) {
    for (int& axis : merged.permutation) axis = earlier->op.permutation[axis];
    input = earlier->inputs[0];
  }
  if (KeepsOrder(graph.type(input).shape, merged.permutation)) return graph.Reshape(input, node.type.shape);
  return graph.Add(merged, {input});
}

std::optional<ValueId> SinkTranspose(Rewriter& graph, const Candidate& node) {
  // After a reduction there is less to transpose, even if it meets no other.
  if (!(node.feeds_transpose || IsReduction(node.op)) || !LetsTransposePass(node.op)) return std::nullopt;
  const bool has_parameter = node.op.As<ops::Pad>() != nullptr || ops::IsLookup(node.op);
  std::vector<ValueId> inputs = node.inputs;
  const std::span<ValueId> data(inputs.data(), has_parameter ? 1 : inputs.size());

  Permutation order;
  for (const ValueId id : data) {
    const auto transpose = graph.Find<ops::Transpose>(id);
    if (transpose && graph.type(id).rank() == node.type.rank()) order = transpose->op.permutation;
  }
  const std::optional<Op> op = order.empty() ? std::nullopt : BeforeTranspose(node.op, order);
  if (!op) return std::nullopt;
  for (ValueId& id : data) {
    const std::optional<ValueId> before = Untransposed(graph, id, order);
    if (!before) return std::nullopt;
    id = *before;
  }
  return graph.Add(ops::Transpose{order}, {graph.Add(*op, inputs)});
}

std::optional<ValueId> HoistOverPad(Rewriter& graph, const Candidate& node) {
  const auto* transpose = node.op.As<ops::Transpose>();
  const auto pad = graph.Find<ops::Pad>(node.inputs[0]);
  if (transpose == nullptr || !pad || !graph.HasOneReader(node.inputs[0])) return std::nullopt;
  const Permutation back = Inverse(transpose->permutation);
  const ops::Pad after = {Unpermute(pad->op.before, back), Unpermute(pad->op.after, back)};
  return graph.Add(after, {graph.Add(node.op, {pad->inputs[0]}), pad->inputs[1]});
}

std::vector<bool> FindTransposeFeeders(const Graph& graph) {
  std::vector<bool> feeds(graph.values.size());
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    const bool ends = node.op.As<ops::Transpose>() != nullptr || IsReduction(node.op);
    if (!ends && !(LetsTransposePass(node.op) && feeds[node.outputs[0]])) continue;
    for (const ValueId id : node.inputs) feeds[id] = true;
  }
  return feeds;
}

}  // namespace bitlane::rewrites
