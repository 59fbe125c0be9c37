#include "kernels/highway/conv/direct_conv.h"

#include <algorithm>
#include <cassert>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "kernels/highway/conv/layer_output.h"
#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane::highway {
namespace {

// For speed: a tile has about this many pixels. It then takes a few microseconds, and its copy stays in L1.
constexpr size_t kTilePixels = 6 * kBlockRows;

// For safety: 256 products of an int16 by a weight of up to 255 add up to less than 2^31. The other two bound the copy.
constexpr int64_t kMostDirectDepth = 256;
constexpr int32_t kMostStride = 8, kMostDilation = 4;

}  // namespace

bool DirectConv::Supports(const ConvShape& shape) {
  const Window& window = shape.window;
  return shape.groups() == 1 && shape.taps() > 1 && shape.depth() <= kMostDirectDepth && window.x.dilation == 1 &&
         window.y.dilation <= kMostDilation && std::max(window.y.stride, window.x.stride) <= kMostStride;
}

DirectConv::DirectConv(int64_t target, const ConvShape& shape, const ConvParams& params)
    : target_(target),
      shape_(shape),
      input_zero_point_(params.input_zero_point),
      weight_zero_point_(params.weight_zero_point),
      input_offset_(static_cast<int32_t>(
          shape.input_element_bytes() == 1 ? ProfileOf(target).InputOffset(Traits(shape.input_type).min) : 0)),
      lanes_(ProfileOf(target).lanes),
      panels_(DivideUp<size_t>(shape.output_channels, lanes_)) {
  const bool in_bytes =
      ProfileOf(target).has_dot_products() && shape.input_element_bytes() == 1 && WeightsFitInt8(shape, params);
  element_bytes_ = in_bytes ? 1 : 2;
  units_ = DivideUp<size_t>(shape.filter_width * shape.input_channels * element_bytes_, 4);
  const PaddedTileKernels& copies = PaddedTileKernelsFor(target);
  copy_ = in_bytes ? copies.bytes : shape.input_element_bytes() == 1 ? copies.bytes_to_words : copies.words;
  multiply_ = MultiplyDirectFor(target, in_bytes ? Unit::kByteQuad : Unit::kWordPair);

  const auto height = static_cast<size_t>(shape.output_height), width = static_cast<size_t>(shape.output_width);
  tiles_across_ = DivideUp(width, kTilePixels);
  tile_width_ = DivideUp(width, tiles_across_);
  tiles_down_ = DivideUp(height, std::max<size_t>(kTilePixels / width, 1));
  tile_lines_ = DivideUp(height, tiles_down_);
  line_pitch_ = InputPixels(tile_width_) * shape.input_channels;
  for (size_t y = 0; y < tile_lines_; ++y) {
    for (size_t x = 0; x < tile_width_; ++x) {
      const size_t element = y * shape.window.y.stride * line_pitch_ + x * shape.window.x.stride * shape.input_channels;
      row_offsets_.push_back(static_cast<uint32_t>(element * element_bytes_));
    }
  }
  row_offsets_.resize(RoundUp(row_offsets_.size(), kDirectRows));
}

size_t DirectConv::InputLines(size_t lines) const {
  return (lines - 1) * shape_.window.y.stride + shape_.window.y.Extent(shape_.filter_height);
}

size_t DirectConv::InputPixels(size_t pixels) const {
  return (pixels - 1) * shape_.window.x.stride + shape_.filter_width;
}

// The sums, and the copy of a tile with the vector that may be written past it.
size_t DirectConv::scratch_bytes() const {
  return sums_bytes() + InputLines(tile_lines_) * line_pitch_ * element_bytes_ + 4 * lanes_;
}

Effort DirectConv::effort() const {
  const size_t rows = shape_.output_pixels();
  const size_t lines = work() * InputLines(tile_lines_);
  // A lone panel waits for its loads, and starting a segment takes half a unit.
  const double panels = static_cast<double>(panels_) + (panels_ % kDirectPanels == 0 ? 0 : 0.3);
  const double units = static_cast<double>(units_) + 0.5;
  return Effort()
      .Add(Task::kCall)
      .Add(Task::kGatherRun, lines, 4)  // A line has padding on both sides.
      .Add(Task::kCopy, lines, DivideUp(line_pitch_ * element_bytes_, 4 * lanes_))
      .Add(Task::kDirectProduct, RoundUp(rows, kDirectRows), panels, shape_.filter_height, units)
      .Add(StoreTask(shape_), rows, panels_);
}

