#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "kernels/highway/float32/float_layer.h"
#include "kernels/highway/float32/indirection.h"
#include "kernels/highway/float32/product_kernels.h"
#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane::highway {

// A float32 convolution in groups, as a matrix product for each group. A unit of work is a block of pixels by a block
// of one group's channels.
class FloatConv {
 public:
  // Unless it `packs`, it reads the filter and the bias as they are, which needs !in_panels().
  FloatConv(int64_t target, const ConvShape& shape, FloatBounds bounds, bool packs);

  // Whether the weights are panels of `lanes()` channels, or keep the filter's order. Nothing else about the packed
  // weights depends on more than the filter's shape and the groups.
  bool in_panels() const { return in_panels_; }
  size_t lanes() const { return lanes_; }

  // Padding is multiplied as zeros, so with it all weights must be finite.
  bool needs_finite_weights() const { return indirection_.has_padding(); }

  std::string_view name() const { return in_panels_ ? "float32 gemm" : "float32 dot products"; }
  Effort effort() const;
  int64_t work() const { return static_cast<int64_t>(pixel_blocks_ * groups_ * channel_blocks_); }
  size_t scratch_bytes() const { return indirection_.ScratchBytes(block_pixels_); }

  // In elements. Both arrays start on a cache line.
  size_t weight_count() const { return groups_ * group_weights_; }
  size_t bias_count() const { return groups_ * group_biases_; }
  void Pack(const float* filter, const float* bias, float* packed_weights, float* packed_bias) const;

  void Run(const FloatBuffers& buffers, size_t begin, size_t end) const;

 private:
  // The cost of one pixel of one group, in multiply-add instructions.
  double PanelInstructions() const;
  double DotInstructions() const;

  Indirection indirection_;
  FloatBounds bounds_;
  size_t lanes_;
  const CpuProfile* cpu_;
  size_t input_bytes_;
  size_t pixels_, depth_, groups_, group_inputs_, group_outputs_;
  bool in_panels_;
  FloatProductFn* kernel_;
  size_t weight_stride_, group_weights_, group_biases_;
  size_t block_pixels_, pixel_blocks_, block_channels_, channel_blocks_;
};

}  // namespace bitlane::highway
