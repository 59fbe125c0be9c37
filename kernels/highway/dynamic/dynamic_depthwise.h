#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/effort.h"
#include "kernels/highway/dynamic/float_tap_kernels.h"
#include "kernels/highway/dynamic/layer_parts.h"

namespace bitlane::highway {

// ops::DynamicConv with one input channel to a group. See layer_parts.h.
//
// It sums in float32, which is exact here: a product is at most 255 * 128, so the sums of up to 512 taps stay below
// 2^24. The results are wanted as floats anyway, and taps then need no interleaving. A band of input lines is widened
// once, with its padding, and serves all output lines that it covers.
class DynamicDepthwise {
 public:
  static bool Supports(const ConvShape& shape);

  DynamicDepthwise(int64_t target, const ConvShape& shape, FloatBounds bounds);

  static std::string name() { return "dynamic depthwise int8"; }
  std::string layout() const { return absl::StrCat("dynamic depthwise ", pixel_floats_); }
  Effort effort() const;
  size_t scratch_bytes() const { return InputLines(band_lines_) * line_floats_ * sizeof(float); }
  size_t packed_bytes() const { return terms_.end(); }
  int64_t work() const { return shape_.images * shape_.output_height; }

  void Pack(const IntegerWeights& weights, const float* bias, std::byte* packed) const;
  void Run(const std::byte* packed, const LayerBuffers& buffers, int64_t begin, int64_t end) const;

 private:
  int64_t InputLines(int64_t output_lines) const;
  void WidenLine(const int8_t* image, int64_t y, int32_t zero_point, float* line) const;

  int64_t target_;
  ConvShape shape_;
  FloatBounds bounds_;
  const FloatTapKernels& kernels_;
  size_t pixel_floats_, line_floats_;
  TermsLayout terms_;
  int64_t band_lines_;  // Of the output.
};

}  // namespace bitlane::highway
