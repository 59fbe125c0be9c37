#include "kernels/highway/depthwise/direct_depthwise.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "kernels/highway/conv/layer_output.h"
#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane::highway {
namespace {

// For safety: the most input pixels that a window may span, which bounds the scratch memory.
constexpr int64_t kMostWindowArea = 4096;

// For speed: a tile is copied whole, so a greater stride would mostly copy what no window reads.
constexpr int32_t kMostStride = 4;

}  // namespace

bool DirectDepthwise::Supports(const ConvShape& shape) {
  const Window& window = shape.window;
  const int64_t height = window.y.Extent(shape.filter_height), width = window.x.Extent(shape.filter_width);
  return shape.input_element_bytes() == 1 && shape.accumulator == ElementType::kInt32 &&
         shape.input_channels == shape.output_channels && height <= kMostWindowArea / width &&
         std::max(window.y.stride, window.x.stride) <= kMostStride;
}

DirectDepthwise::DirectDepthwise(int64_t target, const ConvShape& shape, const ConvParams& params)
    : shape_(shape),
      layout_(target, shape, params, /*spans_pixels=*/true),
      input_zero_point_(params.input_zero_point),
      copy_(PaddedTileKernelsFor(target).bytes),
      planes_(layout_.period_pixels() > 1 ? shape.window.x.stride : 1),
      tap_pixels_(layout_.groups() * TapsOf(layout_.group())) {
  for (const BlockResult result : {BlockResult::kSums, BlockResult::kBytes, BlockResult::kSignedBytes})
    filters_[static_cast<size_t>(result)] = FilterBlockFor(target, layout_.group(), shape.taps(), result);
  ChooseTiles(ProfileOf(target).l1_bytes);
  for (int64_t tap = 0; tap < shape.taps(); ++tap) {
    const size_t x = tap % shape.filter_width * shape.window.x.dilation,
                 y = tap / shape.filter_width * shape.window.y.dilation;
    tap_pixels_[layout_.SlotOf(tap)] =
        static_cast<uint32_t>(x % planes_ * plane_pixels_ + y * line_pixels_ + x / planes_);
  }
}

// The copy of a tile should share L1 with the weights and the output. Neighbours both copy the margin between them, so
// a tile is at least twice as tall and four times as wide as its margins, even if that takes L2.
void DirectDepthwise::ChooseTiles(size_t l1_bytes) {
  const auto height = static_cast<size_t>(shape_.output_height), width = static_cast<size_t>(shape_.output_width);
  const size_t pixels_in_cache = l1_bytes * 5 / 8 / (planes_ * widest_chunk());
  const size_t stride_y = shape_.window.y.stride, stride_x = shape_.window.x.stride / planes_;
  const size_t margin_lines = (InputLines(1) - 1) / stride_y, margin_pixels = (InputPixels(1) - 1) / stride_x;
  const size_t least_lines = std::clamp<size_t>(2 * margin_lines, 1, height);
  const size_t least_width = std::max(4 * margin_pixels, 16 * layout_.period_pixels());

  tiles_across_ = DivideUp(width, std::max(pixels_in_cache / InputLines(least_lines) / stride_x, least_width));
  tile_width_ = RoundUp(DivideUp(width, tiles_across_), layout_.period_pixels());
  tiles_across_ = DivideUp(width, tile_width_);
  line_pixels_ = InputPixels(tile_width_);

  const size_t lines_in_cache = pixels_in_cache / line_pixels_ / stride_y;
  tiles_down_ = DivideUp(height, std::max(lines_in_cache, least_lines + margin_lines) - margin_lines);
  tile_lines_ = DivideUp(height, tiles_down_);
  plane_pixels_ = InputLines(tile_lines_) * line_pixels_;
}

size_t DirectDepthwise::InputLines(size_t lines) const {
  return (lines - 1) * shape_.window.y.stride + shape_.window.y.Extent(shape_.filter_height);
}

