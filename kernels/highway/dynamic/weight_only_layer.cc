#include "kernels/highway/dynamic/weight_only_layer.h"

#include <algorithm>

#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane::highway {
namespace {

// Most of L1, with room for the rows that pass by. The deeper a slab, the less often sums are stored and loaded.
constexpr size_t kSlabBytes = size_t{24} << 10;

// A slab's depth of so many rows stays in L2. They are whole microkernel tiles on every target.
constexpr size_t kTileRows = 192, kUnitRows = 24;

}  // namespace

WeightOnlyLayer::WeightOnlyLayer(int64_t target, size_t rows, const WeightFormat& format, FloatBounds bounds)
    : target_(target),
      depth_(format.depth),
      channels_(format.rows),
      bounds_(bounds),
      panels_(format, ProfileOf(target).lanes),
      terms_(panels_.bytes(), channels_),
      split_{rows, kUnitRows, panels_.panels, kUnitPanels, 2 * channels_ > rows},
      kernels_(WeightOnlyKernelsFor(target)) {}

std::string WeightOnlyLayer::name() const {
  return absl::StrCat("weight-only gemm int", panels_.bits, panels_.runs_per_block > 0 ? " in blocks" : "");
}

// Widening a vector takes about four instructions.
Effort WeightOnlyLayer::effort() const {
  const size_t vectors = panels_.panels * depth_;
  return Effort().Add(Task::kCall).Add(Task::kInstruction, 4, vectors).Add(Task::kFloatProduct, vectors, split_.rows);
}

// In registers the weights are widened again for every four rows. A third time costs as much as writing a slab.
bool WeightOnlyLayer::has_few_rows() const { return split_.rows <= 8; }

size_t WeightOnlyLayer::scratch_bytes() const {
  return has_few_rows() ? split_.rows * panels_.runs * kRunDepth * sizeof(float) : kSlabBytes;
}

void WeightOnlyLayer::Pack(const IntegerWeights& weights, const float* bias, std::byte* packed) const {
  panels_.Pack(weights, packed, nullptr);
  auto* const zero_levels = static_cast<int32_t*>(terms_.Pack(weights, bias, packed));
  for (int64_t c = 0; c < weights.format.rows; ++c) zero_levels[c] = weights.ZeroPoint(c) + panels_.offset();
}

WeightOnlyChannels WeightOnlyLayer::ChannelsOf(const std::byte* packed, Range channels) const {
  const ChannelTerms terms = terms_.In(packed).From(channels.begin);
  return {.layout = panels_,
          .panels = packed + channels.begin / panels_.lanes * panels_.panel_bytes,
          .count = channels.size(),
          .zero_levels = static_cast<const int32_t*>(terms.weight_sums),
          .scales = terms.scales,
          .bias = terms.bias};
}

void WeightOnlyLayer::Run(const std::byte* packed, const LayerBuffers& buffers, int64_t begin, int64_t end) const {
  const Range rows = split_.Rows(begin, end), panels = split_.Panels(begin, end);
  const Range channels = {panels.begin * panels_.lanes, std::min(panels.end * panels_.lanes, channels_)};
  if (has_few_rows()) return RunFewRows(packed, buffers, rows, channels);
  for (size_t row = rows.begin, step = split_.TileRows(rows, kTileRows); row < rows.end; row += step) {
    RunTile(packed, buffers, {row, std::min(row + step, rows.end)}, channels);
  }
}

void WeightOnlyLayer::RunFewRows(const std::byte* packed, const LayerBuffers& buffers, Range rows,
                                 Range channels) const {
  auto* const padded = reinterpret_cast<float*>(buffers.scratch);
  const size_t padded_depth = panels_.runs * kRunDepth;
  for (size_t row = rows.begin; row < rows.end; ++row) {
    float* const to = padded + (row - rows.begin) * padded_depth;
    std::fill(std::copy_n(reinterpret_cast<const float*>(buffers.input) + row * depth_, depth_, to), to + padded_depth,
              0.0F);
  }
  // Groups of rows take turns on a few panels, which the later ones find in cache. Those suit every microkernel.
  const size_t step = rows.size() <= 2 ? channels.size() : 24 * panels_.lanes;
  for (size_t first = channels.begin; first < channels.end; first += step) {
    const Range part = {first, std::min(first + step, channels.end)};
    kernels_.For(panels_.bits)
        .multiply_rows(ChannelsOf(packed, part),
                       {padded, rows.size(), bounds_, buffers.output + rows.begin * channels_ + first, channels_});
  }
  buffers.finish(rows, channels);
}

void WeightOnlyLayer::RunTile(const std::byte* packed, const LayerBuffers& buffers, Range rows, Range channels) const {
  auto* const slab = reinterpret_cast<float*>(buffers.scratch);
  const size_t width = kSlabPanels * panels_.lanes, most_runs = kSlabBytes / (kRunDepth * width * sizeof(float));
  const size_t run_bytes = kRunDepth * panels_.bits / 8 * panels_.lanes;
  const size_t slab_runs = DivideUp(panels_.runs, DivideUp(panels_.runs, most_runs));
  for (size_t first = channels.begin; first < channels.end; first += kFinishedChannels) {
    const size_t last = std::min(first + kFinishedChannels, channels.end);
    for (size_t run = 0; run < panels_.runs; run += slab_runs) {
      const Range runs = {run, std::min(run + slab_runs, panels_.runs)};
      for (size_t channel = first; channel < last; channel += width) {
        const WeightOnlyChannels part = ChannelsOf(packed, {channel, std::min(channel + width, last)});
        kernels_.For(panels_.bits).widen_slab(part, runs, slab);
        kernels_.multiply_slab(
            {.input = reinterpret_cast<const float*>(buffers.input) + rows.begin * depth_ + run * kRunDepth,
             .input_stride = depth_,
             .rows = rows.size(),
             .depth = std::min(runs.end * kRunDepth, depth_) - run * kRunDepth,
             .slab = slab,
             .bias = run == 0 ? part.bias : nullptr,
             .channels = part.count,
             .bounds = runs.end == panels_.runs ? bounds_ : FloatBounds(),
             .output = buffers.output + rows.begin * channels_ + channel,
             .output_stride = channels_,
             .weights = part.panels + panels_.words_offset + run * run_bytes,
             .panel_bytes = panels_.panel_bytes,
             .upcoming_bytes = runs.size() * run_bytes});
      }
    }
    buffers.finish(rows, {first, last});
  }
}

}  // namespace bitlane::highway
