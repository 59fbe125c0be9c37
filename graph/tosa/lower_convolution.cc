// Convolutions and matrix products.
#include <numeric>
#include <utility>
#include <vector>

#include "graph/ops/checks.h"
#include "graph/ops/conv.h"
#include "graph/ops/layout.h"
#include "graph/ops/matmul.h"
#include "graph/ops/transpose_conv.h"
#include "graph/tosa/lowering.h"

namespace bitlane::tosa {
namespace {

ConvParams ParamsWith(Operation& op, const Window& window) {
  CheckAccumulator(op, op.result_element());
  return {.window = window,
          .input_zero_point = op.ZeroPoint("input_zp", op.element(op.input(0))),
          .weight_zero_point = op.ZeroPoint("weight_zp", op.element(op.input(1)))};
}

ValueId Bias(Operation& op, int64_t channels) {
  const bool is_shared = op.release().one_bias && op.shape(op.input(2)) == Shape{1};
  return is_shared ? op.Add(ops::Tile{{channels}}, {op.input(2)}) : op.input(2);
}

// The axes of a window with these sizes, over the input's axes from the second on.
std::vector<WindowAxis> WindowAxes(Operation& op, const Shape& taps) {
  const size_t count = taps.size();
  const Shape input = op.shape(op.input()), dilation = op.Numbers("dilation", count);
  const Shape stride = op.Numbers("stride", count), pad = op.Numbers("pad", 2 * count);
  std::vector<WindowAxis> axes;
  for (size_t i = 0; i < count; ++i) {
    WindowAxis& axis = axes.emplace_back(WindowAxisOf(stride, pad, i));
    axis.dilation = static_cast<int32_t>(dilation[i]);
    const absl::Status valid = ops::CheckWindowAxis(axis);
    op.Expect(valid.ok(), valid.message());
    CheckDivision(op, input[i + 1] + axis.pad_before + axis.pad_after - axis.Extent(taps[i]), axis.stride);
  }
  return axes;
}

// Conv would take fewer filter channels to mean groups, which TOSA does not have.
void CheckChannels(Operation& op, int64_t filter_channels) {
  const int64_t channels = op.shape(op.input()).back();
  op.Expect(filter_channels == channels, "the weights take ", filter_channels, " channels; expected the input's ",
            channels);
}

ValueId Conv2d(Operation& op) {
  const Shape filter = op.shape(op.input(1));
  CheckChannels(op, filter[3]);
  const std::vector<WindowAxis> axes = WindowAxes(op, {filter[1], filter[2]});
  return op.Add(ops::Conv{ParamsWith(op, {axes[0], axes[1]})}, {op.input(0), op.input(1), Bias(op, filter[0])});
}

ValueId DepthwiseConv2d(Operation& op) {
  const Shape filter = op.shape(op.input(1));
  const int64_t channels = filter[2] * filter[3];
  CheckChannels(op, filter[2]);
  const std::vector<WindowAxis> axes = WindowAxes(op, {filter[0], filter[1]});
  const ValueId weights =
      op.Add(ops::Transpose{{2, 0, 1, 3}}, {op.Reshape(op.input(1), {filter[0], filter[1], channels, 1})});
  return op.Add(ops::Conv{ParamsWith(op, {axes[0], axes[1]})}, {op.input(0), weights, Bias(op, channels)});
}

// The planes under each position of the window become the channels of one image.
ValueId Conv3d(Operation& op) {
  const Shape input = op.shape(op.input(0)), filter = op.shape(op.input(1));
  CheckChannels(op, filter[4]);
  const std::vector<WindowAxis> axes = WindowAxes(op, {filter[1], filter[2], filter[3]});
  const ConvParams params = ParamsWith(op, {axes[1], axes[2]});
  if (!op.status().ok()) return op.input();
  const WindowAxis& along = axes[0];
  const int64_t depth = along.OutputSize(input[1], filter[1]), channels = filter[1] * filter[4];

  const ValueId padded = op.Add(ops::Pad{{0, along.pad_before, 0, 0, 0}, {0, along.pad_after, 0, 0, 0}},
                                {op.input(), op.Scalar(op.element(op.input()), params.input_zero_point)});
  const ValueId starts = op.Reshape(op.Ramp(depth, along.stride), {depth, 1});
  const ValueId planes =
      op.Add(ops::Gather{1}, {padded, op.Binary(BinaryKind::kAdd, starts, op.Ramp(filter[1], along.dilation))});
  if (!op.status().ok()) return op.input();
  const ValueId images = op.Reshape(op.Add(ops::Transpose{{0, 1, 3, 4, 2, 5}}, {planes}),
                                    {input[0] * depth, input[2], input[3], channels});
  const ValueId weights =
      op.Reshape(op.Add(ops::Transpose{{0, 2, 3, 1, 4}}, {op.input(1)}), {filter[0], filter[2], filter[3], channels});
  const ValueId sums = op.Add(ops::Conv{params}, {images, weights, Bias(op, filter[0])});
  return op.Reshape(sums, {input[0], depth, op.shape(sums)[1], op.shape(sums)[2], filter[0]});
}

ValueId FullyConnected(Operation& op) {
  const Shape input = op.shape(op.input(0)), filter = op.shape(op.input(1));
  CheckChannels(op, filter[1]);
  const ValueId rows = op.Reshape(op.input(0), {input[0], 1, 1, input[1]});
  const ValueId weights = op.Reshape(op.input(1), {filter[0], 1, 1, filter[1]});
  return op.Reshape(op.Add(ops::Conv{ParamsWith(op, {})}, {rows, weights, Bias(op, filter[0])}), {input[0], filter[0]});
}

ValueId TransposeConv2d(Operation& op) {
  const Shape filter = op.shape(op.input(1)), stride = op.Numbers("stride", 2);
  Shape crop = op.Numbers("out_pad", 4);
  for (size_t i = 0; i < crop.size(); ++i) {
    op.Expect(crop[i] > -filter[1 + i / 2], "out_pad holds ", crop[i], "; expected more than ", -filter[1 + i / 2]);
    crop[i] = -crop[i];
  }
  const Window window = {WindowAxisOf(stride, crop, 0), WindowAxisOf(stride, crop, 1)};
  return op.Add(ops::TransposeConv{ParamsWith(op, window)}, {op.input(0), op.input(1), Bias(op, filter[0])});
}

ValueId Multiply(Operation& op, ValueId a, ValueId b) {
  const int32_t a_zero_point = op.ZeroPoint("a_zp", op.element(a)), b_zero_point = op.ZeroPoint("b_zp", op.element(b));
  return op.Add(ops::MatMul{op.result_element(), a_zero_point, b_zero_point}, {a, b});
}

ValueId MatMul(Operation& op) {
  const Shape a = op.shape(op.input(0)), b = op.shape(op.input(1));
  if (!op.release().matmul_broadcasts && op.Expect(a.size() == 3 && b.size() == 3, "the inputs have ranks ", a.size(),
                                                   " and ", b.size(), "; expected 3")) {
    op.Expect(a[0] == b[0], "the second input has ", b[0], " matrices; expected ", a[0]);
  }
  return Multiply(op, op.input(0), op.input(1));
}

ValueId MatMulTransposed(Operation& op) {
  std::vector<int> axes(op.shape(op.input(1)).size());
  std::iota(axes.begin(), axes.end(), 0);
  if (axes.size() >= 2) std::swap(axes.back(), axes.end()[-2]);
  return Multiply(op, op.input(0), op.Add(ops::Transpose{axes}, {op.input(1)}));
}

constexpr std::string_view kConvForms =
    "int8 int8 int32 -> int32 | int8 int4 int32 -> int32 | int16 int8 int48 -> int48 | "
    "float32 float32 float32 -> float32";
constexpr std::string_view kMatMulForms = "int8 int8 -> int32 | int16 int16 -> int48 | float32 float32 -> float32";

constexpr Lowering kConvolutionLowerings[] = {
    {"CONV2D", kConvForms, "", Conv2d, "input_zp weight_zp", "441"},
    {"CONV3D", kConvForms, "", Conv3d, "input_zp weight_zp", "551"},
    {"DEPTHWISE_CONV2D", kConvForms, "", DepthwiseConv2d, "input_zp weight_zp", "441"},
    {"FULLY_CONNECTED", kConvForms, "", FullyConnected, "", "221"},
    {"TRANSPOSE_CONV2D", kConvForms, "", TransposeConv2d, "input_zp weight_zp", "441"},
    {"MATMUL", kMatMulForms, "", MatMul, "a_zp b_zp"},
    {"MATMUL_T", kMatMulForms, "", MatMulTransposed, "a_zp b_zp"},
};

}  // namespace

std::span<const Lowering> ConvolutionLowerings() { return kConvolutionLowerings; }

}  // namespace bitlane::tosa