size_t DirectDepthwise::InputPixels(size_t pixels) const {
  const size_t all = (pixels - 1) * shape_.window.x.stride + shape_.window.x.Extent(shape_.filter_width);
  return planes_ == 1 ? all : DivideUp(all, planes_);
}

// For one line of a block.
size_t DirectDepthwise::sums_bytes() const {
  return RoundUp((4 * tile_width_ / layout_.period_pixels() + kVectorsPastSums) * layout_.block_bytes(), kCacheLine);
}

// The sums, the taps' offsets, and the copy of a tile with the vector that may be written past it.
size_t DirectDepthwise::scratch_bytes() const {
  return sums_bytes() + offsets_bytes() + planes_ * plane_pixels_ * widest_chunk() + layout_.block_bytes();
}

Effort DirectDepthwise::effort() const {
  const size_t tiles = shape_.images * tiles_down_ * tiles_across_;
  const size_t blocks = shape_.images * shape_.output_height *
                        DivideUp<size_t>(shape_.output_width, layout_.period_pixels()) * layout_.blocks();
  return Effort()
      .Add(Task::kCall)
      .Add(Task::kGatherRun, tiles * layout_.chunks(), planes_ * InputLines(tile_lines_),
           4)  // A line has padding on both sides.
      .Add(Task::kCopy, tiles * planes_ * plane_pixels_ * shape_.output_channels / layout_.block_bytes())
      .Add(Task::kStartBlock, tiles, layout_.blocks())
      .Add(Task::kTapGroup, blocks, layout_.groups())
      .Add(Task::kFinishBlock, blocks);
}

void DirectDepthwise::Run(const Weights& weights, const ConvBuffers& buffers, int64_t begin, int64_t end) const {
  const auto height = static_cast<size_t>(shape_.output_height), width = static_cast<size_t>(shape_.output_width);
  for (auto unit = static_cast<size_t>(begin); std::cmp_less(unit, end);) {
    const size_t index = unit / layout_.chunks(), band = index / tiles_across_;
    const Range chunks = {unit % layout_.chunks(), std::min<size_t>(layout_.chunks(), end - index * layout_.chunks())};
    const size_t y = band % tiles_down_ * tile_lines_, x = index % tiles_across_ * tile_width_;
    const Tile tile = {static_cast<int64_t>(band / tiles_down_),
                       {y, std::min(y + tile_lines_, height)},
                       {x, std::min(x + tile_width_, width)}};
    RunTile(weights, buffers, tile, chunks);
    unit += chunks.size();
  }
}

void DirectDepthwise::RunLines(const Weights& weights, const ConvBuffers& buffers, size_t image, Range lines) const {
  const size_t width = shape_.output_width, height = DivideUp(lines.size(), DivideUp(lines.size(), tile_lines_));
  for (size_t y = lines.begin; y < lines.end; y += height) {
    for (size_t x = 0; x < width; x += tile_width_) {
      RunTile(
          weights, buffers,
          {static_cast<int64_t>(image), {y, std::min(y + height, lines.end)}, {x, std::min(x + tile_width_, width)}},
          {0, layout_.chunks()});
    }
  }
}

void DirectDepthwise::RunTile(const Weights& weights, const ConvBuffers& buffers, const Tile& tile,
                              Range chunks) const {
  assert(tile.lines.size() <= tile_lines_ && tile.pixels.size() <= tile_width_ && chunks.end <= layout_.chunks());
  {
    const OutputStage::Writer writer(weights.stages->by_group[0]);
    for (size_t chunk = chunks.begin; chunk < chunks.end; ++chunk) RunChunk(weights, writer, buffers, tile, chunk);
  }
  const size_t top = tile.image * shape_.output_height;
  FinishRectangle(buffers, shape_.output_width, {top + tile.lines.begin, top + tile.lines.end}, tile.pixels,
                  {layout_.ChannelsOf(chunks.begin).begin, layout_.ChannelsOf(chunks.end - 1).end});
}

