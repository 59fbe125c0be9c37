#include "engine/backends/xnnpack/translate.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "base/aligned_buffer.h"
#include "engine/dispatch/backend.h"
#include "graph/ops/conv.h"
#include "graph/ops/layout.h"
#include "graph/ops/normalize.h"
#include "graph/ops/pool.h"
#include "graph/ops/reduce.h"
#include "graph/ops/transpose_conv.h"

// The newer XNNPACK deprecates many of the functions that both have.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace bitlane::xnnpack {
namespace {

using float32::Layer;

constexpr float kInfinity = INFINITY;

class Translator {
 public:
  explicit Translator(const Layer& layer)
      : layer_(layer),
        shape_(layer.operands[0].type.shape),
        min_(layer.clamp ? static_cast<float>(layer.clamp->min) : -kInfinity),
        max_(layer.clamp ? static_cast<float>(layer.clamp->max) : kInfinity),
        graph_(layer.input_count()) {}

  // Translates the layer if its op is one of `Ops`.
  template <typename... Ops>
  absl::StatusOr<Subgraph> Translate() && {
    absl::Status status = Decline("no kernel for ", layer_.op.name());
    ((status = layer_.op.As<Ops>() ? Define(*layer_.op.As<Ops>()) : status), ...);
    BITLANE_RETURN_IF_ERROR(status);
    BITLANE_RETURN_IF_ERROR(graph_.status());
    return std::move(graph_);
  }

 private:
  uint32_t Input(uint32_t i = 0) { return graph_.Input(i, layer_.operands[i].type.shape); }
  uint32_t Weights(size_t i) {
    return graph_.Weights(layer_.operands[i].type.shape, layer_.operands[i].constant.get());
  }
  uint32_t Output() { return graph_.Output(layer_.output); }

  // Defines a node whose result has the output's shape, and returns that result.
  template <typename... Arguments>
  uint32_t Then(Arguments... arguments) {
    const uint32_t result = graph_.Temporary(layer_.output);
    graph_.Define(arguments..., result);
    return result;
  }

  template <typename... Arguments>
  absl::Status Finish(Arguments... arguments) {
    graph_.Define(arguments..., Output());
    return absl::OkStatus();
  }

  absl::Status Define(const ops::Conv& op) {
    const auto& [y, x] = op.window;
    const Shape& filter = layer_.operands[1].type.shape;
    BITLANE_RETURN_IF_ERROR(CheckTable(op.window, filter[1], filter[2]));
    const int64_t groups = shape_[3] / filter[3];
    CountFilter(groups);
    return Finish(xnn_define_convolution_2d, y.pad_before, x.pad_after, y.pad_after, x.pad_before, filter[1], filter[2],
                  y.stride, x.stride, y.dilation, x.dilation, groups, filter[3], filter[0] / groups, min_, max_,
                  Input(), Weights(1), Weights(2));
  }

  absl::Status Define(const ops::TransposeConv& op) {
    const auto& [y, x] = op.window;
    const Shape& filter = layer_.operands[1].type.shape;
    for (const WindowAxis& axis : {y, x}) {
      if (axis.pad_before < 0 || axis.pad_after <= -axis.stride) return Decline("the output reaches past the filter");
    }
    // Its sizes would wrap around.
    if (layer_.output[1] < y.stride || layer_.output[2] < x.stride)
      return Decline("the output is shorter than a stride");
    BITLANE_RETURN_IF_ERROR(CheckTable(op.window, filter[1], filter[2]));
    CountFilter(1);
    return Finish(xnn_define_deconvolution_2d, y.pad_before, std::max(x.pad_after, 0), std::max(y.pad_after, 0),
                  x.pad_before, std::max(-y.pad_after, 0), std::max(-x.pad_after, 0), filter[1], filter[2], y.stride,
                  x.stride, 1, 1, 1, filter[3], filter[0], min_, max_, Input(), Weights(1), Weights(2));
  }

