#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "kernels/highway/conv/conv_layer.h"
#include "kernels/highway/depthwise/block_kernels.h"

namespace bitlane::highway {

// The weights and constants of a depthwise convolution of bytes, in blocks (block_kernels.h).
//
// A line of output is taken as a flat array. Its weights repeat after a *period* of one or more pixels, which is cut
// into blocks. So few or odd channels still fill the vectors: 24 channels in vectors of 32 bytes have a period of four
// pixels and three blocks. If the blocks do not come out even, the last overlaps the one before.
class BlockLayout {
 public:
  // Unless `spans_pixels`, the period is one pixel, which may not fill a block.
  BlockLayout(int64_t target, const ConvShape& shape, const ConvParams& params, bool spans_pixels);

  TapGroup group() const { return group_; }
  size_t groups() const { return groups_; }
  int16_t base() const { return base_; }
  size_t groups_per_sum() const { return groups_per_sum_; }
  int32_t input_offset() const { return input_offset_; }
  size_t block_bytes() const { return block_bytes_; }
  size_t period_pixels() const { return period_pixels_; }
  size_t blocks() const { return blocks_; }

  size_t SlotOf(size_t tap) const;        // Its place in the groups.
  size_t BlockStart(size_t block) const;  // In the period.

  // A *chunk* is the blocks of some channels, which can be finished by themselves.
  size_t chunks() const { return chunks_; }
  Range BlocksOf(size_t chunk) const;
  Range ChannelsOf(size_t chunk) const;

  // How many positions a block has in a line of so many pixels, and how many channels of the last one count.
  struct Positions {
    size_t count, last_channels;
  };
  Positions PositionsOf(size_t block, size_t pixels) const;

  // As those of a ConvLayer.
  std::string layout() const;
  size_t packed_bytes() const { return blocks_ * (weight_bytes() + constant_bytes()); }
  Panels PackPanels(const std::byte* filter) const;
  ConvLayer::Stages MakeStages(const Panels& panels, ConstTensorRef bias, const ConvParams& params) const;

  BlockOperands OperandsOf(const ConvLayer::Weights& weights, size_t block) const;
  static BlockResult ResultOf(const OutputStage& stage, size_t block);

 private:
  size_t weight_bytes() const { return 4 * groups_ * block_bytes_; }
  size_t constant_bytes() const { return size_t{kBlockConstantCount} * block_bytes_ * sizeof(int32_t); }

  int64_t target_;
  ConvShape shape_;
  int32_t input_offset_, weight_zero_point_;
  size_t block_bytes_;
  TapGroup group_;
  size_t groups_, groups_per_sum_;
  int16_t base_;
  size_t period_pixels_ = 1, blocks_;
  size_t chunks_, chunk_blocks_;
};

}  // namespace bitlane::highway
