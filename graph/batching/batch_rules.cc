// How each op runs for several requests at once. An op that is not listed keeps its graph from being batched.

#include <algorithm>
#include <memory>
#include <typeindex>
#include <utility>

#include "graph/batching/batcher.h"
#include "graph/ops/control.h"
#include "graph/ops/conv.h"
#include "graph/ops/dynamic.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/float_math.h"
#include "graph/ops/integer_resize.h"
#include "graph/ops/interpolated_lookup.h"
#include "graph/ops/layout.h"
#include "graph/ops/lstm.h"
#include "graph/ops/matmul.h"
#include "graph/ops/normalize.h"
#include "graph/ops/pool.h"
#include "graph/ops/quantized.h"
#include "graph/ops/reduce.h"
#include "graph/ops/resize.h"
#include "graph/ops/spectrum.h"
#include "graph/ops/strided_matmul.h"
#include "graph/ops/transpose_conv.h"
#include "graph/ops/update_slice.h"
#include "graph/ops/views.h"

namespace bitlane::rewrites {
namespace {

using Values = Batcher::Values;

// The op treats the rows of its first input alike, given the same other inputs.
Values ByRow(Batcher& graph, const Node& node) {
  Values inputs = {graph.Folded(node.inputs[0])};
  for (const ValueId id : std::span(node.inputs).subspan(1)) inputs.push_back(graph.Shared(id));
  return graph.Add(node.op, std::move(inputs), node.outputs.size());
}

// The same for the two results of a DynamicQuantize.
Values ByQuantizedRow(Batcher& graph, const Node& node) {
  Values inputs = {graph.Folded(node.inputs[0]), graph.Folded(node.inputs[1])};
  for (const ValueId id : std::span(node.inputs).subspan(2)) inputs.push_back(graph.Shared(id));
  return graph.Add(node.op, std::move(inputs));
}

// The op's operands broadcast along an axis that is put before all others.
Values ByNewAxis(Batcher& graph, const Node& node) {
  Values inputs;
  for (const ValueId id : node.inputs) {
    inputs.push_back(graph.IsShared(id) ? graph.Shared(id) : graph.Expanded(id, graph.rank(node.outputs[0])));
  }
  return graph.Add(node.op, std::move(inputs));
}

// Each view gains an outermost loop over the requests, which stays in place for a shared operand.
Values StridedMatMul(Batcher& graph, const Node& node) {
  ops::StridedMatMul product = *node.op.As<ops::StridedMatMul>();
  const auto repeat = [&](StridedView& view, int64_t stride) {
    view.axes.insert(view.axes.begin(), {graph.count(), stride});
    view = Simplified(view);
  };
  Values inputs;
  for (StridedView* view : {&product.a_rows, &product.b_matrices}) {
    const ValueId id = node.inputs[inputs.size()];
    repeat(*view, graph.IsShared(id) ? 0 : ElementCount(graph.shape(id)));
    inputs.push_back(graph.IsShared(id) ? graph.Shared(id) : graph.Batched(id));
  }
  repeat(product.output_rows, ElementCount(product.shape));
  product.shape = graph.FoldedShape(product.shape);
  return graph.Add(std::move(product), std::move(inputs));
}

Values ByElement(Batcher& graph, const Node& node) {
  const Shape& output = graph.shape(node.outputs[0]);
  const auto folds = [&](ValueId id) {
    const Shape& input = graph.shape(id);
    return input.size() < output.size() ? graph.IsShared(id) : input[0] == (graph.IsShared(id) ? 1 : output[0]);
  };
  if (output.size() < 2 || !std::ranges::all_of(node.inputs, folds)) return ByNewAxis(graph, node);
  Values inputs;
  for (const ValueId id : node.inputs) inputs.push_back(graph.IsShared(id) ? graph.Shared(id) : graph.Folded(id));
  return graph.Add(node.op, std::move(inputs));
}

// These make room in an op's parameters for a new leading axis, which it leaves alone.
void Prepend(Shape& shape, int64_t size) { shape.insert(shape.begin(), size); }
void Shift(std::vector<int>& axes) {
  for (int& axis : axes) ++axis;
}
void Lift(ops::Reduce& op, int64_t) { Shift(op.axes); }
void Lift(ops::QuantizedSum& op, int64_t) { Shift(op.axes); }
void Lift(ops::ArgMax& op, int64_t) { ++op.axis; }
void Lift(ops::Concat& op, int64_t) { ++op.axis; }
void Lift(ops::Tile& op, int64_t) { Prepend(op.multiples, 1); }
void Lift(ops::UpdateSlice&, int64_t) {}
void Lift(ops::Transpose& op, int64_t) {
  Shift(op.permutation);
  op.permutation.insert(op.permutation.begin(), 0);
}
void Lift(ops::Slice& op, int64_t count) {
  Prepend(op.start, 0);
  Prepend(op.size, count);
  Prepend(op.step, 1);
}

template <typename T>
Values Lifted(Batcher& graph, const Node& node) {
  T op = *node.op.As<T>();
  Lift(op, graph.count());
  Values inputs;
  for (const ValueId id : node.inputs) inputs.push_back(graph.Expanded(id));
  return graph.Add(std::move(op), std::move(inputs));
}

Values Reshape(Batcher& graph, const Node& node) {
  ops::Reshape op = *node.op.As<ops::Reshape>();
  op.shape = graph.FoldedShape(op.shape);
  return graph.Add(std::move(op), {graph.Batched(node.inputs[0])});
}

Values Pad(Batcher& graph, const Node& node) {
  ops::Pad op = *node.op.As<ops::Pad>();
  Prepend(op.before, 0);
  Prepend(op.after, 0);
  return graph.Add(std::move(op), {graph.Expanded(node.inputs[0]), graph.Shared(node.inputs[1])});
}

Values Gather(Batcher& graph, const Node& node) {
  const auto [axis, batch_axes] = *node.op.As<ops::Gather>();
  const ValueId input = node.inputs[0], indices = node.inputs[1];
  if (graph.IsShared(input) && axis == 0) return graph.Add(node.op, {graph.Shared(input), graph.Expanded(indices)});
  if (graph.IsShared(indices) && batch_axes == 0) {
    return graph.Add(ops::Gather{axis + 1}, {graph.Expanded(input), graph.Shared(indices)});
  }
  return graph.Add(ops::Gather{axis + 1, batch_axes + 1}, {graph.Expanded(input), graph.Expanded(indices)});
}

Values IntegerLstm(Batcher& graph, const Node& node) {
  using enum ops::IntegerLstm::Operand;
  const bool time_major = node.op.As<ops::IntegerLstm>()->time_major;
  const Shape& shape = graph.shape(node.inputs[kInput]);
  Values inputs;
  for (size_t i = 0; const ValueId id : node.inputs) {
    if (i == kInput && time_major) {
      const ValueId by_step = graph.SwapLeadingAxes(graph.Expanded(id));
      inputs.push_back(graph.View(by_step, {shape[0], graph.count() * shape[1], shape[2]}));
    } else {
      inputs.push_back(i == kInput || i == kHidden || i == kCell ? graph.Folded(id) : graph.Shared(id));
    }
    ++i;
  }
  Values outputs = graph.Add(node.op, std::move(inputs), node.outputs.size());
  if (time_major) {
    const int64_t units = graph.shape(node.outputs[0])[2];
    outputs[0] = graph.SwapLeadingAxes(graph.View(outputs[0], {shape[0], graph.count(), shape[1] * units}));
  }
  return outputs;
}

Values Scan(Batcher& graph, const Node& node) {
  ops::Scan op = *node.op.As<ops::Scan>();
  Values inputs;
  std::vector<bool> shared;
  for (const ValueId id : node.inputs) {
    const bool is_sequence = inputs.size() < op.sequences,
               is_state = !is_sequence && inputs.size() < op.sequences + op.states();
    shared.push_back(!is_state && graph.IsShared(id));
    const ValueId input = shared.back() ? graph.Shared(id) : graph.Expanded(id);
    inputs.push_back(is_sequence && !shared.back() ? graph.SwapLeadingAxes(input) : input);
  }
  absl::StatusOr<Graph> batched = Batcher(*op.body, graph.count(), graph.context()).Run({}, shared);
  if (!batched.ok()) return graph.Refuse(node);
  op.body = std::make_shared<const Graph>(*std::move(batched));
  Values outputs = graph.Add(op, std::move(inputs), node.outputs.size());
  for (size_t i = 0; i < op.stacked; ++i) outputs[i] = graph.SwapLeadingAxes(outputs[i]);
  return outputs;
}

template <typename... T>
bool HoldsAnyOf(const Op& op) {
  return op.IsOneOf<T...>();
}

constexpr struct {
  bool (*takes)(const Op&);
  Values (*batch)(Batcher&, const Node&);
} kRules[] = {
    {HoldsAnyOf<ops::Conv, ops::TransposeConv, ops::MaxPool, ops::AveragePool, ops::Bilinear, ops::IntegerBilinear>,
     ByRow},
    {HoldsAnyOf<ops::Unary, ops::Clamp, ops::Cast, ops::Require, ops::Lookup, ops::InterpolatedLookup, ops::TopK>,
     ByRow},
    {HoldsAnyOf<ops::Rescale, ops::Quantize, ops::Dequantize, ops::DynamicQuantize, ops::LayerNormalize16>, ByRow},
    {HoldsAnyOf<ops::Softmax, ops::Softmax8, ops::Softmax16, ops::LogSoftmax8, ops::L2Normalize8, ops::RealFourier,
                ops::ComplexAbs>,
     ByRow},
    {HoldsAnyOf<ops::Binary, ops::Select, ops::QuantizedAdd, ops::QuantizedMul, ops::QuantizedDiv>, ByElement},
    {HoldsAnyOf<ops::DynamicDense, ops::DynamicConv>, ByQuantizedRow},
    {HoldsAnyOf<ops::WeightOnlyDense, ops::GatherWeights>, ByRow},
    {HoldsAnyOf<ops::RoundToHalf, ops::WidenHalf, ops::NarrowToHalf, ops::WidenToDouble, ops::NarrowDouble>, ByRow},
    {HoldsAnyOf<ops::MatMul>, ByNewAxis},
    {HoldsAnyOf<ops::StridedMatMul>, StridedMatMul},
    {HoldsAnyOf<ops::Reduce>, Lifted<ops::Reduce>},
    {HoldsAnyOf<ops::QuantizedSum>, Lifted<ops::QuantizedSum>},
    {HoldsAnyOf<ops::ArgMax>, Lifted<ops::ArgMax>},
    {HoldsAnyOf<ops::Concat>, Lifted<ops::Concat>},
    {HoldsAnyOf<ops::Tile>, Lifted<ops::Tile>},
    {HoldsAnyOf<ops::Transpose>, Lifted<ops::Transpose>},
    {HoldsAnyOf<ops::Slice>, Lifted<ops::Slice>},
    {HoldsAnyOf<ops::UpdateSlice>, Lifted<ops::UpdateSlice>},
    {HoldsAnyOf<ops::Reshape>, Reshape},
    {HoldsAnyOf<ops::Pad>, Pad},
    {HoldsAnyOf<ops::Gather>, Gather},
    {HoldsAnyOf<ops::IntegerLstm>, IntegerLstm},
    {HoldsAnyOf<ops::Scan>, Scan},
};

}  // namespace

Values BatchNode(Batcher& graph, const Node& node) {
  const auto* rule = std::ranges::find_if(kRules, [&](const auto& entry) { return entry.takes(node.op); });
  return rule == std::end(kRules) ? graph.Refuse(node) : rule->batch(graph, node);
}

}  // namespace bitlane::rewrites
