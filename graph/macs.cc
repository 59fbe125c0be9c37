#include "graph/macs.h"

#include <span>

#include "graph/ops/control.h"
#include "graph/ops/conv.h"
#include "graph/ops/lstm.h"
#include "graph/ops/matmul.h"
#include "graph/ops/transpose_conv.h"

namespace bitlane {
namespace {

// How many vectors along the last axis a tensor holds.
int64_t Rows(const Shape& shape) { return ElementCount(std::span(shape).first(shape.size() - 1)); }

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

}  // namespace bitlane
