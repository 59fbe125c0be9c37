#include "kernels/highway/dynamic/dynamic_depthwise.h"

#include <algorithm>
#include <cassert>

#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane::highway {
namespace {

constexpr int64_t kMostExactTaps = 512;

// A band should stay well within L2, beside the output.
constexpr size_t kBandBytes = size_t{96} << 10;

// The input positions that `outputs` windows cover, with padding.
int64_t Covered(const WindowAxis& axis, int64_t outputs, int64_t taps) {
  return (outputs - 1) * axis.stride + axis.Extent(taps);
}

}  // namespace

bool DynamicDepthwise::Supports(const ConvShape& shape) {
  if (shape.group_channels != 1 || shape.groups() == 1 || shape.taps() > kMostExactTaps) return false;
  // Huge padding or dilation would make a band far larger than the image.
  const auto is_modest = [](int64_t covered, int64_t size) { return covered <= 3 * size + 32; };
  return is_modest(Covered(shape.window.y, shape.output_height, shape.filter_height), shape.input_height) &&
         is_modest(Covered(shape.window.x, shape.output_width, shape.filter_width), shape.input_width);
}

DynamicDepthwise::DynamicDepthwise(int64_t target, const ConvShape& shape, FloatBounds bounds)
    : target_(target),
      shape_(shape),
      bounds_(bounds),
      kernels_(FloatTapKernelsFor(target)),
      pixel_floats_(RoundUp<size_t>(shape.output_channels, ProfileOf(target).lanes)),
      line_floats_(Covered(shape.window.x, shape.output_width, shape.filter_width) * pixel_floats_),
      terms_(shape.taps() * pixel_floats_ * sizeof(float), shape.output_channels) {
  assert(Supports(shape));
  // Neighbouring bands widen the lines between them twice, so a band is at least as high as the filter.
  const auto fitting = static_cast<int64_t>(kBandBytes / (line_floats_ * sizeof(float)));
  band_lines_ = std::min(std::max(fitting, 2 * InputLines(1)) / shape.window.y.stride + 1, shape.output_height);
}

int64_t DynamicDepthwise::InputLines(int64_t output_lines) const {
  return Covered(shape_.window.y, output_lines, shape_.filter_height);
}

Effort DynamicDepthwise::effort() const {
  const size_t vectors = DivideUp(shape_.output_pixels() * pixel_floats_, ProfileOf(target_).lanes);
  return Effort().Add(Task::kCall).Add(Task::kInstruction, vectors, 2 * shape_.taps() + 16);
}

void DynamicDepthwise::Pack(const IntegerWeights& weights, const float* bias, std::byte* packed) const {
  terms_.Pack(weights, bias, packed);
  auto* const taps = reinterpret_cast<float*>(packed);
  std::fill_n(taps, shape_.taps() * pixel_floats_, 0.0F);
  for (int64_t channel = 0; channel < shape_.output_channels; ++channel) {
    for (int64_t tap = 0; tap < shape_.taps(); ++tap) {
      taps[tap * pixel_floats_ + channel] = static_cast<float>(weights.Value(channel, tap));
    }
  }
}

// Writes the input's line `y`, which may be padding, with a value for each output channel.
void DynamicDepthwise::WidenLine(const int8_t* image, int64_t y, int32_t zero_point, float* line) const {
  const int64_t width = Covered(shape_.window.x, shape_.output_width, shape_.filter_width);
  const int64_t before =
      y < 0 || y >= shape_.input_height ? width : std::min<int64_t>(shape_.window.x.pad_before, width);
  const int64_t pixels = std::min(shape_.input_width, width - before), channels = shape_.input_channels;
  float* const inside = std::fill_n(line, before * pixel_floats_, 0.0F);
  std::fill(inside + pixels * pixel_floats_, line + line_floats_, 0.0F);
  if (pixels == 0) return;
  const int8_t* input = image + y * shape_.input_width * channels;
  if (shape_.output_channels == channels) return kernels_.widen(input, pixels, channels, zero_point, inside);

  const int64_t multiplier = shape_.output_channels / channels;
  for (float* pixel = inside; pixel != inside + pixels * pixel_floats_; pixel += pixel_floats_) {
    float* to = pixel;
    for (int64_t c = 0; c < channels; ++c) to = std::fill_n(to, multiplier, static_cast<float>(*input++ - zero_point));
    std::fill(to, pixel + pixel_floats_, 0.0F);
  }
}

void DynamicDepthwise::Run(const std::byte* packed, const LayerBuffers& buffers, int64_t begin, int64_t end) const {
  const auto& [y_axis, x_axis] = shape_.window;
  const auto pixels = static_cast<size_t>(shape_.output_width), channels = static_cast<size_t>(shape_.output_channels);
  auto* const band = reinterpret_cast<float*>(buffers.scratch);
  for (int64_t first = begin, lines; first < end; first += lines) {
    const int64_t image = first / shape_.output_height, y = first % shape_.output_height;
    lines = std::min({band_lines_, end - first, shape_.output_height - y});
    const auto* input = reinterpret_cast<const int8_t*>(buffers.input) + image * (shape_.input_bytes() / shape_.images);
    const auto [scale, zero_point] = buffers.input_scales[image];
    for (int64_t i = 0; i < InputLines(lines); ++i) {
      WidenLine(input, y_axis.Position(y, 0) + i, static_cast<int32_t>(zero_point), band + i * line_floats_);
    }
    for (int64_t i = 0; i < lines; ++i) {
      kernels_.sum_taps({.input = band + i * y_axis.stride * line_floats_,
                         .pixel_step = x_axis.stride * pixel_floats_,
                         .tap_step = x_axis.dilation * pixel_floats_,
                         .line_step = y_axis.dilation * line_floats_,
                         .weights = reinterpret_cast<const float*>(packed),
                         .height = static_cast<size_t>(shape_.filter_height),
                         .width = static_cast<size_t>(shape_.filter_width),
                         .pixels = pixels,
                         .channels = channels,
                         .input_scale = scale,
                         .terms = terms_.In(packed),
                         .bounds = bounds_,
                         .output = buffers.output + (first + i) * pixels * channels});
    }
    buffers.finish({first * pixels, (first + lines) * pixels}, {0, channels});
  }
}

}  // namespace bitlane::highway