void DirectDepthwise::RunChunk(const Weights& weights, const OutputStage::Writer& writer, const ConvBuffers& buffers,
                               const Tile& tile, size_t chunk) const {
  const Range channels = layout_.ChannelsOf(chunk);
  const size_t pitch = channels.size();
  auto* const tap_offsets = reinterpret_cast<uint32_t*>(buffers.scratch + sums_bytes());
  for (size_t tap = 0; tap < tap_pixels_.size(); ++tap)
    tap_offsets[tap] = static_cast<uint32_t>(tap_pixels_[tap] * pitch);
  std::byte* const copy = buffers.scratch + sums_bytes() + offsets_bytes();
  for (size_t plane = 0; plane < planes_; ++plane) {
    copy_(shape_,
          {.input = buffers.input,
           .image = tile.image,
           .top = shape_.window.y.Position(static_cast<int64_t>(tile.lines.begin), 0),
           .left = shape_.window.x.Position(static_cast<int64_t>(tile.pixels.begin), 0) + static_cast<int64_t>(plane),
           .lines = InputLines(tile.lines.size()),
           .pixels = InputPixels(tile.pixels.size()),
           .pixel_step = planes_,
           .channels = channels,
           .zero_point = input_zero_point_,
           .offset = layout_.input_offset(),
           .to = copy + plane * plane_pixels_ * pitch,
           .pixel_pitch = pitch,
           .line_pitch = line_pixels_ * pitch});
  }

  const OutputStage& stage = weights.stages->by_group[0];
  const size_t element_bytes = stage.element_bytes(), pixel_bytes = shape_.output_channels * element_bytes;
  const size_t first_pixel =
      (tile.image * shape_.output_height + tile.lines.begin) * shape_.output_width + tile.pixels.begin;
  const size_t input_step = pitch * (layout_.period_pixels() > 1 ? layout_.period_pixels() : shape_.window.x.stride);
  for (size_t index = layout_.BlocksOf(chunk).begin; index < layout_.BlocksOf(chunk).end; ++index) {
    const size_t start = layout_.BlockStart(index);
    const auto [positions, last_channels] = layout_.PositionsOf(index, tile.pixels.size());
    if (positions == 0) break;
    const DepthwiseBlock block = {.input = reinterpret_cast<const uint8_t*>(copy) + (start - channels.begin),
                                  .input_step = input_step,
                                  .input_line_step = shape_.window.y.stride * line_pixels_ * pitch,
                                  .tap_offsets = tap_offsets,
                                  .groups = layout_.groups(),
                                  .base = layout_.base(),
                                  .groups_per_sum = layout_.groups_per_sum(),
                                  .operands = layout_.OperandsOf(weights, index),
                                  .lines = tile.lines.size(),
                                  .positions = positions,
                                  .last_channels = last_channels,
                                  .output = buffers.output + first_pixel * pixel_bytes + start * element_bytes,
                                  .output_step = layout_.period_pixels() * pixel_bytes,
                                  .output_line_step = shape_.output_width * pixel_bytes};
    if (const BlockResult result = BlockLayout::ResultOf(stage, index); result == BlockResult::kSums) {
      RunThroughSums(writer, index, block, buffers.scratch);
    } else {
      filters_[static_cast<size_t>(result)](block);
    }
  }
}

// For a block with a channel that has no FloatScale.
void DirectDepthwise::RunThroughSums(const OutputStage::Writer& writer, size_t index, const DepthwiseBlock& block,
                                     std::byte* scratch) const {
  DepthwiseBlock one_line = block;
  one_line.lines = 1;
  one_line.output = scratch;
  one_line.output_step = layout_.block_bytes() * sizeof(int32_t);
  for (size_t line = 0; line < block.lines; ++line, one_line.input += block.input_line_step) {
    filters_[static_cast<size_t>(BlockResult::kSums)](one_line);
    for (size_t i = 0; i < block.positions; ++i) {
      writer.StoreRow(4 * index, reinterpret_cast<const int32_t*>(scratch) + i * layout_.block_bytes(),
                      i + 1 == block.positions ? block.last_channels : layout_.block_bytes(),
                      block.output + line * block.output_line_step + i * block.output_step);
    }
  }
}

}  // namespace bitlane::highway
