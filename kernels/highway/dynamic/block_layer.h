#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/effort.h"
#include "kernels/highway/dynamic/block_kernels.h"
#include "kernels/highway/dynamic/layer_parts.h"

namespace bitlane::highway {

// ops::DynamicDense with weights of 4 or 2 bits in blocks, in a format that BitPanels supports. See layer_parts.h.
class BlockLayer {
 public:
  BlockLayer(int64_t target, size_t rows, const WeightFormat& format, FloatBounds bounds);

  std::string name() const { return absl::StrCat("dynamic gemm int", panels_.bits, " in blocks"); }
  std::string layout() const { return absl::StrCat("blocks ", panels_.lanes, " ", panels_.bits); }
  Effort effort() const;
  size_t scratch_bytes() const { return sums_bytes() + tile_rows_ * panels_.runs * sizeof(BlockRun); }
  size_t packed_bytes() const { return terms_.end(); }
  int64_t work() const { return split_.work(); }

  void Pack(const IntegerWeights& weights, const float* bias, std::byte* packed) const {
    panels_.Pack(weights, packed, terms_.Pack(weights, bias, packed));
  }
  void Run(const std::byte* packed, const LayerBuffers& buffers, int64_t begin, int64_t end) const;

 private:
  size_t sums_bytes() const;
  void RunTile(const std::byte* packed, const LayerBuffers& buffers, Range rows, Range panels) const;

  int64_t target_;
  size_t channels_;
  FloatBounds bounds_;
  BitPanels panels_;
  TermsLayout terms_;
  ProductSplit split_;
  size_t tile_rows_;
  const BlockKernels& kernels_;
  void (*store_)(const SumBlock& block);
};

}  // namespace bitlane::highway
