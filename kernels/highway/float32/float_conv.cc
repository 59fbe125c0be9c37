#include "kernels/highway/float32/float_conv.h"

#include <algorithm>

#include "base/aligned_buffer.h"
#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane::highway {
namespace {

// Every height of a microkernel's tile divides this.
constexpr size_t kWholeTiles = 24;

// Each block of pixels reads all weights again. With this many pixels they arrive in time even from L3.
constexpr size_t kFewestBlockPixels = 2 * kWholeTiles;
constexpr size_t kMostBlockPixels = 16 * kWholeTiles;

// The widest tile, which a single row needs.
constexpr size_t kBlockPanels = 8;

// Only a window of thousands of taps would take more, and gets fewer pixels instead.
constexpr size_t kMostScratchBytes = size_t{1} << 20;

// An odd number of cache lines, so that the panels of a tile do not compete for the same sets of L1.
size_t PanelStride(size_t depth, size_t lanes) {
  constexpr size_t kLine = kCacheLine / sizeof(float);
  return (DivideUp(depth * lanes, kLine) | 1) * kLine;
}

}  // namespace

FloatConv::FloatConv(int64_t target, const ConvShape& shape, FloatBounds bounds, bool packs)
    : indirection_(target, WithLongLines(shape)),
      bounds_(bounds),
      lanes_(ProfileOf(target).lanes),
      cpu_(&ProfileOf(target)),
      input_bytes_(shape.input_bytes()),
      pixels_(shape.output_pixels()),
      depth_(shape.depth()),
      groups_(shape.groups()),
      group_inputs_(shape.group_channels),
      group_outputs_(shape.output_channels / shape.groups()) {
  in_panels_ = indirection_.length() < lanes_ || (packs && PanelInstructions() <= DotInstructions());
  kernel_ = in_panels_ ? PanelProductFor(target) : DotProductFor(target);
  weight_stride_ = in_panels_ ? PanelStride(depth_, lanes_) : depth_;
  group_weights_ = weight_stride_ * (in_panels_ ? DivideUp(group_outputs_, lanes_) : group_outputs_);
  group_biases_ = in_panels_ ? RoundUp(group_outputs_, lanes_) : group_outputs_;

  const size_t fitting = kFloatPartBytes / (shape.output_channels * sizeof(float)) / kWholeTiles * kWholeTiles;
  block_pixels_ = std::clamp(fitting, kFewestBlockPixels, kMostBlockPixels);
  // A few pixels that are left over would read all weights once more, for tiles that are too short.
  block_pixels_ = pixels_ < block_pixels_ + kWholeTiles ? pixels_ : block_pixels_;
  while (block_pixels_ > 1 && scratch_bytes() > kMostScratchBytes) block_pixels_ /= 2;
  pixel_blocks_ = DivideUp(pixels_, block_pixels_);
  block_channels_ = kBlockPanels * lanes_;
  channel_blocks_ = DivideUp(group_outputs_, block_channels_);
}

// A tile of one panel waits for its loads.
double FloatConv::PanelInstructions() const {
  const size_t panels = DivideUp(group_outputs_, lanes_);
  return (panels == 1 ? 1.2 : 1.0) * static_cast<double>(panels * (depth_ + 4));
}

// Loads are unaligned, and fewer than three channels share them poorly. Adding up the lanes of each sum takes about
// twelve instructions' time.
double FloatConv::DotInstructions() const {
  const size_t vectors = indirection_.segments() * DivideUp(indirection_.length(), lanes_);
  return static_cast<double>(group_outputs_) * ((group_outputs_ < 3 ? 1.4 : 1.25) * static_cast<double>(vectors) + 12);
}

Effort FloatConv::effort() const {
  const double instructions = static_cast<double>(groups_) * (in_panels_ ? PanelInstructions() : DotInstructions()) +
                              static_cast<double>(indirection_.segments());
  const size_t cold_floats = weight_count() + pixels_ * groups_ * group_outputs_;
  const Effort traffic = cpu_->Traffic(input_bytes_, cold_floats * sizeof(float));
  return cpu_->Slower(Effort().Add(Task::kFloatProduct, instructions, pixels_), traffic).Add(Task::kCall, 0.7);
}

void FloatConv::Pack(const float* filter, const float* bias, float* packed_weights, float* packed_bias) const {
  std::fill_n(packed_weights, weight_count(), 0.0F);
  std::fill_n(packed_bias, bias_count(), 0.0F);
  const size_t width = in_panels_ ? lanes_ : 1;
  for (size_t group = 0; group < groups_; ++group) {
    std::copy_n(bias + group * group_outputs_, group_outputs_, packed_bias + group * group_biases_);
    for (size_t first = 0; first < group_outputs_; first += width) {
      const float* const from = filter + (group * group_outputs_ + first) * depth_;
      float* const to = packed_weights + group * group_weights_ + first / width * weight_stride_;
      const size_t count = std::min(width, group_outputs_ - first);
      for (size_t k = 0; k < depth_; ++k) {
        for (size_t lane = 0; lane < count; ++lane) to[k * width + lane] = from[lane * depth_ + k];
      }
    }
  }
}

// Adjacent units of one block of pixels share its pointers, and those of one group a call of the kernel.
void FloatConv::Run(const FloatBuffers& buffers, size_t begin, size_t end) const {
  const size_t units_per_block = groups_ * channel_blocks_, outputs = groups_ * group_outputs_;
  for (size_t block = begin / units_per_block; block * units_per_block < end; ++block) {
    const Range pixels = {block * block_pixels_, std::min((block + 1) * block_pixels_, pixels_)};
    const float* const* inputs = indirection_.Build(buffers.input, pixels, buffers.scratch);
    const size_t base = block * units_per_block, past = std::min(end - base, units_per_block);
    Range finished = {outputs, 0};
    for (size_t unit = std::max(begin, base) - base; unit < past;) {
      const size_t group = unit / channel_blocks_, first = unit % channel_blocks_ * block_channels_;
      unit = std::min((group + 1) * channel_blocks_, past);
      const size_t count = std::min((unit - group * channel_blocks_) * block_channels_, group_outputs_) - first;
      const size_t channel = group * group_outputs_ + first;
      kernel_(
          {.inputs = inputs,
           .pitch = pixels.size() + 1,
           .segments = indirection_.segments(),
           .length = indirection_.length(),
           .offset = group * group_inputs_,
           .rows = pixels.size(),
           .channels = count,
           .weights = buffers.weights + group * group_weights_ + (in_panels_ ? first / lanes_ : first) * weight_stride_,
           .weight_stride = weight_stride_,
           .bias = buffers.bias + group * group_biases_ + first,
           .bounds = bounds_,
           .output = buffers.output + pixels.begin * outputs + channel,
           .output_stride = outputs});
      finished = {std::min(finished.begin, channel), channel + count};
    }
    buffers.finish(pixels, finished);
  }
}

}  // namespace bitlane::highway