  absl::Status Define(const ops::MaxPool& op) {
    BITLANE_RETURN_IF_ERROR(CheckPool(op));
    const auto& [y, x] = op.window;
    return Finish(xnn_define_max_pooling_2d, y.pad_before, x.pad_after, y.pad_after, x.pad_before, op.height, op.width,
                  y.stride, x.stride, 1, 1, min_, max_, Input());
  }

  absl::Status Define(const ops::AveragePool& op) {
    BITLANE_RETURN_IF_ERROR(CheckPool(op.pool));
    BITLANE_RETURN_IF_ERROR(CheckAveragedChannels(shape_[3]));
    const auto& [y, x] = op.pool.window;
    return Finish(xnn_define_average_pooling_2d, y.pad_before, x.pad_after, y.pad_after, x.pad_before, op.pool.height,
                  op.pool.width, y.stride, x.stride, min_, max_, Input());
  }

  // Each group's outputs are padded to whole vectors, and have a bias.
  void CountFilter(int64_t groups) {
    const TensorType& filter = layer_.operands[1].type;
    const int64_t outputs = filter.shape[0];
    graph_.fixed_bytes += groups * RoundUp(outputs / groups, 16) * (filter.count() / outputs + 1) * sizeof(float);
  }

  absl::Status CheckPool(const PoolWindow& pool) {
    if (pool.height == 1 && pool.width == 1) return Decline("the window has one element");
    if (pool.window.y.stride > pool.height || pool.window.x.stride > pool.width) return Decline("windows leave gaps");
    return CheckTable(pool.window, pool.height, pool.width);
  }

  // XNNPACK keeps a pointer for each tap of each window, even in the padding, and counts taps in 32 bits.
  absl::Status CheckTable(const Window& window, int64_t height, int64_t width) {
    const Shape& output = layer_.output;
    const double taps = static_cast<double>(height) * static_cast<double>(std::max<int64_t>(width, window.x.stride));
    const double pointers = taps * static_cast<double>(output[1] * (output[2] + 8));  // Rows are padded to a tile.
    const double elements = static_cast<double>(ElementCount(shape_) + ElementCount(output));
    if (taps > 0x1p20 || pointers > 0x1p18 + 16 * elements) return Decline("the window is too large for its tensors");
    // A plain matrix product has no table.
    if (taps > 1 || window != Window()) graph_.image_bytes += static_cast<size_t>(pointers) * sizeof(void*);
    return absl::OkStatus();
  }

  // An average keeps a sum for each channel on the stack.
  static absl::Status CheckAveragedChannels(int64_t channels) {
    return channels <= 16384 ? absl::OkStatus() : Decline("too many channels for the stack");
  }

  // XNNPACK has no sum, but an average over the middle axes.
  absl::Status Define(const ops::Reduce& op) {
    if (op.kind != ReduceKind::kSum || op.axes.empty()) return Decline("only sums have a kernel");
    const int64_t outer = ElementCount(std::span(shape_).first(op.axes.front()));
    const int64_t inner = ElementCount(std::span(shape_).subspan(op.axes.back() + 1));
    const int64_t count = ElementCount(shape_) / (outer * inner);
    if (outer * inner != ElementCount(layer_.output)) return Decline("the axes are not neighbours");
    BITLANE_RETURN_IF_ERROR(CheckAveragedChannels(inner));
    const Shape result = {outer, 1, 1, inner};
    const uint32_t mean = graph_.Temporary(result);
    graph_.Define(xnn_define_global_average_pooling_2d, min_, max_, graph_.Input(0, Shape{outer, 1, count, inner}),
                  mean);
    graph_.Define(xnn_define_multiply2, min_, max_, mean, graph_.Scalar(static_cast<float>(count)),
                  graph_.Output(result));
    return absl::OkStatus();
  }

