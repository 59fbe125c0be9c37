// Operators that read or change a shape, or make a tensor of a given one.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "graph/tflite/lowering.h"
#include "graph/tflite/staged.h"

namespace bitlane::tflite {
namespace {

using enum BinaryKind;
using enum ElementType;

absl::Status Reshape(Operator& op) {
  const Tensor &x = op.input(0), &sizes = op.input(1);
  const auto* listed = OrDefaults(op.table().builtin_options_as_ReshapeOptions()).new_shape();
  Shape declared = op.output().shape();
  if (op.output().complex) declared.pop_back();
  Shape shape = listed != nullptr ? Elements<int64_t>(listed) : declared;
  if (sizes.present() && sizes.rank() == 1 && IsInteger(sizes.element())) {
    BITLANE_ASSIGN_OR_RETURN(shape, op.Sizes(sizes, declared));
  } else if (shape == Shape{0} && x.type.count() == 1) {
    shape.clear();  // How early converters wrote a scalar's shape.
  }
  if (x.complex) shape.push_back(2);
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    BITLANE_RETURN_IF_ERROR(CheckType({kInt8, shape}));
    *open = x.type.count() / std::max<int64_t>(ElementCount(shape), 1);
  }
  return op.Finish(op.Reshape(x, std::move(shape)));
}

absl::Status Squeeze(Operator& op) {
  const Tensor& x = op.input(0);
  const auto listed = Elements<int64_t>(OrDefaults(op.table().builtin_options_as_SqueezeOptions()).squeeze_dims());
  BITLANE_ASSIGN_OR_RETURN(const std::vector<int> axes,
                           op.KnownAxes(op.Integers(kInt64, listed), x.rank() - (x.complex ? 1 : 0)));
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes.empty() ? x.size(axis) != 1 : std::ranges::count(axes, axis) == 0) shape.push_back(x.size(axis));
  }
  return op.Finish(op.Reshape(x, std::move(shape)));
}

absl::Status ExpandDims(Operator& op) {
  Shape shape = op.input(0).shape();
  BITLANE_ASSIGN_OR_RETURN(const int axis,
                           op.KnownAxis(op.input(1), op.input(0).rank() + (op.input(0).complex ? 0 : 1)));
  shape.insert(shape.begin() + axis, 1);
  return op.Finish(op.Reshape(op.input(0), std::move(shape)));
}

absl::Status ShapeOf(Operator& op) {
  op.Expect(op.output(), {kInt32, kInt64});
  const Tensor& x = op.input(0);
  return op.Finish(op.Integers(op.output().element(), std::span(x.shape()).first(x.rank() - (x.complex ? 1 : 0))));
}

absl::Status Rank(Operator& op) {
  return op.Finish(op.Scalar(kInt32, op.input(0).rank() - (op.input(0).complex ? 1 : 0)));
}

absl::Status ZerosLike(Operator& op) { return op.Finish(op.Zeros(op.input(0).type)); }

// Input kValues, broadcast to the shape that the other input gives.
template <size_t kValues>
absl::Status BroadcastTo(Operator& op) {
  BITLANE_ASSIGN_OR_RETURN(const Shape shape, op.Sizes(op.input(1 - kValues), op.output().shape()));
  return op.Finish(op.Broadcast(op.input(kValues), shape));
}

absl::Status BroadcastArgs(Operator& op) {
  const int64_t rank = std::max(op.input(0).size(0), op.input(1).size(0));
  // Padded with ones, by way of the zeros that Pad gives.
  const auto padded = [&](const Tensor& shape) {
    return op.Binary(kAdd, op.Pad(op.Binary(kSubtract, shape, 1), 0, rank - shape.size(0), 0), 1);
  };
  const Tensor a = padded(op.input(0)), b = padded(op.input(1));
  const Tensor result = op.Select(op.Binary(kEqual, a, 1), b, a);
  op.Require(op.Binary(kOr, op.Binary(kEqual, b, 1), op.Binary(kEqual, b, result)), "the shapes do not broadcast");
  return op.Finish(result);
}

absl::Status Range(Operator& op) {
  std::vector<double> bounds;
  for (const size_t i : {0, 1, 2}) {
    if (!op.Expect(op.Reshape(op.input(i), {}), {kInt32, kInt64, kFloat32})) return op.status();
    BITLANE_ASSIGN_OR_RETURN(const Tensor bound, Known(op, "bounds", op.input(i)));
    const ConstTensorRef value = bound.constant_ref();
    bounds.push_back(bound.is_float() ? *value.As<float>() : static_cast<double>(value.Integer(0)));
  }
  double steps = (bounds[1] - bounds[0]) / bounds[2];
  if (!(steps >= 0 && steps <= INT32_MAX)) {
    return ModelError("goes from ", bounds[0], " to ", bounds[1], " by ", bounds[2],
                      "; expected a step that gets there");
  }
  if (op.input(0).is_float()) steps = static_cast<float>(steps);
  const Tensor counter = op.Cast(op.Iota(static_cast<int64_t>(std::ceil(steps))), op.input(0).element());
  return op.Finish(op.Binary(kAdd, op.Binary(kMultiply, counter, op.input(2)), op.input(0)));
}

constexpr Lowering kShapeLowerings[] = {
    {"BROADCAST_ARGS", 2, BroadcastArgs},
    {"BROADCAST_TO", 2, BroadcastTo<0>},
    {"EXPAND_DIMS", 2, ExpandDims},
    {"FILL", 2, BroadcastTo<1>},
    {"RANGE", 3, Range},
    {"RANK", 1, Rank},
    {"RESHAPE", 1, Reshape},
    {"SHAPE", 1, ShapeOf},
    {"SQUEEZE", 1, Squeeze},
    {"ZEROS_LIKE", 1, ZerosLike},
};

}  // namespace

Lowerings ShapeLowerings() { return kShapeLowerings; }

}  // namespace bitlane::tflite
