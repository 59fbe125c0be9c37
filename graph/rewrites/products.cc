#include "graph/rewrites/products.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <vector>

#include "graph/ops/elementwise.h"
#include "graph/ops/layout.h"
#include "graph/ops/matmul.h"
#include "graph/ops/strided_matmul.h"
#include "graph/ops/traits.h"
#include "graph/ops/views.h"

namespace bitlane::rewrites {
namespace {

// Converters write about eight nodes between a cache and its product. The bound keeps the search short.
constexpr size_t kLongestProductChain = 16;

// One step back from a value: it is `layout` of `input`, or else `scaling` of it.
struct OperandLink {
  ValueId input;
  std::optional<Op> layout = {};
  Scaling scaling = {};
};

std::optional<OperandLink> FindOperandScaling(const Rewriter& graph, ValueId id) {
  if (graph.type(id).element != ElementType::kFloat32) return std::nullopt;
  Scaling scaling;
  if (const std::optional<Producer<Op>> clamp = graph.ProducerOf(id); clamp && ops::IsFiniteClamp(clamp->op)) {
    scaling.limit = FLT_MAX;
    id = clamp->inputs[0];
  }
  const auto product = graph.Find<ops::Binary>(id);
  if (!product || product->op.kind != BinaryKind::kMultiply) return std::nullopt;
  const size_t side = graph.IsConstant(product->inputs[0]) ? 0 : 1;
  const std::optional<double> factor = graph.Scalar(product->inputs[side]);
  if (!factor || !(std::abs(*factor) <= 1)) return std::nullopt;
  scaling.factor = static_cast<float>(*factor);
  return OperandLink{.input = product->inputs[1 - side], .scaling = scaling};
}

// A product's strides are not negative.
bool HasForwardView(const Op& op) {
  const auto* slice = op.As<ops::Slice>();
  return HasView(op) && (slice == nullptr || std::ranges::all_of(slice->step, [](int64_t step) { return step > 0; }));
}

// The steps that lead back from an operand, of which at most one scales.
std::vector<OperandLink> TraceOperand(const Rewriter& graph, ValueId id) {
  std::vector<OperandLink> links;
  for (bool scaled = false; links.size() < kLongestProductChain; id = links.back().input) {
    const std::optional<Producer<Op>> producer = graph.ProducerOf(id);
    if (producer && HasForwardView(producer->op) && graph.type(producer->inputs[0]).element == graph.type(id).element) {
      links.push_back({producer->inputs[0], producer->op});
    } else if (const std::optional<OperandLink> scaling = FindOperandScaling(graph, id); scaling && !scaled) {
      links.push_back(*scaling);
      scaled = true;
    } else {
      break;
    }
  }
  return links;
}

// An operand's rows or matrices within an earlier value.
struct OperandSource {
  ValueId id;
  StridedView starts;
  int64_t row_stride, column_stride;
  Scaling scaling;
};

// The earliest value in which the operand's `rows` by `columns` matrices have consecutive elements along one side.
// `batch` is the shape to which all but those broadcast. Nothing if only reshapes could be skipped.
std::optional<OperandSource> FindSource(const Rewriter& graph, ValueId operand, const Shape& batch, int64_t rows,
                                        int64_t columns, Shape own_batch) {
  own_batch.insert(own_batch.begin(), batch.size() - own_batch.size(), 1);
  ops::Tile broadcast = {batch};
  std::ranges::transform(batch, own_batch, broadcast.multiples.begin(), std::divides());
  const auto does_work = [](const OperandLink& link) { return !link.layout || !link.layout->is_view(); };
  for (auto links = TraceOperand(graph, operand); std::ranges::any_of(links, does_work); links.pop_back()) {
    std::optional<StridedView> view = EvenlySpaced(graph.type(links.back().input).count());
    Scaling scaling;
    for (auto link = links.rbegin(); link != links.rend() && view; ++link) {
      if (link->layout) {
        view = ViewAfter(*link->layout, *view, graph.type(link->input).shape);
      } else {
        scaling = link->scaling;
      }
    }
    if (!view) continue;
    const std::optional<int64_t> column_stride = TakeInnermost(*view, columns);
    if (!column_stride) continue;
    const std::optional<int64_t> row_stride = TakeInnermost(*view, rows);
    if (!row_stride || std::min(*row_stride, *column_stride) != 1 || (rows == 1 && *column_stride != 1)) continue;
    view = own_batch == batch ? view : ViewAfter(broadcast, *view, own_batch);
    if (view) return OperandSource{links.back().input, *view, *row_stride, *column_stride, scaling};
  }
  return std::nullopt;
}

}  // namespace

std::optional<ValueId> FoldViewsIntoProduct(Rewriter& graph, const Candidate& node) {
  if (node.op.As<ops::MatMul>() == nullptr) return std::nullopt;
  const Shape a = graph.type(node.inputs[0]).shape, b = graph.type(node.inputs[1]).shape;
  std::optional<ops::StridedMatMul> product = ops::AsStridedMatMul(node.op, a, b);
  if (!product) return std::nullopt;
  const Shape rows(node.type.shape.begin(), node.type.shape.end() - 1);
  Shape matrices(b.begin(), b.end() - 1);
  matrices.back() = 1;
  const auto left = FindSource(graph, node.inputs[0], rows, 1, product->depth, Shape(a.begin(), a.end() - 1));
  const auto right = FindSource(graph, node.inputs[1], rows, product->depth, product->columns, matrices);
  if (!left && !right) return std::nullopt;
  if (left) {
    product->a_rows = left->starts;
    product->a_scaling = left->scaling;
  }
  if (right) {
    product->b_matrices = right->starts;
    product->b_depth_stride = right->row_stride;
    product->b_column_stride = right->column_stride;
    product->b_scaling = right->scaling;
  }
  return graph.Add(*product, {left ? left->id : node.inputs[0], right ? right->id : node.inputs[1]});
}

std::optional<ValueId> FoldTransposeIntoProduct(Rewriter& graph, const Candidate& node) {
  const auto* transpose = node.op.As<ops::Transpose>();
  if (transpose == nullptr || !graph.HasOneReader(node.inputs[0])) return std::nullopt;
  const auto reshape = graph.Find<ops::Reshape>(node.inputs[0]);
  const ValueId result = reshape ? reshape->inputs[0] : node.inputs[0];
  const std::optional<Producer<Op>> producer = graph.ProducerOf(result);
  if (!producer || !ops::IsMatMul(producer->op) || !graph.HasOneReader(result) ||
      graph.type(result).element != node.type.element) {
    return std::nullopt;
  }
  std::optional<ops::StridedMatMul> product =
      ops::AsStridedMatMul(producer->op, graph.type(producer->inputs[0]).shape, graph.type(producer->inputs[1]).shape);
  if (!product || product->output_rows != EvenlySpaced(product->output_rows.count(), product->columns)) {
    return std::nullopt;
  }
  ops::Transpose back = *transpose;
  for (int axis = 0; const int from : transpose->permutation) back.permutation[from] = axis++;
  std::optional<StridedView> places = ViewAfter(back, EvenlySpaced(node.type.count()), node.type.shape);
  if (!places || TakeInnermost(*places, product->columns) != 1) return std::nullopt;
  product->output_rows = *places;
  product->shape = node.type.shape;
  return graph.Add(*product, producer->inputs);
}

}  // namespace bitlane::rewrites
