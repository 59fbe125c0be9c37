#include "kernels/highway/winograd/winograd_conv.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "kernels/highway/conv/layer_output.h"
#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane::highway {
namespace {

// For speed: the transformed weights of a chunk this deep take 1,152 vectors for each panel, which leaves room in L2.
constexpr size_t kMostChunkChannels = 128;

// For speed: transforming weights costs about as much as multiplying them by two tiles.
constexpr size_t kLeastBatchTiles = 3 * kGroupTiles, kMostBatchTiles = 9 * kGroupTiles;

// For safety: it bounds the scratch memory.
constexpr int64_t kMostInputChannels = 4096;

// A unit of work, where threads share the panels. Each of them transforms all the inputs.
constexpr size_t kUnitPanels = 2 * kWinogradPanels;

}  // namespace

bool WinogradConv::Supports(int64_t target, const ConvShape& shape) {
  const auto is_plain = [](const WindowAxis& axis) { return axis.stride == 1 && axis.dilation == 1; };
  // It multiplies words. AMX and NEON's sdot multiply bytes at least four times as fast.
  const CpuProfile& cpu = ProfileOf(target);
  if (cpu.has_amx || (cpu.has_dot_products() && !cpu.fused_words)) return false;
  return shape.filter_height == 3 && shape.filter_width == 3 && is_plain(shape.window.y) && is_plain(shape.window.x) &&
         shape.groups() == 1 && shape.input_channels % 4 == 0 && shape.input_channels <= kMostInputChannels &&
         shape.input_element_bytes() == 1 && shape.accumulator == ElementType::kInt32;
}

WinogradConv::WinogradConv(int64_t target, const ConvShape& shape, const ConvParams& params)
    : shape_(shape),
      gemm_(target, {.input = shape.input_type,
                     .weights = shape.filter_type,
                     .input_zero_point = params.input_zero_point,
                     .weight_zero_point = params.weight_zero_point,
                     .depth = static_cast<size_t>(shape.depth()),
                     .channels = static_cast<size_t>(shape.output_channels)}),
      kernels_(WinogradKernelsFor(target)),
      copy_(PaddedTileKernelsFor(target).bytes_to_words),
      tiles_down_(DivideUp<size_t>(shape.output_height, kWinogradSide)),
      tiles_across_(DivideUp<size_t>(shape.output_width, kWinogradSide)),
      tiles_(shape.images * tiles_down_ * tiles_across_) {
  const size_t channels = shape.input_channels, words = 2 * gemm_.lanes(), vector_bytes = 4 * gemm_.lanes();
  const size_t most = std::min(MostWinogradChannels(gemm_.LargestWeight()) / words * words, kMostChunkChannels);
  chunk_channels_ = RoundUp(DivideUp(channels, DivideUp(channels, most)), words);

  // A batch's transformed inputs are read once for every two panels, so they should stay in L2.
  const size_t tile_bytes = kWinogradPoints * chunks() * chunk_channels_ * sizeof(int16_t);
  const size_t in_cache = gemm_.cpu().l2_bytes / 2 / tile_bytes / kGroupTiles * kGroupTiles;
  batch_tiles_ = std::min(std::clamp(in_cache, kLeastBatchTiles, kMostBatchTiles), RoundUp(tiles_, kGroupTiles));
  splits_panels_ = tiles_ <= kLeastBatchTiles && gemm_.panels() > kUnitPanels;

  const size_t run_pixels = std::min(batch_tiles_, tiles_across_) * kWinogradSide + 2;
  scratch_.sums = kWinogradPoints * kGroupTiles * kWinogradPanels * vector_bytes;
  // An OutputStage may read five vectors past the sums, and a copy is written and read up to one past its end.
  scratch_.copy = scratch_.sums + kWinogradPanels * kWinogradSide * line_sums() * sizeof(int32_t) + 5 * vector_bytes;
  scratch_.weights =
      RoundUp(scratch_.copy + 6 * run_pixels * chunk_channels_ * sizeof(int16_t) + vector_bytes, kCacheLine);
  scratch_.inputs = scratch_.weights + kWinogradPoints * point_bytes();
  scratch_.end = scratch_.inputs + batch_tiles_ * tile_bytes;
}

Range WinogradConv::ChannelsOf(size_t chunk) const {
  return {chunk * chunk_channels_, std::min<size_t>((chunk + 1) * chunk_channels_, shape_.input_channels)};
}

// One more cache line, or the 36 points that are written together would compete for one set of L1.
size_t WinogradConv::point_bytes() const {
  return chunk_channels_ / 2 * kWinogradPanels * 4 * gemm_.lanes() + kCacheLine;
}

