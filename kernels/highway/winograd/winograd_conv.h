#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "kernels/highway/conv/conv_layer.h"
#include "kernels/highway/conv/padded_tile.h"
#include "kernels/highway/gemm/gemm.h"
#include "kernels/highway/winograd/winograd_kernels.h"

namespace bitlane::highway {

// A 3x3 convolution of bytes with a stride of 1, in a quarter of the multiplications (winograd_kernels.h).
//
// Transformed weights take eight times the bytes of the filter. So it keeps the very panels that Im2colConv does, and
// transforms two of them at a time into the cache, for a *batch* of tiles that makes that worth while.
class WinogradConv final : public ConvLayer {
 public:
  // Whether it can run the layer, on a target where it may be faster than Im2colConv. Their costs decide the rest.
  static bool Supports(int64_t target, const ConvShape& shape);

  WinogradConv(int64_t target, const ConvShape& shape, const ConvParams& params);

  std::string name() const override { return "winograd conv " + shape_.TypeNames(); }
  std::string layout() const override { return gemm_.layout(); }
  int32_t input_offset() const override { return static_cast<int32_t>(Traits(shape_.input_type).min) + 128; }
  Effort effort() const override;
  size_t scratch_bytes() const override { return scratch_.end; }
  size_t packed_bytes() const override { return gemm_.packed_bytes(); }
  int64_t work() const override;
  int64_t least_share() const override {
    return splits_panels_ ? work() : static_cast<int64_t>(batch_tiles_ / kGroupTiles);
  }

  Panels PackPanels(const std::byte* filter) const override { return gemm_.Pack(filter); }
  Stages MakeStages(const Panels* panels, ConstTensorRef bias, const ConvParams& params) const override;
  void Run(const Weights& weights, const ConvBuffers& buffers, int64_t begin, int64_t end) const override {
    Run(weights, buffers, begin, end, gemm_.spec().input_zero_point);
  }

  // For an input whose zero point is known only now. Padding takes it, and the stages must have folded in none.
  void Run(const Weights& weights, const ConvBuffers& buffers, int64_t begin, int64_t end, int32_t zero_point) const;

 private:
  // Consecutive tiles along one line of an image.
  struct TileRun {
    size_t image;
    Range lines, pixels;  // Of that image's output.
    Range tiles;          // In the batch.
  };

  // Offsets in the scratch, which starts with the products of one group.
  struct Scratch {
    size_t sums, copy, weights, inputs, end;
  };

  // Calls visit(a TileRun) until a batch is covered. Tiles are counted along lines, through all images.
  template <typename Visit>
  void ForEachRun(Range batch, Visit visit) const;

  size_t chunks() const { return DivideUp<size_t>(shape_.input_channels, chunk_channels_); }
  Range ChannelsOf(size_t chunk) const;
  size_t point_bytes() const;
  size_t line_sums() const { return batch_tiles_ * kWinogradSide * gemm_.lanes(); }
  int16_t* InputPoints(std::byte* scratch, size_t chunk, size_t group) const;
  void TransformInputs(const ConvBuffers& buffers, int32_t zero_point, Range batch) const;
  void Multiply(const Weights& weights, std::byte* scratch, size_t tiles, Range panels) const;
  void Store(const OutputStage& stage, const ConvBuffers& buffers, Range batch, Range panels) const;

  ConvShape shape_;
  Gemm gemm_;  // Only for its panels.
  const WinogradKernels& kernels_;
  PaddedTileKernels::Copy* copy_;
  size_t tiles_down_, tiles_across_, tiles_;
  size_t chunk_channels_;  // Input channels are summed in chunks of this many.
  size_t batch_tiles_;
  bool splits_panels_;  // Else tiles.
  Scratch scratch_;
};

}  // namespace bitlane::highway
