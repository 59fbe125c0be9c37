#include "kernels/highway/depthwise/sliding_depthwise.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "kernels/highway/conv/layer_output.h"
#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane::highway {
namespace {

// For speed: starting a slide takes about as long as one line of it.
constexpr size_t kLeastSlideLines = 7, kMostSlideLines = 28;

}  // namespace

bool SlidingDepthwise::Supports(int64_t target, const ConvShape& shape, const ConvParams& params) {
  const WindowAxis& down = shape.window.y;
  return ProfileOf(target).has_dot_products() && !ProfileOf(target).signed_inputs && shape.input_element_bytes() == 1 &&
         WeightsFitInt8(shape, params) && shape.accumulator == ElementType::kInt32 &&
         shape.input_channels == shape.output_channels && shape.filter_height == 3 && shape.filter_width == 3 &&
         (down.stride == 1 || (down.stride == 2 && down.dilation == 1));
}

// The inputs of neighbouring pixels are adjacent only with a stride of 1, so only then can a block span them.
SlidingDepthwise::SlidingDepthwise(int64_t target, const ConvShape& shape, const ConvParams& params)
    : shape_(shape),
      layout_(target, shape, params, /*spans_pixels=*/shape.window.x.stride == 1),
      input_zero_point_(params.input_zero_point),
      units_down_(std::max<size_t>(shape.output_height / (kLeastSlideLines * shape.window.y.dilation), 1)) {
  for (const BlockResult result : {BlockResult::kSums, BlockResult::kBytes, BlockResult::kSignedBytes})
    slides_[static_cast<size_t>(result)] = SlideBlockFor(target, shape.input_type, shape.window.y.stride, result);
  // Every block of a pass goes over the same lines, so they should stay in L2.
  const size_t line_bytes = (shape.input_width * shape.window.y.stride + shape.output_width) * shape.input_channels;
  pass_lines_ = std::clamp(ProfileOf(target).l2_bytes / 2 / line_bytes, kLeastSlideLines, kMostSlideLines);
}

// For one position of a block.
size_t SlidingDepthwise::sums_bytes() const {
  return RoundUp((4 * pass_lines_ + kVectorsPastSums) * layout_.block_bytes(), kCacheLine);
}

size_t SlidingDepthwise::scratch_bytes() const {
  return sums_bytes() + 3 * (InputLines(pass_lines_) + 1) * layout_.block_bytes();
}

Effort SlidingDepthwise::effort() const {
  const size_t height = shape_.output_height, classes = std::min<size_t>(shape_.window.y.dilation, height);
  const size_t passes = classes * DivideUp(height, pass_lines_ * classes);
  const size_t columns =
      shape_.images * DivideUp<size_t>(shape_.output_width, layout_.period_pixels()) * layout_.blocks();
  const size_t input_lines = (height - passes) * shape_.window.y.stride + 3 * passes;
  Effort effort;
  // Blocks that do not end with a pixel need a strip or two on each side.
  if (layout_.period_pixels() > 1 || std::cmp_less(shape_.input_channels, layout_.block_bytes()))
    effort.Add(Task::kCopy, shape_.images, input_lines, 6);
  return effort.Add(Task::kCall)
      .Add(Task::kStartBlock, shape_.images, passes, layout_.blocks())
      .Add(Task::kSlideLine, columns, input_lines)
      .Add(Task::kSlideBlock, columns, height);
}

void SlidingDepthwise::Run(const Weights& weights, const ConvBuffers& buffers, int64_t begin, int64_t end) const {
  const size_t chunks = layout_.chunks();
  const auto top_of = [&](size_t down) { return shape_.output_height * down / units_down_; };
  for (auto unit = static_cast<size_t>(begin); std::cmp_less(unit, end);) {
    const size_t left = end - unit, first_chunk = unit % chunks, down = unit / chunks % units_down_;
    const Range own = {first_chunk, std::min(chunks, first_chunk + left)};
    // Units with all their chunks are taken together, for longer slides.
    const size_t count = own.size() == chunks ? std::min(left / chunks, units_down_ - down) : 1;
    RunPart(weights, buffers, unit / chunks / units_down_, {top_of(down), top_of(down + count)}, own);
    unit += count * own.size();
  }
}

