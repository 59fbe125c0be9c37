#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/effort.h"
#include "kernels/highway/float32/float_layer.h"
#include "kernels/highway/float32/window_kernels.h"

namespace bitlane::highway {

// A float32 layer in which each output channel comes from the input channel of the same number. A unit of work is a
// line of output, or a part of a long one.
class FloatChannelwise {
 public:
  enum class Kind : uint8_t { kDepthwise, kMaxPool, kAveragePool };

  // A pool's window stands for the filter in `shape`.
  FloatChannelwise(int64_t target, Kind kind, const ConvShape& shape, FloatBounds bounds);

  std::string_view name() const;
  Effort effort() const;
  int64_t work() const { return shape_.images * shape_.output_height * parts_; }
  static size_t scratch_bytes() { return 0; }

  // Of a depthwise convolution, in elements. The packed weights depend on nothing but the filter.
  size_t weight_count() const { return shape_.taps() * shape_.output_channels; }
  size_t bias_count() const { return shape_.output_channels; }
  void Pack(const float* filter, const float* bias, float* packed_weights, float* packed_bias) const;

  void Run(const FloatBuffers& buffers, int64_t begin, int64_t end) const;

 private:
  int64_t target_;
  Kind kind_;
  ConvShape shape_;
  FloatBounds bounds_;
  FloatLineFn* kernel_;
  int64_t part_columns_, parts_;  // Of a line.
};

}  // namespace bitlane::highway