int16_t* WinogradConv::InputPoints(std::byte* scratch, size_t chunk, size_t group) const {
  return reinterpret_cast<int16_t*>(scratch + scratch_.inputs) +
         (chunk * batch_tiles_ + group * kGroupTiles) * kWinogradPoints * chunk_channels_;
}

Effort WinogradConv::effort() const {
  const size_t pairs = shape_.input_channels / 2, panels = gemm_.panels();
  const size_t input_vectors = chunks() * chunk_channels_ / (2 * gemm_.lanes());
  Effort effort;
  effort.Add(Task::kFarLine, gemm_.cpu().FarLines(gemm_.packed_bytes()), DivideUp(tiles_, batch_tiles_));
  return effort.Add(Task::kCall)
      .Add(Task::kInputPoints, tiles_, input_vectors)
      .Add(Task::kWeightPoints, DivideUp(tiles_, batch_tiles_), pairs, panels)
      .Add(Task::kPointProduct, RoundUp<size_t>(tiles_, 2), kWinogradPoints, pairs, panels)
      .Add(Task::kOutputPoints, tiles_, chunks(), panels)
      .Add(Task::kStoreBytes, shape_.output_pixels(), panels);
}

int64_t WinogradConv::work() const {
  return static_cast<int64_t>(splits_panels_ ? DivideUp(gemm_.panels(), kUnitPanels) : DivideUp(tiles_, kGroupTiles));
}

ConvLayer::Stages WinogradConv::MakeStages(const Panels* panels, ConstTensorRef bias, const ConvParams& params) const {
  return {{MakeStage(gemm_.target(), shape_, 0, panels->sums, input_offset(), bias, params)}};
}

template <typename Visit>
void WinogradConv::ForEachRun(Range batch, Visit visit) const {
  for (size_t tile = batch.begin; tile < batch.end;) {
    const size_t band = tile / tiles_across_, across = tile % tiles_across_;
    const size_t count = std::min(tiles_across_ - across, batch.end - tile), y = band % tiles_down_ * kWinogradSide;
    visit(TileRun{band / tiles_down_,
                  {y, std::min<size_t>(y + kWinogradSide, shape_.output_height)},
                  {across * kWinogradSide, std::min<size_t>((across + count) * kWinogradSide, shape_.output_width)},
                  {tile - batch.begin, tile - batch.begin + count}});
    tile += count;
  }
}

void WinogradConv::Run(const Weights& weights, const ConvBuffers& buffers, int64_t begin, int64_t end,
                       int32_t zero_point) const {
  const auto part = [&](size_t unit, size_t size) { return Range{begin * unit, std::min(end * unit, size)}; };
  const Range tiles = splits_panels_ ? Range{0, tiles_} : part(kGroupTiles, tiles_);
  const Range panels = splits_panels_ ? part(kUnitPanels, gemm_.panels()) : Range{0, gemm_.panels()};
  const Range channels = {panels.begin * gemm_.lanes(), std::min(panels.end * gemm_.lanes(), gemm_.spec().channels)};
  // Batches of equal size, since a small last one would transform all the weights for little work.
  const size_t size = RoundUp(DivideUp(tiles.size(), DivideUp(tiles.size(), batch_tiles_)), kGroupTiles);
  for (size_t first = tiles.begin; first < tiles.end; first += size) {
    const Range batch = {first, std::min(first + size, tiles.end)};
    TransformInputs(buffers, zero_point, batch);
    for (size_t panel = panels.begin; panel < panels.end; panel += kWinogradPanels) {
      const Range own = {panel, std::min(panel + kWinogradPanels, panels.end)};
      Multiply(weights, buffers.scratch, batch.size(), own);
      Store(weights.stages->by_group[0], buffers, batch, own);
    }
    ForEachRun(batch, [&](const TileRun& run) {
      const size_t top = run.image * shape_.output_height;
      FinishRectangle(buffers, shape_.output_width, {top + run.lines.begin, top + run.lines.end}, run.pixels, channels);
    });
  }
}