// Only lines that are a whole number of dilations apart share inputs, so each such class slides by itself.
void SlidingDepthwise::RunPart(const Weights& weights, const ConvBuffers& buffers, size_t image, Range lines,
                               Range chunks) const {
  const size_t classes = shape_.window.y.dilation, width = shape_.output_width, top = image * shape_.output_height;
  const size_t height = DivideUp(lines.size(), DivideUp(lines.size(), pass_lines_ * classes));
  const Range blocks = {layout_.BlocksOf(chunks.begin).begin, layout_.BlocksOf(chunks.end - 1).end};
  for (size_t y = lines.begin; y < lines.end; y += height) {
    const size_t count = std::min(height, lines.end - y);
    for (size_t i = 0; i < std::min(classes, count); ++i)
      RunPass(weights, buffers, image, y + i, DivideUp(count - i, classes), blocks);
    buffers.finish({(top + y) * width, (top + y + count) * width},
                   {layout_.ChannelsOf(chunks.begin).begin, layout_.ChannelsOf(chunks.end - 1).end});
  }
}

// Does `lines` lines of an image, a dilation apart from `y` on.
void SlidingDepthwise::RunPass(const Weights& weights, const ConvBuffers& buffers, size_t image, size_t y, size_t lines,
                               Range blocks) const {
  assert(lines <= pass_lines_);
  const auto& [down, across] = shape_.window;
  const OutputStage& stage = weights.stages->by_group[0];
  const int64_t top = down.Position(static_cast<int64_t>(y), 0), channels = shape_.input_channels;
  const auto lines_before = [&](int64_t edge) {
    return std::min<size_t>(DivideUp<int64_t>(std::max<int64_t>(edge - top, 0), down.dilation), InputLines(lines));
  };
  const size_t above = lines_before(0), inside = lines_before(shape_.input_height) - above;
  const size_t first_line = inside == 0 ? 0 : image * shape_.input_height + top + above * down.dilation;
  const size_t line_bytes = shape_.input_width * channels, element_bytes = stage.element_bytes();
  const size_t pixel_bytes = channels * element_bytes, output_line_bytes = shape_.output_width * pixel_bytes;
  std::byte* const output = buffers.output + (image * shape_.output_height + y) * output_line_bytes;

  const OutputStage::Writer writer(stage);
  for (size_t index = blocks.begin; index < blocks.end; ++index) {
    const size_t start = layout_.BlockStart(index);
    const auto [positions, last_channels] = layout_.PositionsOf(index, shape_.output_width);
    const SlidingBlock block = {
        .input = reinterpret_cast<const uint8_t*>(buffers.input) + first_line * line_bytes,
        .lines_above = above,
        .input_lines = inside,
        .input_line_step = down.dilation * line_bytes,
        .line_bytes = line_bytes,
        .padding = static_cast<uint8_t>(input_zero_point_),
        .first_tap = static_cast<ptrdiff_t>(start) - across.pad_before * channels,
        .tap_step = across.dilation * channels,
        .input_step = static_cast<ptrdiff_t>(layout_.period_pixels()) * across.stride * channels,
        .strips = reinterpret_cast<uint8_t*>(buffers.scratch + sums_bytes()),
        .operands = layout_.OperandsOf(weights, index),
        .lines = lines,
        .positions = positions,
        .channels = std::min(layout_.period_pixels() * channels, layout_.block_bytes()),
        .last_channels = last_channels,
        .output = output + start * element_bytes,
        .output_step = layout_.period_pixels() * pixel_bytes,
        .output_line_step = down.dilation * output_line_bytes};
    if (const BlockResult result = BlockLayout::ResultOf(stage, index); result == BlockResult::kSums) {
      RunThroughSums(writer, index, block, buffers.scratch);
    } else {
      slides_[static_cast<size_t>(result)](block);
    }
  }
}

// For a block with a channel that has no FloatScale.
void SlidingDepthwise::RunThroughSums(const OutputStage::Writer& writer, size_t index, const SlidingBlock& block,
                                      std::byte* scratch) const {
  SlidingBlock one_position = block;
  one_position.positions = 1;
  one_position.output = scratch;
  one_position.output_line_step = layout_.block_bytes() * sizeof(int32_t);
  for (size_t i = 0; i < block.positions; ++i, one_position.first_tap += block.input_step) {
    slides_[static_cast<size_t>(BlockResult::kSums)](one_position);
    for (size_t line = 0; line < block.lines; ++line) {
      writer.StoreRow(4 * index, reinterpret_cast<const int32_t*>(scratch) + line * layout_.block_bytes(),
                      i + 1 == block.positions ? block.last_channels : block.channels,
                      block.output + line * block.output_line_step + i * block.output_step);
    }
  }
}

}  // namespace bitlane::highway
