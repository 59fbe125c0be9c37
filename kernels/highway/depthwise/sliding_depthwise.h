#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "kernels/highway/conv/conv_layer.h"
#include "kernels/highway/depthwise/block_layout.h"
#include "kernels/highway/depthwise/sliding_kernels.h"

namespace bitlane::highway {

// A 3x3 depthwise convolution of bytes with VNNI, which reads its input where it lies (sliding_kernels.h).
class SlidingDepthwise final : public ConvLayer {
 public:
  static bool Supports(int64_t target, const ConvShape& shape, const ConvParams& params);

  SlidingDepthwise(int64_t target, const ConvShape& shape, const ConvParams& params);

  std::string name() const override { return "sliding depthwise " + shape_.TypeNames(); }
  std::string layout() const override { return layout_.layout(); }
  int32_t input_offset() const override { return layout_.input_offset(); }
  Effort effort() const override;
  size_t scratch_bytes() const override;
  size_t packed_bytes() const override { return layout_.packed_bytes(); }

  // A unit is a chunk of the channels of a few whole lines.
  int64_t work() const override { return shape_.images * static_cast<int64_t>(units_down_ * layout_.chunks()); }

  Panels PackPanels(const std::byte* filter) const override { return layout_.PackPanels(filter); }
  Stages MakeStages(const Panels* panels, ConstTensorRef bias, const ConvParams& params) const override {
    return layout_.MakeStages(*panels, bias, params);
  }
  void Run(const Weights& weights, const ConvBuffers& buffers, int64_t begin, int64_t end) const override;
  bool runs_lines() const override { return true; }
  void RunLines(const Weights& weights, const ConvBuffers& buffers, size_t image, Range lines) const override {
    RunPart(weights, buffers, image, lines, {0, layout_.chunks()});
  }

 private:
  size_t InputLines(size_t lines) const { return (lines - 1) * shape_.window.y.stride + 3; }
  size_t sums_bytes() const;
  void RunPart(const Weights& weights, const ConvBuffers& buffers, size_t image, Range lines, Range chunks) const;
  void RunPass(const Weights& weights, const ConvBuffers& buffers, size_t image, size_t y, size_t lines,
               Range blocks) const;
  void RunThroughSums(const OutputStage::Writer& writer, size_t index, const SlidingBlock& block,
                      std::byte* scratch) const;

  ConvShape shape_;
  BlockLayout layout_;
  int32_t input_zero_point_;
  SlideBlock* slides_[3];  // By BlockResult.
  size_t units_down_;
  size_t pass_lines_;  // The most that a microkernel slides in one go.
};

}  // namespace bitlane::highway
