// The Highway backend's products of run-time operands, and its fused attention, against the reference kernels.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <vector>

#include "graph/ops/elementwise.h"
#include "graph/ops/layout.h"
#include "graph/ops/matmul.h"
#include "graph/ops/strided_matmul.h"
#include "graph/ops/update_slice.h"
#include "graph/ops/views.h"
#include "gtest/gtest.h"
#include "test/support/against_reference.h"
#include "test/support/softmax_graphs.h"

namespace bitlane::test {
namespace {

using enum ElementType;

ValueId ProductOperand(RandomGraph& s, ElementType type, const Shape& shape) {
  return type == kFloat32 ? s.FloatInput(shape) : s.Input({type, shape});
}

ops::MatMul ProductArithmetic(RandomGraph& s, ElementType a, ElementType b) {
  if (a == kFloat32) return {kFloat32};
  const bool wide = a == kInt16 && !s.OneIn(5);
  return {wide ? kInt64 : kInt32, a == kInt16 ? 0 : s.ZeroPoint(a), b == kInt16 ? 0 : s.ZeroPoint(b),
          s.Output(a, 1, std::ldexp(1, Traits(a).bits + Traits(b).bits), wide)};
}

// Groups of heads that share a matrix. Each operand has its heads interleaved or not, and the matrices lie either way.
void AddStridedProduct(RandomGraph& s, ElementType a, ElementType b) {
  const int64_t heads = s.Between(1, 3), group = s.Between(1, 3),
                rows = s.OneOf({1, s.Between(1, 4), s.Between(1, 60)});
  const int64_t depth = s.OneOf({s.Between(1, 80), s.Between(1, 80), 530}),
                columns = s.Between(1, depth > 80 ? 20 : 90);
  const auto rows_of = [&](int64_t length) {
    const StridedView interleaved = {0, {{heads * group, length}, {rows, heads * group * length}}};
    return s.OneIn(2) ? Simplified(interleaved) : EvenlySpaced(heads * group * rows, length);
  };
  const ops::MatMul plain = ProductArithmetic(s, a, b);
  const bool transposed = s.OneIn(2), interleaved = s.OneIn(2);
  const int64_t line = transposed ? depth : columns, line_stride = interleaved ? heads * line : line;
  ops::StridedMatMul op = {
      {.depth = depth,
       .columns = columns,
       .a_rows = rows_of(depth),
       .b_matrices = Simplified({0, {{heads, interleaved ? line : depth * columns}, {group * rows, 0}}}),
       .output_rows = rows_of(columns),
       .b_depth_stride = transposed ? 1 : line_stride,
       .b_column_stride = transposed ? line_stride : 1,
       .accumulator = plain.accumulator,
       .a_zero_point = plain.a_zero_point,
       .b_zero_point = plain.b_zero_point,
       .requantization = s.OneIn(3) ? std::nullopt : plain.requantization},
      {heads * group * rows, columns}};
  const ValueId left = ProductOperand(s, a, {heads * group * rows, depth});
  const ValueId right = ProductOperand(s, b, {heads, depth, columns});
  if (a == kFloat32) {
    if (s.OneIn(2)) op.a_scaling = {0.3F, FLT_MAX};
    if (s.OneIn(2)) op.b_scaling = {-0.01F, s.OneOf({FLT_MAX, INFINITY})};
    if (s.OneIn(3)) SpoilLastInput(s);
  }
  s.Add(op, {left, right});
}

TEST(ProductTest, Floats) {
  ExpectEqualsTheReference([](RandomGraph& s) { AddStridedProduct(s, kFloat32, kFloat32); }, "highway", 1e-5);
}

TEST(ProductTest, Integers) {
  ExpectEqualsTheReference([](RandomGraph& s) {
    const ElementType a = s.OneOf({kInt8, kUint8, kInt16, kInt16});
    AddStridedProduct(s, a, a == kInt16 ? s.OneOf({kInt16, kInt16, kInt8}) : s.OneOf({kInt8, kUint8}));
  });
}

// Each row sees a window of keys, which may be empty.
ValueId WindowMask(RandomGraph& s, const Shape& shape) {
  const ValueId id = s.FloatInput(shape);
  auto* values = reinterpret_cast<float*>(s.inputs.back().data());
  const float masked = s.OneOf({-INFINITY, -FLT_MAX, -1e9F, -150.0F, -20.0F});
  const int64_t length = shape.back(), start = s.Between(0, length / 2), width = s.Between(0, length / 3);
  for (int64_t i = 0; i < ElementCount(shape); ++i) {
    const int64_t key = i % length - start;
    if (key < 0 || key >= width + i / length % 8) values[i] = masked;
  }
  return id;
}

void AddAttention(RandomGraph& s, ElementType type) {
  const int64_t heads = s.Between(1, 3), rows = s.OneOf({s.Between(1, 4), s.Between(10, 60)});
  const int64_t keys = s.OneOf({s.Between(1, 20), s.Between(20, 150), s.Between(20, 150), 520}),
                depth = s.Between(1, 20);
  const auto operand = [&](const Shape& shape) {
    const ValueId id = ProductOperand(s, type, shape);
    if (type == kFloat32 && s.OneIn(8)) SpoilLastInput(s);
    return id;
  };
  const auto finite = [&](ValueId id) { return s.OneIn(4) ? id : s.Add(ops::Clamp{-FLT_MAX, FLT_MAX}, {id}); };
  const ValueId q = operand({heads, rows, depth}), k = operand({s.OneOf<int64_t>({1, heads}), depth, keys});
  const ValueId v = operand({s.OneOf<int64_t>({1, heads}), keys, s.Between(1, 20)});
  ValueId scores = s.Add(ProductArithmetic(s, type, type), {q, k});
  scores = s.Add(ops::Reshape{{1, heads, rows, keys}}, {scores});
  if (type == kFloat32 && s.OneIn(2)) {
    const ValueId factor = s.builder().AddConstant({kFloat32, {}}, std::vector{s.OneOf({0.125F, 8.0F})});
    scores = finite(s.Add(ops::Binary{s.OneOf({BinaryKind::kMultiply, BinaryKind::kDivide})}, {scores, factor}));
  }
  if (type == kFloat32 && !s.OneIn(4)) {
    const ValueId mask = WindowMask(s, {s.OneOf<int64_t>({1, heads}), s.OneOf<int64_t>({1, rows}), keys});
    if (s.OneIn(8)) SpoilLastInput(s);
    scores = finite(s.Add(ops::Binary{BinaryKind::kAdd}, {mask, scores}));
  }
  if (type == kFloat32 && s.OneIn(5)) scores = s.Add(ops::Unary{UnaryKind::kTanh}, {scores});
  if (type != kFloat32 && s.OneIn(2)) {
    const ValueId mask = s.Input({type, {s.OneOf<int64_t>({1, rows}), keys}});
    scores = s.Add(ops::Binary{BinaryKind::kMinimum}, {scores, mask});
  }
  const ValueId probabilities = AddSoftmax(s, scores, type);
  s.Add(ProductArithmetic(s, type, type), {probabilities, v});
}

template <ElementType kType>
void ExpectFusedAttention() {
  ExpectEqualsTheReference([](RandomGraph& s) { AddAttention(s, kType); }, "highway", 1e-4);
  for (int seed = 0; seed < 10; ++seed) {
    RandomGraph s(seed);
    AddAttention(s, kType);
    const Graph graph = s.Finish();
    EXPECT_EQ(RunGraph(graph, s.inputs, "highway").backends.size(), 1) << "seed " << seed;
  }
}

// The result of the Clamp is updated in place, and an input of the graph is copied first.
TEST(AttentionTest, UpdateSlice) {
  ExpectEqualsTheReference([](RandomGraph& s) {
    const ElementType type = s.OneOf({kInt8, kInt16, kInt32});
    Shape whole(s.Between(1, 4)), box;
    std::vector<int32_t> starts;
    for (int64_t& size : whole) {
      size = s.OneOf({s.Between(1, 4), s.Between(1, 4), s.Between(17, 24)});
      box.push_back(s.OneOf<int64_t>({1, size, s.Between(1, size)}));
      starts.push_back(s.OneOf({s.Between(-1, size), s.Between(-1, size), INT32_MIN, INT32_MAX}));
    }
    const ValueId input = s.Input({type, whole}), update = s.Input({type, box});
    s.Add(ops::UpdateSlice{}, {s.OneIn(2) ? input : s.Add(ops::Clamp{-100, 100}, {input}), update, s.Table(starts)});
  });
}

TEST(AttentionTest, Float32) { ExpectFusedAttention<kFloat32>(); }
TEST(AttentionTest, Int8) { ExpectFusedAttention<kInt8>(); }
TEST(AttentionTest, Int16) { ExpectFusedAttention<kInt16>(); }

}  // namespace
}  // namespace bitlane::test