  absl::Status Define(const ops::Softmax& op) {
    if (op.beta == 1) return Finish(xnn_define_softmax, Input());
    if (!(op.beta > 0 && op.beta < 1)) return Decline("beta could make the exponents overflow");
    return Finish(xnn_define_softmax, Then(xnn_define_multiply2, min_, max_, Input(), graph_.Scalar(op.beta)));
  }

  absl::Status Define(const ops::Pad& op) {
    if (shape_.empty()) return Decline("a scalar has no axis to pad");
    const std::vector<size_t> before(op.before.begin(), op.before.end()), after(op.after.begin(), op.after.end());
    const float fill = *layer_.operands[1].constant_ref().As<float>();
    return Finish(xnn_define_static_constant_pad, before.data(), after.data(), fill, Input());
  }

  absl::Status Define(const ops::Clamp& op) {
    const auto min = static_cast<float>(op.min), max = static_cast<float>(op.max);
    return min < max ? Finish(xnn_define_clamp, min, max, Input()) : Decline("the bounds are equal");
  }

  absl::Status Define(const ops::Binary& op) {
    switch (op.kind) {
      case BinaryKind::kAdd:
        return Finish(xnn_define_add2, min_, max_, Input(0), Input(1));
      case BinaryKind::kSubtract:
        return Finish(xnn_define_subtract, min_, max_, Input(0), Input(1));
      case BinaryKind::kMultiply:
        return Finish(xnn_define_multiply2, min_, max_, Input(0), Input(1));
      case BinaryKind::kDivide:
        return Finish(xnn_define_divide, min_, max_, Input(0), Input(1));
      case BinaryKind::kMaximum:
        return Finish(xnn_define_maximum2, Input(0), Input(1));
      case BinaryKind::kMinimum:
        return Finish(xnn_define_minimum2, Input(0), Input(1));
      default:
        return Decline("no kernel for this function");
    }
  }

  absl::Status Define(const ops::Unary& op) {
    switch (op.kind) {
      case UnaryKind::kAbs:
        return Finish(xnn_define_abs, Input());
      case UnaryKind::kNegate:
        return Finish(xnn_define_negate, Input());
      case UnaryKind::kSqrt:
        return Finish(xnn_define_square_root, Input());
      case UnaryKind::kSigmoid:
        return Finish(xnn_define_sigmoid, Input());
      case UnaryKind::kHardSwish:
        return Finish(xnn_define_hardswish, Input());
      case UnaryKind::kTanh:
        return DefineTanh();
      default:
        return Decline("no kernel for this function");
    }
  }

  // tanh(x) is (n - p) / (2 + n + p), with n = expm1(min(2 x, 0)) and p = expm1(min(-2 x, 0)); below 0, ELU is expm1.
  // Unlike 2 sigmoid(2 x) - 1, this keeps its precision near 0.
  absl::Status DefineTanh() {
    const uint32_t x = Input();
    const auto side = [&](float factor) {
      return Then(xnn_define_elu, 1.0F, Then(xnn_define_multiply2, -kInfinity, 0.0F, x, graph_.Scalar(factor)));
    };
    const uint32_t n = side(2), p = side(-2);
    const uint32_t sum = Then(xnn_define_add2, min_, max_, Then(xnn_define_add2, min_, max_, n, p), graph_.Scalar(2));
    return Finish(xnn_define_divide, min_, max_, Then(xnn_define_subtract, min_, max_, n, p), sum);
  }

  const Layer& layer_;
  const Shape& shape_;  // Of the first input.
  float min_, max_;
  Subgraph graph_;
};

}  // namespace

absl::StatusOr<Subgraph> Translate(const Layer& layer) {
  return Translator(layer)
      .Translate<ops::Conv, ops::TransposeConv, ops::MaxPool, ops::AveragePool, ops::Reduce, ops::Softmax, ops::Pad,
                 ops::Clamp, ops::Binary, ops::Unary>();
}

}  // namespace bitlane::xnnpack

#pragma GCC diagnostic pop
