// Reductions and pools.
#include <utility>
#include <vector>

#include "graph/ops/pool.h"
#include "graph/ops/reduce.h"
#include "graph/tosa/lowering.h"

namespace bitlane::tosa {
namespace {

using enum ElementType;

template <ReduceKind kKind>
ValueId Reduce(Operation& op) {
  return WithNanMode(op, kKind == ReduceKind::kMinimum, [&](std::vector<ValueId> inputs) {
    return op.Add(ops::Reduce{kKind, {op.Number("axis")}}, std::move(inputs));
  });
}

template <ReduceKind kKind>
ValueId ArgExtreme(Operation& op) {
  ops::ArgMax position = {op.Number("axis"), kKind == ReduceKind::kMinimum, op.result_element()};
  if (op.Text("nan_mode") != "IGNORE") return op.Add(position, {op.input()});
  position.least = false;
  return op.Add(position, {op.Binary(BinaryKind::kEqual, op.input(), Reduce<kKind>(op))});
}

PoolWindow PoolOf(Operation& op) {
  const Shape kernel = op.Numbers("kernel", 2), stride = op.Numbers("stride", 2), pad = op.Numbers("pad", 4);
  const Shape input = op.shape(op.input());
  for (size_t i = 0; i < 2; ++i) {
    op.Expect(stride[i] >= 1, "stride is ", stride[i], "; expected at least 1");
    CheckDivision(op, input[i + 1] + pad[2 * i] + pad[2 * i + 1] - kernel[i], stride[i]);
  }
  return {static_cast<int32_t>(kernel[0]),
          static_cast<int32_t>(kernel[1]),
          {WindowAxisOf(stride, pad, 0), WindowAxisOf(stride, pad, 1)}};
}

ValueId MaxPool(Operation& op) {
  const ops::MaxPool pool = {PoolOf(op)};
  return WithNanMode(op, false, [&](std::vector<ValueId> inputs) { return op.Add(pool, std::move(inputs)); });
}

ValueId AveragePool(Operation& op) {
  const ElementType element = op.result_element();
  CheckAccumulator(op, element == kFloat32 ? kFloat32 : kInt32);
  return op.Add(ops::AveragePool{{PoolOf(op), Division::kReciprocal, op.ZeroPoint("input_zp", element),
                                  op.ZeroPoint("output_zp", element)}},
                {op.input()});
}

constexpr std::string_view kNumbers = "int8 int16 int32 int64 float32";
constexpr std::string_view kActivations = "int8 int16 float32";

constexpr Lowering kReductionLowerings[] = {
    {"ARGMAX", "T -> int32 | T -> int64", kNumbers, ArgExtreme<ReduceKind::kMaximum>},
    {"ARGMIN", "T -> int32 | T -> int64", kNumbers, ArgExtreme<ReduceKind::kMinimum>},
    {"REDUCE_ALL", "bool -> bool", "", Reduce<ReduceKind::kAll>},
    {"REDUCE_ANY", "bool -> bool", "", Reduce<ReduceKind::kAny>},
    {"REDUCE_MAX", "T -> T", kNumbers, Reduce<ReduceKind::kMaximum>},
    {"REDUCE_MIN", "T -> T", kNumbers, Reduce<ReduceKind::kMinimum>},
    {"REDUCE_PRODUCT", "float32 -> float32", "", Reduce<ReduceKind::kProduct>},
    {"REDUCE_SUM", "T -> T", "int32 int64 float32", Reduce<ReduceKind::kSum>},
    {"AVG_POOL2D", "T -> T", kActivations, AveragePool, "input_zp output_zp", "4"},
    {"AVG_POOL2D_ADAPTIVE", "T -> T", kActivations, AveragePool, "input_zp output_zp kernel stride pad", "4"},
    {"MAX_POOL2D", "T -> T", kActivations, MaxPool, "", "4"},
    {"MAX_POOL2D_ADAPTIVE", "T -> T", kActivations, MaxPool, "kernel stride pad", "4"},
};

}  // namespace

std::span<const Lowering> ReductionLowerings() { return kReductionLowerings; }

}  // namespace bitlane::tosa
