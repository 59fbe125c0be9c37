// What the layers of this folder share. Each is made for one target and shape, holds no data, never allocates, and
// touches nothing past its operands. Each has the same methods:
//   name(), effort(), and scratch_bytes();
//   layout(), which with the weights and the bias is all that Pack's result depends on;
//   Pack(weights, bias, packed), which writes packed_bytes() bytes to memory that starts on a cache line;
//   Run(packed, buffers, begin, end), which does a range of the work() independent units.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include "absl/functional/function_ref.h"
#include "base/aligned_buffer.h"
#include "base/dynamic_range.h"
#include "base/integer_weights.h"
#include "kernels/highway/conv/conv_shape.h"
#include "kernels/highway/dynamic/scaling_kernels.h"

namespace bitlane::highway {

struct LayerBuffers {
  const std::byte* input;
  const DynamicScale* input_scales;  // Null if the input is float32.
  float* output;
  std::byte* scratch;  // Aligned to a cache line.

  // Called on each finished part of the output while it is still in cache. A dense layer's rows count as pixels.
  absl::FunctionRef<void(Range pixels, Range channels)> finish;
};

// So many channels of a tile are finished at a time: enough for long loops, and few enough to stay in L2.
inline constexpr size_t kFinishedChannels = 256;

// Finishes channels as they are stored, in order, but only once they are enough or the last.
class ChannelFinisher {
 public:
  ChannelFinisher(const LayerBuffers& buffers, Range pixels, Range channels)
      : buffers_(buffers), pixels_(pixels), left_(channels) {}

  void StoredUpTo(size_t channel) {
    if (channel < left_.end && channel - left_.begin < kFinishedChannels) return;
    buffers_.finish(pixels_, {left_.begin, std::min(channel, left_.end)});
    left_.begin = channel;
  }

 private:
  const LayerBuffers& buffers_;
  Range pixels_, left_;
};

// A unit of work where threads share the panels. It is a whole number of every microkernel's.
inline constexpr size_t kUnitPanels = 8;

// Where the arrays of ChannelTerms lie in a layer's packed bytes.
class TermsLayout {
 public:
  TermsLayout(size_t offset, size_t channels)
      : offset_(RoundUp(offset, kCacheLine)), channels_(channels), stride_(RoundUp(4 * channels, kCacheLine)) {}

  size_t end() const { return offset_ + 3 * stride_ + kCacheLine; }  // A group of channels may start within a vector.

  ChannelTerms In(const std::byte* packed) const {
    const auto floats = [&](size_t i) { return reinterpret_cast<const float*>(packed + offset_ + i * stride_); };
    return {floats(0), floats(1), floats(2)};
  }

  // Writes the scales and the bias. Returns the third array, filled with zeros, for the caller to write.
  void* Pack(const IntegerWeights& weights, const float* bias, std::byte* packed) const {
    std::fill(packed + offset_, packed + end(), std::byte{0});
    auto* const scales = reinterpret_cast<float*>(packed + offset_);
    for (size_t c = 0; c < channels_; ++c) {
      scales[c] = weights.format.block == 0 ? weights.Scale(static_cast<int64_t>(c)) : 1;
    }
    std::copy_n(bias, channels_, reinterpret_cast<float*>(packed + offset_ + stride_));
    return packed + offset_ + 2 * stride_;
  }

 private:
  size_t offset_, channels_, stride_;
};

// The sum of each channel's weights, which have a byte each.
inline void SumByteWeights(const IntegerWeights& weights, int32_t* sums) {
  const auto* row = reinterpret_cast<const int8_t*>(weights.values);
  for (int64_t channel = 0; channel < weights.format.rows; ++channel, row += weights.format.depth) {
    sums[channel] = std::accumulate(row, row + weights.format.depth, 0);
  }
}

// Cuts a matrix product into units for threads. Each thread reads all of the operand that is not cut, so the larger
// one is.
struct ProductSplit {
  size_t rows, unit_rows, panels, unit_panels;
  bool by_panels;

  int64_t work() const {
    return static_cast<int64_t>(by_panels ? DivideUp(panels, unit_panels) : DivideUp(rows, unit_rows));
  }
  Range Rows(int64_t begin, int64_t end) const {
    return by_panels ? Range{0, rows} : Part(begin, end, unit_rows, rows);
  }
  Range Panels(int64_t begin, int64_t end) const {
    return by_panels ? Part(begin, end, unit_panels, panels) : Range{0, panels};
  }

  // The size of equal tiles of at most `most` rows. A small last one would read all the weights for little work.
  size_t TileRows(Range all, size_t most) const {
    return all.size() <= most ? most : RoundUp(DivideUp(all.size(), DivideUp(all.size(), most)), unit_rows);
  }

 private:
  static Range Part(size_t begin, size_t end, size_t unit, size_t size) {
    return {begin * unit, std::min(end * unit, size)};
  }
};

}  // namespace bitlane::highway
