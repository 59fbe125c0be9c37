// Operators that move elements. They take every type, since converters also apply them to INT4 and INT48 constants.
#include <algorithm>
#include <utility>
#include <vector>

#include "graph/ops/elementwise.h"
#include "graph/ops/layout.h"
#include "graph/tosa/lowering.h"

namespace bitlane::tosa {
namespace {

using enum ElementType;

size_t RankOf(Operation& op) { return op.shape(op.input()).size(); }

ValueId Identity(Operation& op) { return op.input(); }

ValueId Concat(Operation& op) {
  std::vector<ValueId> inputs = op.inputs();
  if (RankOf(op) == 0) std::ranges::transform(inputs, inputs.begin(), [&](ValueId x) { return op.Reshape(x, {1}); });
  return op.Add(ops::Concat{op.Number("axis")}, std::move(inputs));
}

ValueId PadConstant(Operation& op) {
  const ElementType element = op.result_element();
  if (op.Has("pad_const")) return op.Elements("pad_const", 1, element);
  if (element != kFloat32) return op.Elements("pad_const_int", 1, element);
  return op.FloatScalar(static_cast<float>(op.Encoded("pad_const_fp", kFloat32)));
}

ValueId Pad(Operation& op) {
  const Shape padding = op.Numbers("padding", 2 * RankOf(op));
  ops::Pad pad;
  for (size_t i = 0; i < padding.size(); ++i) (i % 2 == 0 ? pad.before : pad.after).push_back(padding[i]);
  return op.Add(std::move(pad), {op.input(), PadConstant(op)});
}

ValueId Reshape(Operation& op) {
  Shape shape = op.Numbers("new_shape", std::dynamic_extent);
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    int64_t rest = ElementCount(op.shape(op.input()));
    for (const int64_t size : shape) rest /= std::max<int64_t>(size, 1);
    *open = rest;
  }
  return op.Reshape(op.input(), std::move(shape));
}

ValueId Reverse(Operation& op) {
  const Shape shape = op.shape(op.input());
  const int32_t axis = op.Number("axis");
  ops::Slice slice = {Shape(shape.size(), 0), shape, Shape(shape.size(), 1)};
  if (op.Expect(axis >= 0 && axis < std::ssize(shape), "axis is ", axis, "; expected one of ", shape.size(), " axes")) {
    slice.start[axis] = shape[axis] - 1;
    slice.step[axis] = -1;
  }
  return op.Add(std::move(slice), op.inputs());
}

ValueId Slice(Operation& op) {
  const Shape shape = op.shape(op.input());
  ops::Slice slice = {op.Numbers("start", shape.size()), op.Numbers("size", shape.size()), Shape(shape.size(), 1)};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (slice.size[axis] == -1 && op.IsOpen(axis)) slice.size[axis] = shape[axis] - slice.start[axis];
  }
  return op.Add(std::move(slice), op.inputs());
}

ValueId Tile(Operation& op) { return op.Add(ops::Tile{op.Numbers("multiples", RankOf(op))}, op.inputs()); }

ValueId Transpose(Operation& op) {
  const Shape permutation = op.Numbers("perms", RankOf(op));
  return op.Add(ops::Transpose{{permutation.begin(), permutation.end()}}, op.inputs());
}

ValueId GatherRows(Operation& op, ValueId indices) {
  // Only a checked model may fail on an index that is out of range.
  const auto last = static_cast<double>(op.shape(op.input())[1] - 1);
  return op.Add(ops::Gather{1, 1}, {op.input(), op.checked() ? indices : op.Add(ops::Clamp{0, last}, {indices})});
}

ValueId Gather(Operation& op) { return GatherRows(op, op.input(1)); }

ValueId RowGather(Operation& op) {
  const Shape shape = op.shape(op.input(1));
  const int32_t count = op.Number("row_count", kInt32);
  op.Expect(count >= 1 && count <= op.shape(op.input())[1], "row_count is ", count, "; expected 1 to ",
            op.shape(op.input())[1]);
  const ValueId firsts = op.Reshape(op.input(1), {shape[0], shape[1], 1});
  const ValueId rows = op.Binary(BinaryKind::kAdd, firsts, op.Cast(op.Ramp(count), op.element(firsts)));
  return GatherRows(op, op.Reshape(rows, {shape[0], shape[1] * count}));
}

ValueId Scatter(Operation& op) {
  const int64_t rows = op.shape(op.input(0))[1], updates = op.shape(op.input(1))[1];
  op.Expect(updates <= rows, "has ", updates, " indices in a batch; expected at most the ", rows, " rows");
  return op.Add(ops::Scatter{}, op.inputs());
}

constexpr Lowering kLayoutLowerings[] = {
    {"IDENTITY", "T -> T", "", Identity},
    // Naming a variable's tensor reads or writes it, in these operators as in any other.
    {"VARIABLE_READ", "T -> T", "", Identity},
    {"VARIABLE_WRITE", "T -> T", "", Identity},
    {"CONCAT", "T... -> T", "", Concat, "", "="},
    {"PAD", "T -> T", "", Pad, "padding pad_const"},
    {"RESHAPE", "T -> T", "", Reshape, "new_shape"},
    {"REVERSE", "T -> T", "", Reverse},
    {"SLICE", "T -> T", "", Slice, "start size"},
    {"TILE", "T -> T", "", Tile, "multiples"},
    {"TRANSPOSE", "T -> T", "", Transpose},
    {"GATHER", "T int32 -> T | T int64 -> T", "", Gather, "", "32"},
    {"ROW_GATHER", "T int32 -> T | T int64 -> T", "", RowGather, "row_count", "32"},
    {"SCATTER", "T int32 T -> T | T int64 T -> T", "", Scatter, "", "323"},
};

}  // namespace

std::span<const Lowering> LayoutLowerings() { return kLayoutLowerings; }

}  // namespace bitlane::tosa
