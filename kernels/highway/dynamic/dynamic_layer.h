#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "kernels/highway/conv/im2col.h"
#include "kernels/highway/dynamic/layer_parts.h"
#include "kernels/highway/dynamic/signed_kernels.h"
#include "kernels/highway/gemm/gemm.h"

namespace bitlane::highway {

// ops::DynamicConv, and ops::DynamicDense as a 1x1 convolution of images of one pixel. See layer_parts.h.
//
// Gemm holds the weights and multiplies them, except for rows that suit signed_kernels.h better.
class DynamicLayer {
 public:
  // Only a dense layer's weights may come in fewer than 8 bits.
  DynamicLayer(int64_t target, const ConvShape& shape, int bits, FloatBounds bounds);

  std::string name() const;
  std::string layout() const;
  Effort effort() const;
  size_t scratch_bytes() const;
  size_t packed_bytes() const { return terms_.end(); }
  int64_t work() const { return split_.work(); }

  void Pack(const IntegerWeights& weights, const float* bias, std::byte* packed) const;
  void Run(const std::byte* packed, const LayerBuffers& buffers, int64_t begin, int64_t end) const;

 private:
  // Pixels that share their weights, and unless the layer is dense their input's scale.
  struct Tile {
    const std::byte* packed;
    const LayerBuffers& buffers;
    size_t group;
    Range pixels, panels;
    const DynamicScale* scales;
  };

  size_t sums_bytes() const;
  std::byte* RowScratch(const Tile& tile) const { return tile.buffers.scratch + sums_bytes() + gemm_.unpacked_bytes(); }
  const std::byte* GatherRows(const Tile& tile, uint8_t offset, std::byte* rows) const;
  std::pair<const int8_t*, size_t> RawRows(const Tile& tile, std::byte* scratch) const;
  PreparedRows PrepareRows(const Gemm& gemm, const Tile& tile) const;
  bool TrySignedRows(const Tile& tile) const;
  void RunManyRows(const Tile& tile) const;
  void RunSingleRows(const Tile& tile) const;
  Range ChannelsOf(const Tile& tile, Range panels) const;
  void Store(const Tile& tile, Range rows, Range panels, size_t panel_rows, int32_t offset) const;

  ConvShape shape_;
  FloatBounds bounds_;
  bool dense_;
  Gemm gemm_;
  TermsLayout terms_;
  ProductSplit split_;
  size_t tile_rows_;
  Im2colFn* im2col_;
  const SignedKernels* signed_;  // Null where they cannot pay.
  void (*store_)(const SumBlock& block);
};

}  // namespace bitlane::highway
