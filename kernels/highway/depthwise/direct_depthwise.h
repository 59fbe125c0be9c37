#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "kernels/highway/conv/conv_layer.h"
#include "kernels/highway/conv/padded_tile.h"
#include "kernels/highway/depthwise/block_layout.h"

namespace bitlane::highway {

// A depthwise convolution of bytes with constant weights, block by block from padded tiles of its input.
class DirectDepthwise final : public ConvLayer {
 public:
  static bool Supports(const ConvShape& shape);

  DirectDepthwise(int64_t target, const ConvShape& shape, const ConvParams& params);

  std::string name() const override { return "depthwise " + shape_.TypeNames(); }
  std::string layout() const override { return layout_.layout(); }
  int32_t input_offset() const override { return layout_.input_offset(); }
  Effort effort() const override;
  size_t scratch_bytes() const override;
  size_t packed_bytes() const override { return layout_.packed_bytes(); }

  // A unit is a chunk of the channels of one tile.
  int64_t work() const override {
    return shape_.images * static_cast<int64_t>(tiles_down_ * tiles_across_ * layout_.chunks());
  }

  Panels PackPanels(const std::byte* filter) const override { return layout_.PackPanels(filter); }
  Stages MakeStages(const Panels* panels, ConstTensorRef bias, const ConvParams& params) const override {
    return layout_.MakeStages(*panels, bias, params);
  }
  void Run(const Weights& weights, const ConvBuffers& buffers, int64_t begin, int64_t end) const override;
  bool runs_lines() const override { return true; }
  void RunLines(const Weights& weights, const ConvBuffers& buffers, size_t image, Range lines) const override;

 private:
  // A rectangle of the output.
  struct Tile {
    int64_t image;
    Range lines, pixels;
  };

  void ChooseTiles(size_t l1_bytes);
  size_t widest_chunk() const { return layout_.ChannelsOf(layout_.chunks() - 1).size(); }
  size_t InputLines(size_t lines) const;
  size_t InputPixels(size_t pixels) const;  // Of one plane.
  size_t sums_bytes() const;
  size_t offsets_bytes() const { return RoundUp(tap_pixels_.size() * sizeof(uint32_t), kCacheLine); }

  void RunTile(const Weights& weights, const ConvBuffers& buffers, const Tile& tile, Range chunks) const;
  void RunChunk(const Weights& weights, const OutputStage::Writer& writer, const ConvBuffers& buffers, const Tile& tile,
                size_t chunk) const;
  void RunThroughSums(const OutputStage::Writer& writer, size_t index, const DepthwiseBlock& block,
                      std::byte* scratch) const;

  ConvShape shape_;
  BlockLayout layout_;
  int32_t input_zero_point_;
  PaddedTileKernels::Copy* copy_;
  FilterBlock* filters_[3];  // By BlockResult.

  // The pixels of a period must be adjacent in the copy too. With a stride of s it therefore has s planes, each with
  // every s-th pixel.
  size_t planes_;
  size_t tile_lines_ = 1, tile_width_ = 1, tiles_down_ = 1, tiles_across_ = 1;
  size_t line_pixels_ = 1, plane_pixels_ = 1;  // Of the copy.
  std::vector<uint32_t> tap_pixels_;           // How many pixels of the copy each tap lies after the first.
};

}  // namespace bitlane::highway
