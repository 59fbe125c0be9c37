// Arithmetic on shapes, which are int64 constants here, so that all of it is folded at load.
#include "graph/ops/elementwise.h"
#include "graph/ops/layout.h"
#include "graph/tosa/lowering.h"

namespace bitlane::tosa {
namespace {

using enum BinaryKind;
using enum ElementType;

void CheckLengths(Operation& op) {
  const int64_t first = op.shape(op.input(0))[0], second = op.shape(op.input(1))[0];
  op.Expect(first == second, "the shapes have ", first, " and ", second, " sizes; expected the same number");
}

template <BinaryKind kKind>
ValueId Combine(Operation& op) {
  CheckLengths(op);
  if (kKind == kFloorDivide || kKind == kFloorModulo) {
    op.RequireWithin(op.input(0), 0, INT32_MAX, "a dividend");
    op.RequireWithin(op.input(1), 1, INT32_MAX, "a divisor");
  }
  return op.Add(ops::Binary{kKind}, op.inputs());
}

ValueId DivideCeil(Operation& op) {
  const ValueId inexact = op.BinaryWith(kNotEqual, Combine<kFloorModulo>(op), 0);
  return op.Binary(kAdd, Combine<kFloorDivide>(op), op.Cast(inexact, kInt64));
}

ValueId Exp2(Operation& op) {
  op.RequireWithin(op.input(), 0, 62, "an exponent");
  return op.Binary(kShiftLeft, op.Scalar(kInt64, 1), op.input());
}

template <bool kRoundUp>
ValueId Log2(Operation& op) {
  op.RequireWithin(op.input(), 1, INT32_MAX, "a size");
  const ValueId size = kRoundUp ? op.BinaryWith(kSubtract, op.input(), 1) : op.input();
  return op.Binary(kSubtract, op.Scalar(kInt64, kRoundUp ? 64 : 63),
                   op.Add(ops::Unary{UnaryKind::kCountLeadingZeros}, {size}));
}

ValueId Dim(Operation& op) {
  const Shape shape = op.shape(op.input());
  const int32_t axis = op.Number("axis");
  if (!op.Expect(axis >= 0 && axis < std::ssize(shape), "axis is ", axis, "; expected one of ", shape.size()))
    return op.input();
  return op.Constant({kInt64, op.release().parameters_are_operands ? Shape{1} : Shape{}}, {shape[axis]});
}

ValueId ConcatShape(Operation& op) { return op.Add(ops::Concat{0}, op.inputs()); }

ValueId SliceShape(Operation& op) {
  const ops::Slice slice = {op.Numbers("start", 1, kInt32), op.Numbers("size", 1, kInt32), {1}};
  op.Expect(slice.size[0] > 0, "size is ", slice.size[0], "; expected at least 1");
  return op.Add(slice, op.inputs());
}

ValueId AssertEqual(Operation& op) {
  const Shape first = op.Numbers("input1", std::dynamic_extent), second = op.Numbers("input2", first.size());
  for (size_t i = 0; i < first.size(); ++i) {
    const bool broadcasts = op.Flag("allow_broadcast") && (first[i] == 1 || second[i] == 1);
    op.Expect(first[i] == second[i] || broadcasts, "sizes ", first[i], " and ", second[i],
              " meet; expected equal ones");
  }
  return {};
}

constexpr std::string_view kPair = "int64 int64 -> int64";

constexpr Lowering kShapeLowerings[] = {
    {"ADD_SHAPE", kPair, "", Combine<kAdd>, "", "11"},
    {"SUB_SHAPE", kPair, "", Combine<kSubtract>, "", "11"},
    {"MUL_SHAPE", kPair, "", Combine<kMultiply>, "", "11"},
    {"MAX_SHAPE", kPair, "", Combine<kMaximum>, "", "11"},
    {"MIN_SHAPE", kPair, "", Combine<kMinimum>, "", "11"},
    {"MOD_SHAPE", kPair, "", Combine<kFloorModulo>, "", "11"},
    {"DIV_FLOOR_SHAPE", kPair, "", Combine<kFloorDivide>, "", "11"},
    {"DIV_CEIL_SHAPE", kPair, "", DivideCeil, "", "11"},
    {"EXP2_SHAPE", "int64 -> int64", "", Exp2},
    {"LOG2_CEIL_SHAPE", "int64 -> int64", "", Log2<true>},
    {"LOG2_FLOOR_SHAPE", "int64 -> int64", "", Log2<false>},
    {"DIM", "T -> int64", "", Dim},
    {"CONCAT_SHAPE", "T... -> T", "int64", ConcatShape},
    {"SLICE_SHAPE", "int64 -> int64", "", SliceShape, "start size"},
    {"ASSERT_EQUAL_SHAPE", "->", "", AssertEqual, "input1 input2"},
};

}  // namespace

std::span<const Lowering> ShapeLowerings() { return kShapeLowerings; }

}  // namespace bitlane::tosa