Panels DirectConv::PackPanels(const std::byte* filter) const {
  Panels panels = {AlignedBuffer(packed_bytes()), std::vector<WeightSums>(shape_.output_channels)};
  std::memset(panels.data.data(), 0, packed_bytes());
  const ConstTensorRef from = {shape_.filter_type, {}, filter};
  const size_t depth = shape_.depth(), segment = depth / shape_.filter_height, per_unit = 4 / element_bytes_;
  const size_t block_channels = kDirectPanels * lanes_;
  for (size_t c = 0; c < panels.sums.size(); ++c) {
    const TensorRef to = {element_bytes_ == 1 ? ElementType::kInt8 : ElementType::kInt16,
                          {},
                          panels.data.data() + c / block_channels * block_bytes()};
    for (size_t k = 0; k < depth; ++k) {
      const auto weight = static_cast<int32_t>(from.Integer(static_cast<int64_t>(c * depth + k)) - weight_zero_point_);
      panels.sums[c].total += weight;
      panels.sums[c].magnitude += std::abs(weight);
      const size_t unit = k / segment * units_ + k % segment / per_unit;
      to.SetInteger(
          static_cast<int64_t>((unit * block_channels + c % block_channels) * per_unit + k % segment % per_unit),
          weight);
    }
  }
  return panels;
}

ConvLayer::Stages DirectConv::MakeStages(const Panels* panels, ConstTensorRef bias, const ConvParams& params) const {
  return {{MakeStage(target_, shape_, 0, panels->sums, input_offset_, bias, params)}};
}

void DirectConv::Run(const Weights& weights, const ConvBuffers& buffers, int64_t begin, int64_t end,
                     int32_t zero_point) const {
  for (auto unit = static_cast<size_t>(begin); std::cmp_less(unit, end); ++unit) {
    const size_t band = unit / tiles_across_, y = band % tiles_down_ * tile_lines_;
    RunTile(weights, buffers, zero_point, band / tiles_down_,
            {y, std::min<size_t>(y + tile_lines_, shape_.output_height)}, unit % tiles_across_ * tile_width_);
  }
}

void DirectConv::RunLines(const Weights& weights, const ConvBuffers& buffers, size_t image, Range lines) const {
  for (size_t y = lines.begin; y < lines.end; y += tile_lines_) {
    for (size_t x = 0; std::cmp_less(x, shape_.output_width); x += tile_width_)
      RunTile(weights, buffers, input_zero_point_, image, {y, std::min(y + tile_lines_, lines.end)}, x);
  }
}

void DirectConv::RunTile(const Weights& weights, const ConvBuffers& buffers, int32_t zero_point, size_t image,
                         Range lines, size_t x) const {
  const size_t width = shape_.output_width, pixels = std::min(tile_width_, width - x);
  assert(lines.size() <= tile_lines_ && (lines.size() == 1 || pixels == width));
  copy_(shape_, {.input = buffers.input,
                 .image = static_cast<int64_t>(image),
                 .top = shape_.window.y.Position(static_cast<int64_t>(lines.begin), 0),
                 .left = shape_.window.x.Position(static_cast<int64_t>(x), 0),
                 .lines = InputLines(lines.size()),
                 .pixels = InputPixels(pixels),
                 .channels = {0, static_cast<size_t>(shape_.input_channels)},
                 .zero_point = zero_point,
                 .offset = input_offset_,
                 .to = buffers.scratch + sums_bytes(),
                 .pixel_pitch = static_cast<size_t>(shape_.input_channels),
                 .line_pitch = line_pitch_});
  const size_t first = (image * shape_.output_height + lines.begin) * width + x;
  const Range own = {first, first + lines.size() * pixels};
  MultiplyTile(weights, buffers, own);
  buffers.finish(own, {0, static_cast<size_t>(shape_.output_channels)});
}

void DirectConv::MultiplyTile(const Weights& weights, const ConvBuffers& buffers, Range pixels) const {
  const OutputStage& stage = weights.stages->by_group[0];
  const OutputStage::Writer writer(stage);
  auto* const sums = reinterpret_cast<int32_t*>(buffers.scratch);
  const size_t pixel_bytes = shape_.output_channels * stage.element_bytes();
  for (size_t row = 0, rows; row < pixels.size(); row += rows) {
    // The microkernel's last rows may be past the tile, so only whole groups of them are stored from its registers.
    rows = std::min(kBlockRows, pixels.size() - row);
    if (rows > kDirectRows) rows -= rows % kDirectRows;
    std::byte* const output = buffers.output + (pixels.begin + row) * pixel_bytes;
    for (size_t panel = 0; panel < panels_; panel += kDirectPanels) {
      const size_t panels = std::min(kDirectPanels, panels_ - panel);
      const DirectBlock block = {
          .input = buffers.scratch + sums_bytes(),
          .row_offsets = &row_offsets_[row],
          .rows = rows,
          .segments = static_cast<size_t>(shape_.filter_height),
          .segment_bytes = shape_.window.y.dilation * line_pitch_ * element_bytes_,
          .units = units_,
          .weights = weights.panels->data.As<int8_t>() + panel / kDirectPanels * block_bytes(),
          .panels = panels,
          .initial = stage.initial(panel),
          .sums = sums,
          .bytes = rows < kDirectRows ? ByteOutput() : writer.InRegisters(panel, panels, output, pixel_bytes)};
      multiply_(block);
      if (block.bytes.scales != nullptr) continue;
      for (size_t p = 0; p < block.panels; ++p) {
        writer.Store(panel + p, sums + p * kBlockRows * lanes_, rows, output, pixel_bytes);
      }
    }
  }
}

}  // namespace bitlane::highway
