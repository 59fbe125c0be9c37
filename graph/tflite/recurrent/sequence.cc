#include "graph/tflite/recurrent/sequence.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "graph/ops/control.h"
#include "graph/ops/conv.h"

namespace bitlane::tflite {
namespace {

Tensor SwapTimeAndBatch(Emitter& emitter, const Tensor& x) {
  if (x.size(0) == 1 || x.size(1) == 1) return emitter.Reshape(x, {x.size(1), x.size(0), x.size(2)});
  return emitter.Transpose(x, {1, 0, 2});
}

}  // namespace

Tensor ReadState(Operator& op, size_t input, const Shape& shape) {
  const Tensor& state = op.input(input);
  if (!op.subgraph().IsVariable(state.source_index)) {
    op.Check(ModelError("input ", input, " holds its state; expected a variable tensor"));
  } else if (op.Check(CheckType({state.element(), shape})) && state.type.count() != ElementCount(shape)) {
    op.Check(ModelError("its state is ", Describe(state), "; expected the shape [", absl::StrJoin(shape, ", "), "]"));
  }
  return op.Reshape(state, shape);
}

void WriteState(Operator& op, size_t input, const Tensor& value) {
  const Tensor& state = op.input(input);
  const Tensor next = op.Reshape(value, state.shape());
  if (op.status().ok()) op.Check(op.subgraph().Write(state.source_index, next));
}

Tensor IntegerDense(Emitter& emitter, const Tensor& x, int32_t zero_point, const Tensor& weights, const Tensor& bias,
                    Requantization output) {
  const int64_t rows = x.size(0), size = weights.size(0);
  const Tensor product =
      emitter.Add(ops::Conv{{.input_zero_point = zero_point, .requantization = std::move(output)}},
                  {emitter.Reshape(x, {1, 1, rows, x.size(1)}), emitter.Reshape(weights, {size, 1, 1, weights.size(1)}),
                   bias.present() ? bias : emitter.Zeros({ElementType::kInt32, {size}})});
  return emitter.Reshape(product, {rows, size});
}

Tensor TimeMajorRows(Emitter& emitter, const Tensor& sequence, bool time_major) {
  return emitter.Reshape(time_major ? sequence : SwapTimeAndBatch(emitter, sequence),
                         {sequence.size(0) * sequence.size(1), sequence.size(2)});
}

Tensor Recur(Operator& op, const Tensor& rows, bool time_major, std::vector<Tensor>& states, Cell cell) {
  const int64_t batch = states[0].size(0);
  if (batch == 0) op.Check(ModelError("its batch is empty; expected at least one sequence"));
  if (!op.status().ok()) return {};

  InnerGraph graph(op);
  const Tensor step = graph.Input({{.type = {rows.element(), {batch, rows.size(1)}}}});
  std::vector<Tensor> present;
  for (const Tensor& state : states) present.push_back(graph.Input(state));
  const ops::Scan scan = {graph.Finish(cell(graph, step, std::move(present)))};

  std::vector<Tensor> operands = graph.operands();
  operands[0] = op.Reshape(rows, {rows.size(0) / batch, batch, rows.size(1)});
  const std::vector<Tensor> results = op.AddMulti(scan, operands, 1 + states.size());
  states.assign(results.begin() + 1, results.end());
  return time_major ? results[0] : SwapTimeAndBatch(op, results[0]);
}

}  // namespace bitlane::tflite
