#include "kernels/highway/depthwise/block_layout.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "kernels/highway/conv/layer_output.h"
#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane::highway {
namespace {

// For speed: a chunk takes whole cache lines of each pixel. Up to kMostUnchunked channels, it is faster to take all of
// them, and so each line of the input in one run.
constexpr size_t kChunkBytes = 64, kMostUnchunked = 160;

// Where a block's channel is among its four vectors of sums.
size_t PlaceInSums(size_t channel, size_t lanes) { return channel % 16 / 4 * lanes + channel / 16 * 4 + channel % 4; }

}  // namespace

BlockLayout::BlockLayout(int64_t target, const ConvShape& shape, const ConvParams& params, bool spans_pixels)
    : target_(target),
      shape_(shape),
      input_offset_(static_cast<int32_t>(Traits(shape.input_type).min)),
      weight_zero_point_(params.weight_zero_point),
      block_bytes_(4 * ProfileOf(target).lanes) {
  const bool fits_int8 = WeightsFitInt8(shape, params);
  group_ = fits_int8 && ProfileOf(target).has_dot_products() ? TapGroup::kQuads : TapGroup::kDigitPairs;
  if (group_ == TapGroup::kQuads) input_offset_ = ProfileOf(target).InputOffset(input_offset_);
  groups_ = DivideUp<size_t>(shape.taps(), TapsOf(group_));
  // Digits are at most base / 2 in magnitude: 8 for int8 weights in base 16, and 11 for weights up to 255 in base 23.
  // Inputs are at most 255. So 16 bits hold the products of 16 taps (32,640), or else of 10 (28,050).
  base_ = fits_int8 ? 16 : 23;
  groups_per_sum_ = fits_int8 ? 8 : 5;

  // The shortest period that fills a block and computes at most one channel in nine twice.
  const auto channels = static_cast<size_t>(shape.output_channels);
  size_t period = channels;
  for (; spans_pixels && (period < block_bytes_ || 8 * RoundUp(period, block_bytes_) > 9 * period); period += channels)
    ++period_pixels_;
  blocks_ = DivideUp(period, block_bytes_);

  // The last chunk takes the remainder. Overlapping blocks must stay in one chunk, since chunks are finished apart.
  chunk_blocks_ = period_pixels_ > 1 || channels <= kMostUnchunked ? blocks_ : kChunkBytes / block_bytes_;
  chunks_ = std::max<size_t>(channels / (chunk_blocks_ * block_bytes_), 1);
}

// Three quads hold a 3x3 filter just as well with one line in each, which lets a microkernel slide.
size_t BlockLayout::SlotOf(size_t tap) const {
  return group_ == TapGroup::kQuads && shape_.filter_height == 3 && shape_.filter_width == 3 ? tap + tap / 3 : tap;
}

size_t BlockLayout::BlockStart(size_t block) const {
  const size_t period = period_pixels_ * shape_.output_channels;
  return std::min(block * block_bytes_, period - std::min(period, block_bytes_));
}

Range BlockLayout::BlocksOf(size_t chunk) const {
  return {chunk * chunk_blocks_, chunk + 1 == chunks_ ? blocks_ : (chunk + 1) * chunk_blocks_};
}

Range BlockLayout::ChannelsOf(size_t chunk) const {
  const size_t size = chunk_blocks_ * block_bytes_;
  return {chunk * size, chunk + 1 == chunks_ ? static_cast<size_t>(shape_.output_channels) : (chunk + 1) * size};
}

BlockLayout::Positions BlockLayout::PositionsOf(size_t block, size_t pixels) const {
  const size_t channels = shape_.output_channels;
  if (period_pixels_ == 1) return {pixels, std::min(channels, block_bytes_)};
  const size_t start = BlockStart(block), periods = pixels / period_pixels_, rest = pixels % period_pixels_ * channels;
  return start < rest ? Positions{periods + 1, std::min(rest - start, block_bytes_)} : Positions{periods, block_bytes_};
}

std::string BlockLayout::layout() const {
  return absl::StrCat("blocks ", block_bytes_, " ", TapsOf(group_), " ", period_pixels_, " ", weight_zero_point_);
}

