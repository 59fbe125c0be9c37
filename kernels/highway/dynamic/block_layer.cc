#include "kernels/highway/dynamic/block_layer.h"

#include <algorithm>
#include <cassert>

#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane::highway {
namespace {

// Rows come in whole microkernel tiles on every target. The prepared ones of a tile should stay in L2.
constexpr size_t kBlockUnitRows = 8, kMostBlockTileRows = 128, kBlockTileBytes = size_t{224} << 10;

// The vectors of sums that one product may write.
constexpr size_t kBlockSumVectors = kUnitPanels * kMostBlockTileRows;

}  // namespace

BlockLayer::BlockLayer(int64_t target, size_t rows, const WeightFormat& format, FloatBounds bounds)
    : target_(target),
      channels_(format.rows),
      bounds_(bounds),
      panels_(format, ProfileOf(target).lanes),
      terms_(panels_.bytes(), channels_),
      split_{rows, kBlockUnitRows, panels_.panels, kUnitPanels, channels_ > 2 * rows},
      kernels_(BlockKernelsFor(target, format.bits)),
      store_(ScalingKernelsFor(target).store_blocks) {
  assert(format.block > 0);
  const size_t in_cache = RoundUp(kBlockTileBytes / (panels_.runs * sizeof(BlockRun)) + 1, kBlockUnitRows);
  tile_rows_ = std::min({in_cache, kMostBlockTileRows, rows});
}

// Unpacking and scaling add about a half to the products.
Effort BlockLayer::effort() const {
  Effort effort;
  effort.Add(Task::kCall).Add(Task::kByteProduct, 1.5, split_.rows, panels_.panels, panels_.runs * kRunDepth / 4);
  return effort.Add(Task::kFarLine, panels_.bytes() / kCacheLine);
}

size_t BlockLayer::sums_bytes() const { return kBlockSumVectors * panels_.lanes * sizeof(float); }

void BlockLayer::Run(const std::byte* packed, const LayerBuffers& buffers, int64_t begin, int64_t end) const {
  const Range rows = split_.Rows(begin, end);
  for (size_t row = rows.begin, step = split_.TileRows(rows, tile_rows_); row < rows.end; row += step) {
    RunTile(packed, buffers, {row, std::min(row + step, rows.end)}, split_.Panels(begin, end));
  }
}

void BlockLayer::RunTile(const std::byte* packed, const LayerBuffers& buffers, Range rows, Range panels) const {
  auto* const sums = reinterpret_cast<float*>(buffers.scratch);
  auto* const prepared = reinterpret_cast<BlockRun*>(buffers.scratch + sums_bytes());
  kernels_.prepare(reinterpret_cast<const int8_t*>(buffers.input) + rows.begin * panels_.runs * kRunDepth,
                   rows.size() * panels_.runs, prepared);

  const size_t lanes = panels_.lanes, step = kMostBlockTileRows / rows.size() * kUnitPanels;
  ChannelFinisher finisher(buffers, rows, {panels.begin * lanes, std::min(panels.end * lanes, channels_)});
  for (size_t panel = panels.begin; panel < panels.end; panel += step) {
    const size_t count = std::min(step, panels.end - panel);
    const Range channels = {panel * lanes, std::min((panel + count) * lanes, channels_)};
    kernels_.multiply({panels_, prepared, rows.size(), packed + panel * panels_.panel_bytes, count, sums});
    store_({.sums = sums,
            .panel_rows = rows.size(),
            .rows = rows.size(),
            .channels = channels.size(),
            .offset = 0,
            .input_scales = buffers.input_scales + rows.begin,
            .scale_by_row = true,
            .terms = terms_.In(packed).From(channels.begin),
            .bounds = bounds_,
            .output = buffers.output + rows.begin * channels_ + channels.begin,
            .output_stride = channels_});
    finisher.StoredUpTo(channels.end);
  }
}

}  // namespace bitlane::highway