void WinogradConv::TransformInputs(const ConvBuffers& buffers, int32_t zero_point, Range batch) const {
  ForEachRun(batch, [&](const TileRun& run) {
    const size_t pixels = run.tiles.size() * kWinogradSide + 2;
    for (size_t chunk = 0; chunk < chunks(); ++chunk) {
      const Range channels = ChannelsOf(chunk);
      copy_(shape_, {.input = buffers.input,
                     .image = static_cast<int64_t>(run.image),
                     .top = shape_.window.y.Position(static_cast<int64_t>(run.lines.begin), 0),
                     .left = shape_.window.x.Position(static_cast<int64_t>(run.pixels.begin), 0),
                     .lines = 6,
                     .pixels = pixels,
                     .channels = channels,
                     .zero_point = zero_point,
                     .offset = input_offset(),
                     .to = buffers.scratch + scratch_.copy,
                     .pixel_pitch = channels.size(),
                     .line_pitch = pixels * channels.size()});
      kernels_.transform_inputs({.input = reinterpret_cast<const int16_t*>(buffers.scratch + scratch_.copy),
                                 .pixel_pitch = channels.size(),
                                 .line_pitch = pixels * channels.size(),
                                 .first_tile = run.tiles.begin,
                                 .tiles = run.tiles.size(),
                                 .channels = channels.size(),
                                 .points = InputPoints(buffers.scratch, chunk, 0),
                                 .point_pitch = chunk_channels_});
    }
  });
}

void WinogradConv::Multiply(const Weights& weights, std::byte* scratch, size_t tiles, Range panels) const {
  assert(tiles <= batch_tiles_ && chunk_channels_ <= MostWinogradChannels(gemm_.LargestWeight()));
  const size_t lanes = gemm_.lanes(), panel_bytes = gemm_.packed_bytes() / gemm_.panels();
  auto* const weight_points = reinterpret_cast<int8_t*>(scratch + scratch_.weights);
  // Transforming has nothing to do while it waits for memory, so the products prefetch the next panels bit by bit.
  const int8_t* const upcoming = weights.panels->data.As<int8_t>() + panels.end * panel_bytes;
  const size_t upcoming_bytes = std::min(kWinogradPanels, gemm_.panels() - panels.end) * panel_bytes;
  const size_t point_lines =
      DivideUp(upcoming_bytes, chunks() * DivideUp(tiles, kGroupTiles) * kWinogradPoints * kCacheLine);
  size_t prefetched = 0;
  for (size_t chunk = 0; chunk < chunks(); ++chunk) {
    const Range channels = ChannelsOf(chunk);
    kernels_.transform_weights(
        {.panels = weights.panels->data.As<int8_t>() + panels.begin * panel_bytes + channels.begin * lanes,
         .panel_bytes = panel_bytes,
         .panel_count = panels.size(),
         .tap_bytes = shape_.input_channels * lanes,
         .quads = channels.size() / 4,
         .zero_point = gemm_.packed_zero_point(),
         .points = weight_points,
         .point_bytes = point_bytes()});
    for (size_t tile = 0; tile < tiles; tile += kGroupTiles) {
      kernels_.multiply({.inputs = InputPoints(scratch, chunk, tile / kGroupTiles),
                         .point_pitch = chunk_channels_,
                         .tiles = std::min(kGroupTiles, tiles - tile),
                         .weights = weight_points,
                         .point_bytes = point_bytes(),
                         .panels = panels.size(),
                         .quads = channels.size() / 4,
                         .products = reinterpret_cast<int32_t*>(scratch),
                         .initial = chunk == 0 ? weights.stages->by_group[0].initial(panels.begin) : nullptr,
                         .sums = reinterpret_cast<int32_t*>(scratch + scratch_.sums) + tile * kWinogradSide * lanes,
                         .line_sums = line_sums(),
                         .upcoming = upcoming + prefetched,
                         .point_lines = point_lines});
      prefetched = std::min(prefetched + point_lines * kWinogradPoints * kCacheLine, upcoming_bytes);
    }
  }
}

void WinogradConv::Store(const OutputStage& stage, const ConvBuffers& buffers, Range batch, Range panels) const {
  const OutputStage::Writer writer(stage);
  const size_t pixel_bytes = shape_.output_channels * stage.element_bytes();
  ForEachRun(batch, [&](const TileRun& run) {
    const auto* sums = reinterpret_cast<const int32_t*>(buffers.scratch + scratch_.sums) +
                       run.tiles.begin * kWinogradSide * gemm_.lanes();
    for (size_t y = 0; y < run.lines.size(); ++y) {
      const size_t pixel =
          (run.image * shape_.output_height + run.lines.begin + y) * shape_.output_width + run.pixels.begin;
      for (size_t p = 0; p < panels.size(); ++p) {
        writer.Store(panels.begin + p, sums + (p * kWinogradSide + y) * line_sums(), run.pixels.size(),
                     buffers.output + pixel * pixel_bytes, pixel_bytes);
      }
    }
  });
}

}  // namespace bitlane::highway
