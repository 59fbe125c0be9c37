#include "kernels/highway/dynamic/dynamic_layer.h"

#include <algorithm>
#include <cassert>
#include <optional>

#include "absl/strings/str_cat.h"

namespace bitlane::highway {
namespace {

// A tile's prepared rows should stay in L2. Weights that fit L1 need no more rows than one block to pay for reading.
constexpr size_t kDynamicTileBytes = size_t{224} << 10, kSmallWeightBytes = size_t{16} << 10;

// One row takes so many panels at a time, which makes its streams of weights long. Two or three rows take turns on
// fewer, so that later ones find the weights in L2.
constexpr size_t kPanelsForOneRow = 192, kPanelsForFewRows = 16;

// What sums start from.
constexpr int32_t kZeroSums[kPanelsForOneRow * kMostLanes] = {};

bool IsDense(const ConvShape& shape) { return shape.is_pointwise() && shape.output_pixels() == shape.images; }

GemmSpec DynamicSpec(int64_t target, const ConvShape& shape, int bits) {
  const ElementType weights = bits < 8 ? ElementType::kInt4 : shape.filter_type;
  const auto depth = static_cast<size_t>(shape.depth());
  const auto channels = static_cast<size_t>(shape.output_channels / shape.groups());
  // The check for sums in 16 bits would fail on a first layer's pixels, which fill their range. For a single panel it
  // costs more than it saves.
  const CpuProfile& cpu = ProfileOf(target);
  const bool skips_check = (shape.input_channels <= 4 || channels <= cpu.lanes) && weights == ElementType::kInt8 &&
                           cpu.byte_products == ByteProducts::kPairs;
  return {.weights = weights,
          .depth = depth,
          .channels = channels,
          .words_only = skips_check,
          .single_rows = std::cmp_less_equal(shape.output_pixels(), kMostSingleRows),
          .stored_bits = bits == 8 && IsDense(shape) ? DenseStoredBits(weights, depth) : bits};
}

// INT4 weights need no check in Gemm, which is faster still.
bool MaySuitSignedRows(const Gemm& gemm) {
  const GemmSpec& spec = gemm.spec();
  return gemm.cpu().byte_products == ByteProducts::kPairs && gemm.panels() >= kSignedPanels &&
         spec.weights == ElementType::kInt8 && !spec.words_only && !spec.single_rows;
}

}  // namespace

DynamicLayer::DynamicLayer(int64_t target, const ConvShape& shape, int bits, FloatBounds bounds)
    : shape_(shape),
      bounds_(bounds),
      dense_(IsDense(shape)),
      gemm_(target, DynamicSpec(target, shape, bits)),
      terms_(shape.groups() * gemm_.packed_bytes(), shape.output_channels),
      im2col_(Im2colFor(target)),
      signed_(MaySuitSignedRows(gemm_) ? SignedKernelsFor(target) : nullptr),
      store_(ScalingKernelsFor(target).store) {
  assert(dense_ || bits == 8);
  const auto pixels = static_cast<size_t>(shape.output_pixels());
  split_ = {pixels, gemm_.unit_rows(), gemm_.panels(), kUnitPanels,
            shape.groups() == 1 && gemm_.spec().channels > 2 * pixels};
  const size_t most_rows = gemm_.packed_bytes() <= kSmallWeightBytes ? kBlockRows : 2 * kBlockRows;
  tile_rows_ =
      std::min({RoundUp(kDynamicTileBytes / (2 * gemm_.raw_row_bytes()) + 1, split_.unit_rows), most_rows, pixels});
}

std::string DynamicLayer::name() const {
  return absl::StrCat("dynamic ", shape_.is_pointwise() ? "gemm" : "conv", " int", gemm_.spec().stored_bits);
}

std::string DynamicLayer::layout() const { return absl::StrCat("dynamic ", gemm_.layout()); }

Effort DynamicLayer::effort() const {
  const size_t pixels = split_.rows;
  Effort group = gemm_.EffortOf(pixels);
  group.Add(Task::kStoreWider, pixels, gemm_.panels());
  if (!shape_.is_pointwise()) {
    group.Add(Task::kGatherRun, pixels, shape_.filter_height);
    group.Add(Task::kCopy, pixels, gemm_.raw_row_bytes() / (4 * gemm_.lanes()));
  }
  group.Add(gemm_.EffortOfWeights(pixels));
  return Effort().Add(Task::kCall).Add(group, static_cast<double>(shape_.groups()));
}

size_t DynamicLayer::sums_bytes() const {
  const size_t vectors = std::max({kMostBlockPanels * kBlockRows, kSignedPanels * tile_rows_, kPanelsForOneRow});
  return RoundUp(vectors * gemm_.lanes() * sizeof(int32_t), kCacheLine);
}

// The sums, the unpacked weights, Gemm's scratch, which starts with the im2col rows, and the signed rows.
size_t DynamicLayer::scratch_bytes() const {
  return sums_bytes() + gemm_.unpacked_bytes() + gemm_.scratch_bytes(tile_rows_) +
         (signed_ == nullptr ? 0 : SignedScratchBytes(tile_rows_, gemm_.spec().depth));
}

void DynamicLayer::Pack(const IntegerWeights& weights, const float* bias, std::byte* packed) const {
  void* const sums = terms_.Pack(weights, bias, packed);
  if (const std::optional<BitPanels>& bits = gemm_.bit_panels()) return bits->Pack(weights, packed, sums);
  const size_t depth = gemm_.spec().depth, channels = gemm_.spec().channels;
  for (int64_t group = 0; group < shape_.groups(); ++group) {
    gemm_.Pack({weights.values + group * channels * depth, depth},
               reinterpret_cast<int8_t*>(packed + group * gemm_.packed_bytes()));
  }
  SumByteWeights(weights, static_cast<int32_t*>(sums));
}

void DynamicLayer::Run(const std::byte* packed, const LayerBuffers& buffers, int64_t begin, int64_t end) const {
  const Range pixels = split_.Rows(begin, end), panels = split_.Panels(begin, end);
  const auto image_pixels = static_cast<size_t>(shape_.output_height * shape_.output_width);
  const size_t rows = split_.TileRows(pixels, tile_rows_);
  for (size_t first = pixels.begin, last; first < pixels.end; first = last) {
    const size_t image = dense_ ? first : first / image_pixels;
    last = std::min({first + rows, pixels.end, dense_ ? pixels.end : (image + 1) * image_pixels});
    for (size_t group = 0, groups = dense_ ? 1 : shape_.groups(); group < groups; ++group) {
      const Tile tile = {packed, buffers, group, {first, last}, panels, buffers.input_scales + image};
      if (gemm_.spec().single_rows) {
        RunSingleRows(tile);
      } else if (!TrySignedRows(tile)) {
        RunManyRows(tile);
      }
    }
  }
}

// Writes the tile's raw rows, less `offset`, and returns them.
const std::byte* DynamicLayer::GatherRows(const Tile& tile, uint8_t offset, std::byte* rows) const {
  im2col_(shape_, {tile.buffers.input, static_cast<int64_t>(tile.group), static_cast<int64_t>(tile.pixels.begin),
                   static_cast<int64_t>(tile.pixels.size()), static_cast<int32_t>(tile.scales->zero_point), offset,
                   rows, gemm_.raw_row_bytes()});
  return rows;
}

// The tile's rows, which are in the input itself if that is their matrix, and the step from one to the next.
std::pair<const int8_t*, size_t> DynamicLayer::RawRows(const Tile& tile, std::byte* scratch) const {
  const size_t depth = gemm_.spec().depth;
  if (shape_.is_pointwise()) {
    return {reinterpret_cast<const int8_t*>(tile.buffers.input) + tile.pixels.begin * depth, depth};
  }
  return {reinterpret_cast<const int8_t*>(GatherRows(tile, 0, scratch)), gemm_.raw_row_bytes()};
}

PreparedRows DynamicLayer::PrepareRows(const Gemm& gemm, const Tile& tile) const {
  const size_t depth = gemm.spec().depth, count = tile.pixels.size();
  std::byte* const scratch = RowScratch(tile);
  if (shape_.is_pointwise() && depth % 4 == 0) {
    return gemm.Prepare(tile.buffers.input + tile.pixels.begin * depth, count, scratch);
  }
  if (const std::optional<uint8_t> offset = gemm.plain_offset()) {
    return gemm.AsPrepared(GatherRows(tile, *offset, scratch), count);
  }
  return gemm.Prepare(GatherRows(tile, 0, scratch), count, scratch);
}

void DynamicLayer::RunSingleRows(const Tile& tile) const {
  const PreparedRows rows = PrepareRows(gemm_, tile);
  const auto* weights = reinterpret_cast<const int8_t*>(tile.packed + tile.group * gemm_.packed_bytes());
  const size_t step = rows.count == 1 ? kPanelsForOneRow : kPanelsForFewRows;
  for (size_t panel = tile.panels.begin; panel < tile.panels.end; panel += step) {
    const Range panels = {panel, std::min(panel + step, tile.panels.end)};
    for (size_t row = 0; row < rows.count; ++row) {
      gemm_.MultiplyRow(rows, row, weights, panels, kZeroSums, reinterpret_cast<int32_t*>(tile.buffers.scratch));
      Store(tile, {row, row + 1}, panels, 1, gemm_.input_offset());
    }
  }
  tile.buffers.finish(tile.pixels, ChannelsOf(tile, tile.panels));
}

void DynamicLayer::RunManyRows(const Tile& tile) const {
  // The zero point only tells Gemm where most values lie, so the first row's serves for all.
  GemmSpec spec = gemm_.spec();
  spec.input_zero_point = static_cast<int32_t>(tile.scales->zero_point);
  const Gemm gemm(gemm_.target(), spec);
  const PreparedRows all = PrepareRows(gemm, tile);
  const auto second_block = std::ranges::lower_bound(all.outliers, kBlockRows, {}, &Outlier::row);
  assert(all.count <= 2 * kBlockRows);

  std::optional<amx::TileScope> tiles;
  if (gemm.UsesTiles(all.count)) tiles.emplace();
  const auto* packed = reinterpret_cast<const int8_t*>(tile.packed + tile.group * gemm.packed_bytes());
  const bool prefetches = gemm.packed_bytes() > kSmallWeightBytes;
  ChannelFinisher finisher(tile.buffers, tile.pixels, ChannelsOf(tile, tile.panels));
  for (size_t panel = tile.panels.begin, step = gemm.block_panels(all.form); panel < tile.panels.end; panel += step) {
    const Range panels = {panel, std::min(panel + step, tile.panels.end)};
    const int8_t* const weights = gemm.BytePanels(packed, panels, tile.buffers.scratch + sums_bytes());
    for (size_t row = 0; row < all.count; row += kBlockRows) {
      const Gemm::Part part = {row, std::min(kBlockRows, all.count - row), weights, panels.size(),
                               prefetches && row == 0};
      PreparedRows rows = all;
      rows.outliers =
          row == 0 ? std::span(all.outliers.begin(), second_block) : std::span(second_block, all.outliers.end());
      gemm.Multiply(rows, part, kZeroSums, reinterpret_cast<int32_t*>(tile.buffers.scratch));
      Store(tile, {row, row + part.rows}, panels, kBlockRows, gemm.input_offset());
    }
    finisher.StoredUpTo(ChannelsOf(tile, panels).end);
  }
}

bool DynamicLayer::TrySignedRows(const Tile& tile) const {
  // With a lower zero point most values lie far from 0, and near the least byte, which suits Gemm.
  constexpr float kLeastZeroPoint = -48;
  if (signed_ == nullptr || tile.scales->zero_point < kLeastZeroPoint) return false;
  const size_t count = tile.pixels.size(), panel_bytes = gemm_.packed_bytes() / gemm_.panels();
  const auto [raw, raw_row_bytes] = RawRows(tile, RowScratch(tile));
  const std::optional<SignedRows> rows = signed_->prepare(raw, raw_row_bytes, count, gemm_.spec().depth,
                                                          RowScratch(tile) + gemm_.scratch_bytes(tile_rows_));
  if (!rows) return false;

  const std::byte* const weights = tile.packed + tile.group * gemm_.packed_bytes();
  ChannelFinisher finisher(tile.buffers, tile.pixels, ChannelsOf(tile, tile.panels));
  for (size_t panel = tile.panels.begin; panel < tile.panels.end; panel += kSignedPanels) {
    const Range panels = {panel, std::min(panel + kSignedPanels, tile.panels.end)};
    signed_->multiply(*rows, {weights + panel * panel_bytes, panel_bytes, panels.size()},
                      reinterpret_cast<int32_t*>(tile.buffers.scratch));
    Store(tile, {0, count}, panels, count, 0);
    finisher.StoredUpTo(ChannelsOf(tile, panels).end);
  }
  return true;
}

// Among all the output's channels.
Range DynamicLayer::ChannelsOf(const Tile& tile, Range panels) const {
  const size_t lanes = gemm_.lanes(), channels = gemm_.spec().channels, first = tile.group * channels;
  return {first + panels.begin * lanes, first + std::min(panels.end * lanes, channels)};
}

// The sums at the start of the scratch are those of `rows` of the tile.
void DynamicLayer::Store(const Tile& tile, Range rows, Range panels, size_t panel_rows, int32_t offset) const {
  const Range channels = ChannelsOf(tile, panels);
  const size_t stride = shape_.output_channels;
  store_({.sums = tile.buffers.scratch,
          .panel_rows = panel_rows,
          .rows = rows.size(),
          .channels = channels.size(),
          .offset = offset,
          .input_scales = dense_ ? tile.scales + rows.begin : tile.scales,
          .scale_by_row = dense_,
          .terms = terms_.In(tile.packed).From(channels.begin),
          .bounds = bounds_,
          .output = tile.buffers.output + (tile.pixels.begin + rows.begin) * stride + channels.begin,
          .output_stride = stride});
}

}  // namespace bitlane::highway
