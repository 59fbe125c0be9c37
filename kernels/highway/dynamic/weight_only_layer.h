#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/effort.h"
#include "kernels/highway/dynamic/layer_parts.h"
#include "kernels/highway/dynamic/weight_only_kernels.h"
#include "kernels/highway/gemm/bit_panels.h"

namespace bitlane::highway {

// ops::WeightOnlyDense, for a format that BitPanels supports. See layer_parts.h.
//
// A few rows widen the weights in registers. More rows share the widening: it goes to a slab in L1, by which all rows
// of a tile are multiplied as in a float32 layer.
class WeightOnlyLayer {
 public:
  WeightOnlyLayer(int64_t target, size_t rows, const WeightFormat& format, FloatBounds bounds);

  std::string name() const;
  std::string layout() const { return absl::StrCat("weight-only ", panels_.lanes, " ", depth_, " ", panels_.bits); }
  Effort effort() const;
  size_t scratch_bytes() const;
  size_t packed_bytes() const { return terms_.end(); }
  int64_t work() const { return split_.work(); }

  void Pack(const IntegerWeights& weights, const float* bias, std::byte* packed) const;
  void Run(const std::byte* packed, const LayerBuffers& buffers, int64_t begin, int64_t end) const;

 private:
  WeightOnlyChannels ChannelsOf(const std::byte* packed, Range channels) const;
  bool has_few_rows() const;
  void RunFewRows(const std::byte* packed, const LayerBuffers& buffers, Range rows, Range channels) const;
  void RunTile(const std::byte* packed, const LayerBuffers& buffers, Range rows, Range channels) const;

  int64_t target_;
  size_t depth_, channels_;
  FloatBounds bounds_;
  BitPanels panels_;
  TermsLayout terms_;  // In place of the weights' sums it holds their zero levels.
  ProductSplit split_;
  const WeightOnlyKernels& kernels_;
};

}  // namespace bitlane::highway
