#include "graph/work.h"

#include <algorithm>
#include <span>

#include "graph/ops/control.h"
#include "graph/ops/conv.h"
#include "graph/ops/detection.h"
#include "graph/ops/layout.h"
#include "graph/ops/lstm.h"
#include "graph/ops/matmul.h"
#include "graph/ops/pool.h"
#include "graph/ops/transpose_conv.h"

namespace bitlane {
namespace {

// How many vectors along the last axis a tensor holds.
int64_t Rows(const Shape& shape) { return ElementCount(std::span(shape).first(shape.size() - 1)); }

// Loops over an empty tensor's other axes take time too.
double Positions(const Shape& shape) {
  double count = 1;
  for (const int64_t size : shape) count *= static_cast<double>(std::max<int64_t>(size, 1));
  return count;
}

// The turns of a kernel's innermost loop, where those can outnumber its operands' elements.
double InnerTurns(const Graph& graph, const Node& node) {
  const auto input = [&](size_t i) -> const Shape& { return graph.values[node.inputs[i]].type.shape; };
  const auto outputs = [&] { return Positions(graph.values[node.outputs[0]].type.shape); };
  const auto least = [](int64_t a, int64_t b) { return static_cast<double>(std::min(a, b)); };
  if (node.op.IsOneOf<ops::Conv, ops::TransposeConv>()) {
    return outputs() * Positions(Shape(input(1).begin() + 1, input(1).end()));
  }
  if (const PoolWindow* pool = ops::PoolWindowOf(node.op)) {
    return outputs() * least(pool->height, input(0)[1]) * least(pool->width, input(0)[2]);
  }
  if (const auto* detect = node.op.As<ops::Detect>()) {
    const int64_t boxes = input(1)[1];
    if (!detect->by_class) return static_cast<double>(boxes) * least(boxes, detect->max_boxes);
    return Positions(input(1)) * (least(boxes, detect->boxes_per_class) + least(input(1)[2], detect->max_boxes));
  }
  if (const auto* suppress = node.op.As<ops::SuppressBoxes>()) {
    return Positions(input(1)) * static_cast<double>(suppress->max_boxes);
  }
  if (const auto* choice = node.op.As<ops::If>()) {
    return std::max(Operations(*choice->then_graph), Operations(*choice->else_graph));
  }
  if (const auto* loop = node.op.As<ops::While>()) return Operations(*loop->condition) + Operations(*loop->body);
  if (const auto* scan = node.op.As<ops::Scan>()) return static_cast<double>(input(0)[0]) * Operations(*scan->body);
  return static_cast<double>(Macs(graph, node));
}

double Positions(const Graph& graph, std::span<const ValueId> ids) {
  double count = 0;
  for (const ValueId id : ids) count += Positions(graph.values[id].type.shape);
  return count;
}

}  // namespace

int64_t Macs(const Graph& graph, const Node& node) {
  const auto input = [&](size_t i) -> const TensorType& { return graph.values[node.inputs[i]].type; };
  const auto output = [&]() -> const TensorType& { return graph.values[node.outputs[0]].type; };
  if (node.op.As<ops::Conv>()) return Rows(output().shape) * input(1).count();
  if (node.op.As<ops::TransposeConv>()) return Rows(input(0).shape) * input(1).count();
  if (node.op.As<ops::MatMul>()) return output().count() * input(0).shape.back();
  if (node.op.As<ops::IntegerLstm>()) return Rows(input(0).shape) * (input(1).count() + input(2).count());
  int64_t in_steps = 0;
  if (const auto* scan = node.op.As<ops::Scan>()) {
    for (const Node& inner : scan->body->nodes) in_steps += input(0).shape[0] * Macs(*scan->body, inner);
  }
  return in_steps;
}

double Operations(const Graph& graph, const Node& node) {
  if (node.op.is_view()) return 1;
  const double written = Positions(graph, node.outputs);
  if (node.op.IsOneOf<ops::Slice, ops::Gather>()) return 1 + 2 * written;  // They read only what they write.
  return 1 + Positions(graph, node.inputs) + written + InnerTurns(graph, node);
}

double Operations(const Graph& graph) {
  double operations = 1 + Positions(graph, graph.outputs);
  for (const Node& node : graph.nodes) operations += Operations(graph, node);
  return operations;
}

}  // namespace bitlane