Panels BlockLayout::PackPanels(const std::byte* filter) const {
  Panels panels = {AlignedBuffer(blocks_ * weight_bytes()), std::vector<WeightSums>(blocks_ * block_bytes_)};
  std::memset(panels.data.data(), 0, blocks_ * weight_bytes());
  const ConstTensorRef from = {shape_.filter_type, {}, filter};
  const size_t taps = shape_.taps();
  for (size_t i = 0; i < panels.sums.size(); ++i) {
    const size_t block = i / block_bytes_, c = i % block_bytes_,
                 channel = (BlockStart(block) + c) % shape_.output_channels;
    int8_t* const to = panels.data.As<int8_t>() + block * weight_bytes() + c / 16 * 16;
    for (size_t tap = 0; tap < taps; ++tap) {
      const auto weight =
          static_cast<int32_t>(from.Integer(static_cast<int64_t>(channel * taps + tap)) - weight_zero_point_);
      panels.sums[i].total += weight;
      panels.sums[i].magnitude += std::abs(weight);
      if (group_ == TapGroup::kQuads) {
        const size_t slot = SlotOf(tap);
        to[(slot / 4 * 4 + c % 16 / 4) * block_bytes_ + c % 4 * 4 + slot % 4] = static_cast<int8_t>(weight);
        continue;
      }
      const int32_t high = (weight + (weight < 0 ? -base_ : base_) / 2) / base_;  // The nearest.
      int8_t* const low = to + (tap / 2 * 4 + c % 16 / 8 * 2) * block_bytes_ + c % 8 * 2 + tap % 2;
      low[0] = static_cast<int8_t>(weight - high * base_);
      low[block_bytes_] = static_cast<int8_t>(high);
    }
  }
  return panels;
}

ConvLayer::Stages BlockLayout::MakeStages(const Panels& panels, ConstTensorRef bias, const ConvParams& params) const {
  std::vector<size_t> channels(panels.sums.size());
  for (size_t i = 0; i < channels.size(); ++i) channels[i] = BlockStart(i / block_bytes_) + i % block_bytes_;
  ConvLayer::Stages stages = {{MakeStage(target_, shape_, channels, panels.sums, input_offset_, bias, params)},
                              AlignedBuffer(blocks_ * constant_bytes())};

  const OutputStage& stage = stages.by_group[0];
  const size_t lanes = block_bytes_ / 4;
  for (size_t block = 0; block < blocks_; ++block) {
    auto* const constants = reinterpret_cast<int32_t*>(stages.reordered.data() + block * constant_bytes());
    for (size_t c = 0; c < block_bytes_; ++c) {
      const size_t panel = 4 * block + c / lanes, lane = c % lanes;
      int32_t* const own = constants + PlaceInSums(c, lanes);
      own[0] = stage.initial(panel)[lane];
      const FloatPanel* scales = stage.float_scales(panel);
      if (scales == nullptr) continue;
      own[kHighScale * block_bytes_] = std::bit_cast<int32_t>(scales->high[lane]);
      own[kLowScale * block_bytes_] = std::bit_cast<int32_t>(scales->low[lane]);
      own[kAddend * block_bytes_] = std::bit_cast<int32_t>(scales->addend[lane]);
      own[kNegativeAddend * block_bytes_] = std::bit_cast<int32_t>(scales->negative_addend[lane]);
    }
  }
  return stages;
}

BlockResult BlockLayout::ResultOf(const OutputStage& stage, size_t block) {
  if (!stage.has_float_scales(4 * block, 4)) return BlockResult::kSums;
  return stage.heeds_sign() ? BlockResult::kSignedBytes : BlockResult::kBytes;
}

BlockOperands BlockLayout::OperandsOf(const ConvLayer::Weights& weights, size_t block) const {
  const OutputStage& stage = weights.stages->by_group[0];
  return {.weights = weights.panels->data.As<int8_t>() + block * weight_bytes(),
          .constants = reinterpret_cast<const int32_t*>(weights.stages->reordered.data() + block * constant_bytes()),
          .requantization = stage.has_float_scales(4 * block, 4) ? &stage.requantization() : nullptr};
}

}  // namespace bitlane::highway
