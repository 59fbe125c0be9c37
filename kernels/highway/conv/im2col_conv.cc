#include "kernels/highway/conv/im2col_conv.h"

#include <algorithm>
#include <cassert>
#include <cstring>
#include <utility>

#include "kernels/highway/conv/layer_output.h"
#include "kernels/highway/conv/widened_conv.h"

namespace bitlane::highway {
namespace {

// A tile's rows are read again for every few panels, and the weights again for every tile. Weights that fit L1 leave
// it this much for the rows. Larger ones come from further away, so the tile grows with them, up to what the smallest
// L2 holds beside the panels at hand.
constexpr size_t kSmallTileBytes = size_t{12} << 10, kLargeTileBytes = size_t{224} << 10;

GemmSpec SpecOf(int64_t target, const ConvShape& shape, const ConvParams& params, bool constant_filter) {
  // The pixels of a first layer fill their range, so they would fail the check for sums in 16 bits.
  const bool takes_pixels = shape.input_channels <= 4 && shape.filter_type != ElementType::kInt4 &&
                            ProfileOf(target).byte_products == ByteProducts::kPairs;
  const bool may_stay_packed =
      constant_filter && params.weight_zero_point == 0 && shape.is_pointwise() && shape.output_pixels() == shape.images;
  return {.input = shape.input_type,
          .weights = shape.filter_type,
          .input_zero_point = params.input_zero_point,
          .weight_zero_point = params.weight_zero_point,
          .depth = static_cast<size_t>(shape.depth()),
          .channels = static_cast<size_t>(shape.output_channels / shape.groups()),
          .words_only = !constant_filter || (shape.input_element_bytes() == 1 &&
                                             (takes_pixels || shape.accumulator != ElementType::kInt32)),
          .single_rows = std::cmp_less_equal(shape.output_pixels(), kMostSingleRows),
          .stored_bits = may_stay_packed ? DenseStoredBits(shape.filter_type, shape.depth()) : 8};
}

}  // namespace

Im2colConv::Im2colConv(int64_t target, const ConvShape& shape, const ConvParams& params, bool constant_filter)
    : original_(shape),
      widening_(constant_filter ? WideningOf(shape, ProfileOf(target).lanes) : 1),
      shape_(Widen(shape, widening_)),
      gemm_(target, SpecOf(target, shape_, params, constant_filter)),
      gather_(Im2colFor(target)),
      constant_filter_(constant_filter) {
  const auto pixels = static_cast<size_t>(shape_.output_pixels());
  // Each thread reads all of the operand that is not split, so the larger one is.
  splits_panels_ = constant_filter && shape.groups() == 1 && gemm_.spec().channels > 2 * pixels;
  const size_t tile_bytes = std::clamp(gemm_.packed_bytes(), kSmallTileBytes, kLargeTileBytes);
  const size_t row_bytes =
      gemm_.raw_row_bytes() * (gemm_.best_form() == RowForm::kWords && shape.input_element_bytes() == 1 ? 2 : 1);
  // Panels are written one after another, so a small tile's output should stay in cache too.
  const size_t output_bytes = gemm_.packed_bytes() < kLargeTileBytes / 4 ? gemm_.spec().channels : 0;
  const size_t rows =
      std::max(tile_bytes / (row_bytes + output_bytes) + 1, std::min(kBlockRows, 2 * tile_bytes / row_bytes));
  tile_rows_ = std::min(
      {RoundUp(rows, rows > kBlockRows ? kBlockRows : gemm_.unit_rows()), kMostDenseRows, std::max<size_t>(pixels, 1)});
}

std::string Im2colConv::name() const {
  return std::string(shape_.is_pointwise() ? "gemm " : "conv ") + shape_.TypeNames();
}

std::string Im2colConv::layout() const {
  if (widening_ == 1) return gemm_.layout();
  return absl::StrCat(gemm_.layout(), " widened ", widening_, " ", original_.window.x.stride);
}

Effort Im2colConv::effort() const {
  const auto pixels = static_cast<size_t>(shape_.output_pixels()), vector_bytes = 4 * gemm_.lanes();
  Effort group = gemm_.EffortOf(pixels);
  group.Add(StoreTask(shape_), pixels, gemm_.panels());
  if (!shape_.is_pointwise() || shape_.depth() % 4 != 0) {
    const int64_t runs = shape_.groups() == 1 && shape_.window.x.dilation == 1 ? shape_.filter_height : shape_.taps();
    group.Add(Task::kGatherRun, pixels, runs).Add(Task::kCopy, pixels, gemm_.raw_row_bytes() / vector_bytes);
  }
  // Packing moves a quad at a time, each at about the cost of a copied vector.
  if (!constant_filter_) group.Add(Task::kCopy, gemm_.packed_bytes() / 4);
  group.Add(gemm_.EffortOfWeights(pixels));
  return Effort().Add(Task::kCall).Add(group, static_cast<double>(shape_.groups()));
}

size_t Im2colConv::packed_scratch_bytes() const {
  return constant_filter_ ? 0 : RoundUp(gemm_.packed_bytes(), kCacheLine);
}

size_t Im2colConv::scratch_bytes() const {
  return packed_scratch_bytes() + DenseScratchBytes(gemm_) + gemm_.scratch_bytes(tile_rows_);
}

int64_t Im2colConv::work() const {
  return static_cast<int64_t>(splits_panels_ ? DivideUp(gemm_.panels(), gemm_.block_panels())
                                             : DivideUp<size_t>(shape_.output_pixels(), gemm_.unit_rows()));
}

Panels Im2colConv::PackPanels(const std::byte* filter) const {
  if (widening_ == 1) return gemm_.Pack(filter, shape_.groups());
  return gemm_.Pack(WidenFilter(original_, widening_, filter, gemm_.spec().weight_zero_point).data());
}

Im2colConv::Stages Im2colConv::MakeStages(const Panels* panels, ConstTensorRef bias, const ConvParams& params) const {
  const size_t channels = gemm_.spec().channels;
  // Weights that come at run time may be any. They need no total, since their rows are less the zero point itself.
  const auto magnitude = static_cast<int32_t>(gemm_.LargestWeight() * gemm_.spec().depth);
  const std::vector unknown(panels ? 0 : channels, WeightSums{0, magnitude});
  Stages stages;
  for (size_t first = 0; std::cmp_less(first, shape_.output_channels); first += channels) {
    const auto weights = panels ? std::span(panels->sums).subspan(first, channels) : std::span(unknown);
    stages.by_group.push_back(MakeStage(gemm_.target(), original_, first, weights, gemm_.input_offset(), bias, params));
  }
  return stages;
}

void Im2colConv::Run(const Weights& weights, const ConvBuffers& buffers, int64_t begin, int64_t end) const {
  assert(0 <= begin && begin <= end && end <= work());
  const auto part = [&](size_t unit, size_t size) { return Range{begin * unit, std::min(end * unit, size)}; };
  const auto all_pixels = static_cast<size_t>(shape_.output_pixels());
  const Range pixels = splits_panels_ ? Range{0, all_pixels} : part(gemm_.unit_rows(), all_pixels);
  const Range panels = splits_panels_ ? part(gemm_.block_panels(), gemm_.panels()) : Range{0, gemm_.panels()};
  RunPart(weights, buffers, pixels, panels);
}

void Im2colConv::RunLines(const Weights& weights, const ConvBuffers& buffers, size_t image, Range lines) const {
  const size_t top = image * shape_.output_height, width = shape_.output_width;
  RunPart(weights, buffers, {(top + lines.begin) * width, (top + lines.end) * width}, {0, gemm_.panels()});
}

void Im2colConv::RunPart(const Weights& weights, const ConvBuffers& buffers, Range pixels, Range panels) const {
  // Tiles of equal size, since a small last one would read all the weights for little work.
  const size_t rows = pixels.size() <= tile_rows_
                          ? tile_rows_
                          : RoundUp(DivideUp(pixels.size(), DivideUp(pixels.size(), tile_rows_)), gemm_.unit_rows());

  for (size_t group = 0; group < weights.stages->by_group.size(); ++group) {
    int8_t* packed = nullptr;
    if (constant_filter_) {
      packed = weights.panels->data.As<int8_t>() + group * gemm_.packed_bytes();
    } else {
      WeightMatrix matrix = buffers.filter;
      matrix.data += group * gemm_.spec().channels * matrix.channel_stride;
      packed = reinterpret_cast<int8_t*>(buffers.scratch);
      gemm_.Pack(matrix, packed);
    }
    for (size_t first = pixels.begin; first < pixels.end; first += rows) {
      RunTile(weights.stages->by_group[group], packed, buffers, group, {first, std::min(first + rows, pixels.end)},
              panels);
    }
  }
}

PreparedRows Im2colConv::PrepareRows(const std::byte* input, size_t group, Range pixels, std::byte* scratch) const {
  if (shape_.is_pointwise() && gemm_.spec().depth % 4 == 0) {
    const std::byte* const raw = input + pixels.begin * gemm_.raw_row_bytes();
    return gemm_.takes_raw_rows() ? gemm_.AsPrepared(raw, pixels.size()) : gemm_.Prepare(raw, pixels.size(), scratch);
  }
  if (shape_.is_pointwise() && pixels.size() == 1) {
    const size_t bytes = gemm_.spec().depth * shape_.input_element_bytes();
    std::memcpy(scratch, input + pixels.begin * bytes, bytes);
    return gemm_.Prepare(scratch, 1, scratch);
  }
  const std::optional<uint8_t> offset = gemm_.plain_offset();
  gather_(shape_,
          {input, static_cast<int64_t>(group), static_cast<int64_t>(pixels.begin), static_cast<int64_t>(pixels.size()),
           gemm_.spec().input_zero_point, offset.value_or(0), scratch, gemm_.raw_row_bytes()});
  return offset ? gemm_.AsPrepared(scratch, pixels.size()) : gemm_.Prepare(scratch, pixels.size(), scratch);
}

void Im2colConv::RunTile(const OutputStage& stage, const int8_t* packed, const ConvBuffers& buffers, size_t group,
                         Range pixels, Range panels) const {
  std::byte* const dense_scratch = buffers.scratch + packed_scratch_bytes();

  const size_t channels = gemm_.spec().channels, first_channel = group * channels;
  const size_t element_bytes = stage.element_bytes(), pixel_bytes = shape_.output_channels * element_bytes;
  RunDense(gemm_, stage,
           {.rows = PrepareRows(buffers.input, group, pixels, dense_scratch + DenseScratchBytes(gemm_)),
            .packed = packed,
            .panels = panels,
            .output = buffers.output + pixels.begin * pixel_bytes + first_channel * element_bytes,
            .row_bytes = pixel_bytes,
            .scratch = dense_scratch});
  if (widening_ > 1) {
    return buffers.finish({pixels.begin * widening_, pixels.end * widening_},
                          {0, static_cast<size_t>(original_.output_channels)});
  }
  buffers.finish(pixels, {first_channel + panels.begin * gemm_.lanes(),
                          first_channel + std::min(panels.end * gemm_.lanes(), channels)});
}

}  // namespace bitlane::highway
