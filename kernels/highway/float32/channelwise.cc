#include "kernels/highway/float32/channelwise.h"

#include <algorithm>

#include "base/aligned_buffer.h"
#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane::highway {

FloatChannelwise::FloatChannelwise(int64_t target, Kind kind, const ConvShape& shape, FloatBounds bounds)
    : target_(target), kind_(kind), shape_(WithLongLines(shape)), bounds_(bounds) {
  kernel_ = kind == Kind::kDepthwise
                ? FloatDepthwiseFor(target, shape_.output_channels, shape_.filter_width, shape_.window.x)
                : FloatPoolFor(target, kind == Kind::kAveragePool);
  // A tile of a depthwise kernel has up to eight pixels, one dilation apart.
  const int64_t tile_columns = int64_t{8} * shape_.window.x.dilation;
  part_columns_ = RoundUp<int64_t>(DivideUp(kFloatPartBytes, shape_.output_channels * sizeof(float)), tile_columns);
  parts_ = DivideUp(shape_.output_width, part_columns_);
}

std::string_view FloatChannelwise::name() const {
  if (kind_ == Kind::kDepthwise) return "float32 depthwise";
  return kind_ == Kind::kMaxPool ? "float32 max pool" : "float32 average pool";
}

// A tap takes about two instructions' time, and storing a vector six.
Effort FloatChannelwise::effort() const {
  const CpuProfile& cpu = ProfileOf(target_);
  const int64_t channels = shape_.output_channels;
  const auto lanes = static_cast<int64_t>(cpu.lanes);
  const bool fills_vectors = kind_ != Kind::kDepthwise && shape_.window.x.stride == 1;
  const int64_t vectors = fills_vectors
                              ? DivideUp(shape_.output_pixels() * channels, lanes)
                              : shape_.output_pixels() * (channels < 4 ? channels : DivideUp(channels, lanes));
  const int64_t taps =
      std::min(shape_.filter_height, shape_.input_height) * std::min(shape_.filter_width, shape_.input_width);
  const int64_t inputs = shape_.images * shape_.input_height * shape_.input_width * shape_.input_channels;
  const Effort traffic = cpu.Traffic(inputs * sizeof(float), shape_.output_pixels() * channels * sizeof(float));
  return cpu.Slower(Effort().Add(Task::kInstruction, vectors, 2 * taps + 6), traffic).Add(Task::kCall, 0.5);
}

void FloatChannelwise::Pack(const float* filter, const float* bias, float* packed_weights, float* packed_bias) const {
  const int64_t taps = shape_.taps(), channels = shape_.output_channels;
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t c = 0; c < channels; ++c) packed_weights[tap * channels + c] = filter[c * taps + tap];
  }
  std::copy_n(bias, channels, packed_bias);
}

void FloatChannelwise::Run(const FloatBuffers& buffers, int64_t begin, int64_t end) const {
  const WindowAxis& y = shape_.window.y;
  const int64_t channels = shape_.output_channels, line_size = shape_.input_width * channels;
  int64_t line = begin / parts_, part = begin % parts_;
  int64_t image = line / shape_.output_height, image_line = line % shape_.output_height;
  // A division would be much of the time of a short line.
  const auto rows_within = [&](int64_t lines) { return y.dilation == 1 ? lines : DivideUp(lines, y.dilation); };
  Range pending = {static_cast<size_t>(line * shape_.output_width + part * part_columns_), 0};
  for (int64_t unit = begin; unit < end; ++unit) {
    // The rows of the window that lie in the image.
    const int64_t top = y.Position(image_line, 0), first = top < 0 ? rows_within(-top) : 0;
    const int64_t past = std::min(shape_.filter_height, rows_within(shape_.input_height - top));
    const bool meets_image = first < past;
    const int64_t column = part * part_columns_, past_column = std::min(column + part_columns_, shape_.output_width);
    kernel_(
        {.input =
             buffers.input + (meets_image ? (image * shape_.input_height + top + first * y.dilation) * line_size : 0),
         .rows = meets_image ? past - first : 0,
         .row_stride = y.dilation * line_size,
         .width = shape_.input_width,
         .channels = channels,
         .taps = shape_.filter_width,
         .x = shape_.window.x,
         .weights = meets_image && kind_ == Kind::kDepthwise ? buffers.weights + first * shape_.filter_width * channels
                                                             : nullptr,
         .bias = buffers.bias,
         .bounds = bounds_,
         .begin = column,
         .end = past_column,
         .output = buffers.output + line * shape_.output_width * channels});

    pending.end = line * shape_.output_width + past_column;
    if (unit + 1 == end || 2 * pending.size() * channels * sizeof(float) >= kFloatPartBytes) {
      buffers.finish(pending, {0, static_cast<size_t>(channels)});
      pending.begin = pending.end;
    }
    if (++part < parts_) continue;
    part = 0;
    ++line;
    if (++image_line < shape_.output_height) continue;
    image_line = 0;
    ++image;
  }
}

}  // namespace bitlane::highway
