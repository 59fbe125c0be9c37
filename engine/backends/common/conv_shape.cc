#include "engine/backends/common/conv_shape.h"

#include <utility>

#include "graph/ops/conv.h"

namespace bitlane::highway {
namespace {

// The same sums over the same bytes, in a shape that kernels do better with.
ConvShape Simplified(ConvShape shape) {
  const auto covers_input = [](const WindowAxis& axis, int64_t taps, int64_t size) {
    return taps == size && axis.Extent(taps) == size && axis.pad_before == 0 && axis.pad_after == 0;
  };
  const bool covers_width = covers_input(shape.window.x, shape.filter_width, shape.input_width);
  if (covers_width && covers_input(shape.window.y, shape.filter_height, shape.input_height) && shape.groups() == 1) {
    // Each image is one row of a fully connected layer.
    shape.input_channels = shape.group_channels = shape.depth();
    shape.input_height = shape.input_width = shape.filter_height = shape.filter_width = 1;
    shape.window = {};
  } else if (covers_width && shape.input_width == 1) {
    // A sequence that runs down an image one pixel wide also runs along one line, where its taps are adjacent.
    std::swap(shape.input_height, shape.input_width);
    std::swap(shape.output_height, shape.output_width);
    std::swap(shape.filter_height, shape.filter_width);
    shape.window = {.y = {}, .x = shape.window.y};
  }
  return shape;
}

}  // namespace

ConvShape ConvShapeAt(const Site& site, const TensorType& filter, const Window& window, ElementType accumulator) {
  const TensorType &input = site.input(0).type, &output = site.output().type;
  return {.input_type = input.element,
          .filter_type = filter.element,
          .accumulator = accumulator,
          .images = input.shape[0],
          .input_height = input.shape[1],
          .input_width = input.shape[2],
          .input_channels = input.shape[3],
          .output_height = output.shape[1],
          .output_width = output.shape[2],
          .output_channels = output.shape[3],
          .filter_height = filter.shape[1],
          .filter_width = filter.shape[2],
          .group_channels = filter.shape[3],
          .window = window};
}

absl::StatusOr<ConvShape> ShapeOfConv(const Site& site) {
  const TensorType& filter = site.input(1).type;
  if (Traits(filter.element).bytes > 1) return Decline("the weights are ", Traits(filter.element).name);
  if (!site.input(2).constant) return Decline("the bias is not constant");
  if (filter.count() / filter.shape[0] > kMostDepth) return Decline("the filter is too large");
  return Simplified(ConvShapeAt(site, filter, site.node().op.As<ops::Conv>()->window, site.input(2).type.element));
}

}  // namespace bitlane::highway
