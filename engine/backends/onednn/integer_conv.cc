#include "engine/backends/onednn/integer_conv.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>
#include <vector>

#include "engine/backends/common/conv_shape.h"
#include "engine/backends/common/epilogue.h"
#include "engine/backends/onednn/byte_matmul.h"
#include "engine/backends/onednn/calls.h"
#include "engine/dispatch/weight_store.h"
#include "graph/ops/conv.h"
#include "kernels/highway/conv/im2col.h"
#include "kernels/highway/requantize/output_stage.h"
#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane::onednn {
namespace {

using highway::ConvShape;

bool Has(dnnl::cpu_isa isa) {
  const auto bits = static_cast<unsigned>(isa);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
}

bool HasVnni() { return Has(dnnl::cpu_isa::avx512_core_vnni) || Has(dnnl::cpu_isa::avx2_vnni); }

// The output in tiles of one size, whose sums stay in L2. The last ones are padded.
struct Tiling {
  explicit Tiling(const ConvShape& shape)
      : row_tiles(DivideUp<size_t>(shape.output_pixels(), 128)),
        channel_tiles(DivideUp<size_t>(shape.output_channels, 256)),
        rows(DivideUp<size_t>(shape.output_pixels(), row_tiles)),
        channels(RoundUp(DivideUp<size_t>(shape.output_channels, channel_tiles), highway::kMostLanes)),
        depth(shape.depth()),
        sums(RoundUp(rows * depth, kCacheLine) + 2 * kCacheLine),
        panel(sums + rows * channels * sizeof(int32_t)),
        library(panel + (rows + 5) * kCacheLine),
        end(library + (size_t{128} << 10) + 2 * (sums + panel)) {}

  size_t row_tiles, channel_tiles, rows, channels, depth;
  size_t sums, panel, library, end;  // Offsets in the scratch, which starts with the rows.
};

using PackedTiles = std::vector<AlignedBuffer>;  // By tile of channels.

struct Weights {
  std::shared_ptr<const PackedTiles> tiles;
  std::shared_ptr<const highway::OutputStage> stage;
};

// One tile's weights, with channels of zeros after the filter's last.
std::vector<int8_t> TileOfFilter(const Value& filter, const Tiling& tiling, size_t tile) {
  const size_t size = tiling.channels * tiling.depth, count = filter.type.count();
  const int8_t* all = filter.constant_ref().As<int8_t>();
  std::vector<int8_t> own(all + std::min(tile * size, count), all + std::min((tile + 1) * size, count));
  own.resize(size);
  return own;
}

highway::OutputStage MakeStage(const Site& site, const ConvShape& shape) {
  const ConvParams& params = *site.node().op.As<ops::Conv>();
  const size_t depth = shape.depth();
  std::vector<highway::ChannelSums> sums(shape.output_channels);
  const int64_t padding = params.input_zero_point - Traits(shape.input_type).min;
  for (size_t c = 0; c < sums.size(); ++c) {
    sums[c].bias = site.input(2).constant_ref().Integer(static_cast<int64_t>(c));
    for (const int8_t weight : std::span(site.input(1).constant_ref().As<int8_t>() + c * depth, depth)) {
      sums[c].bias -= padding * weight;
      sums[c].bound += int64_t{255} * std::abs(weight);
    }
  }
  return {site.options.target, sums, shape.accumulator, params.requantization};
}

// A unit of work is one tile.
class ConvStep final : public Step {
 public:
  ConvStep(const Site& site, const ConvShape& shape, ByteMatMul product, Weights weights, highway::Epilogue epilogue)
      : shape_(shape),
        tiling_(shape),
        product_(std::move(product)),
        weights_(std::move(weights)),
        epilogue_(std::move(epilogue)),
        target_(site.options.target),
        zero_point_(site.node().op.As<ops::Conv>()->input_zero_point) {}

  absl::Status Run(const Call& call) const override {
    for (auto unit = static_cast<size_t>(call.begin); std::cmp_less(unit, call.end); ++unit) {
      const size_t first = unit / tiling_.channel_tiles * tiling_.rows, tile = unit % tiling_.channel_tiles;
      const highway::Range pixels = {first, std::min<size_t>(first + tiling_.rows, shape_.output_pixels())};
      if (tile == 0 || std::cmp_equal(unit, call.begin)) PrepareRows(call, pixels);
      Multiply((*weights_.tiles)[tile].data(), call.scratch);
      const highway::Range channels = {tile * tiling_.channels,
                                       std::min<size_t>((tile + 1) * tiling_.channels, shape_.output_channels)};
      Store(call, pixels, channels);
      epilogue_.Apply(call, pixels, channels);
    }
    return absl::OkStatus();
  }

 private:
  void Multiply(const std::byte* weights, std::byte* scratch) const {
    const auto* const rows = reinterpret_cast<const uint8_t*>(scratch);
    auto* const sums = reinterpret_cast<int32_t*>(scratch + tiling_.sums);
    const absl::Status status = Guarded([&] {
      product_.Run(rows, weights, sums, scratch + tiling_.library);
      return absl::OkStatus();
    });
    if (!status.ok()) product_.RunWithoutLibrary(rows, weights, sums);
  }

  void PrepareRows(const Call& call, highway::Range pixels) const {
    const auto least = static_cast<uint8_t>(Traits(shape_.input_type).min);
    highway::Im2colFor(target_)(
        shape_, {call.inputs[0], 0, static_cast<int64_t>(pixels.begin), static_cast<int64_t>(pixels.size()),
                 zero_point_, least, call.scratch, tiling_.depth});
  }

  void Store(const Call& call, highway::Range pixels, highway::Range channels) const {
    const highway::OutputStage& stage = *weights_.stage;
    const highway::OutputStage::Writer writer(stage);
    const size_t lanes = highway::ProfileOf(target_).lanes,
                 pixel_bytes = shape_.output_channels * stage.element_bytes();
    const auto* sums = reinterpret_cast<const int32_t*>(call.scratch + tiling_.sums);
    auto* const panel_sums = reinterpret_cast<int32_t*>(call.scratch + tiling_.panel);
    for (size_t panel = channels.begin / lanes; panel * lanes < channels.end; ++panel, sums += lanes) {
      highway::OutputKernelsFor(target_).extract_panel(sums, pixels.size(), tiling_.channels, stage.initial(panel),
                                                       panel_sums);
      writer.Store(panel, panel_sums, pixels.size(), call.outputs[0] + pixels.begin * pixel_bytes, pixel_bytes);
    }
  }

  ConvShape shape_;
  Tiling tiling_;
  ByteMatMul product_;
  Weights weights_;
  highway::Epilogue epilogue_;
  int64_t target_;
  int32_t zero_point_;
};

absl::StatusOr<std::unique_ptr<Step>> Prepare(const Site& site, const ConvShape& shape,
                                              const highway::Epilogue& epilogue) {
  const Tiling tiling(shape);
  ByteMatMul product(static_cast<int64_t>(tiling.rows), shape.depth(), static_cast<int64_t>(tiling.channels));
  if (product.implementation().starts_with("ref")) return Decline("it has only reference code for this shape");
  if (product.scratch_bytes() > tiling.end - tiling.library) return Decline("it needs too much scratch memory");
  const ConvParams& params = *site.node().op.As<ops::Conv>();
  WeightStore& store = *site.options.weights;
  const Value& filter = site.input(1);
  Weights weights;
  weights.tiles = store.Get<PackedTiles>(store.KeyOf(product.layout(), filter), [&] {
    PackedTiles tiles;
    for (size_t tile = 0; tile < tiling.channel_tiles; ++tile)
      tiles.push_back(product.Pack(TileOfFilter(filter, tiling, tile).data()));
    return tiles;
  });
  // Shared weights are probed again, since another number of rows may get another kernel.
  for (size_t tile = 0; tile < tiling.channel_tiles; ++tile) {
    if (!product.PassesProbe(TileOfFilter(filter, tiling, tile).data(), (*weights.tiles)[tile].data()))
      return Decline(product.implementation(), " is not exact on this CPU");
  }
  weights.stage =
      store.Get<highway::OutputStage>(store.KeyOf("onednn", filter, site.options.target, shape.input_type,
                                                  site.input(2), params.input_zero_point, params.requantization),
                                      [&] { return MakeStage(site, shape); });
  return std::make_unique<ConvStep>(site, shape, std::move(product), std::move(weights), epilogue);
}

// The library's own work has rates of its own. Its microkernels pad the depth, and their sums pass through L2 and are
// then copied into panels.
Effort EffortOf(const highway::CpuProfile& cpu, const ConvShape& shape, const Tiling& tiling) {
  const size_t tiles = tiling.row_tiles * tiling.channel_tiles, rows = tiling.row_tiles * tiling.rows;
  const size_t panels = tiling.channel_tiles * tiling.channels / cpu.lanes, quads = RoundUp(tiling.depth, 64) / 4;
  Effort effort;
  effort.Add(Task::kCall).Add(Task::kLibraryCall, 5.0 / 3, tiles);  // Each also makes a stream and four memory objects.
  if (cpu.has_amx) {
    effort.Add(Task::kLibraryTile, tiling.row_tiles, DivideUp(tiling.rows, 16), quads / 16, panels);
  } else {
    effort.Add(Task::kLibraryProduct, rows, quads, panels);
  }
  return effort.Add(Task::kFarLine, tiling.row_tiles, cpu.FarLines(panels * quads * 4 * cpu.lanes))
      .Add(Task::kFarLine, cpu.FarLines(shape.input_bytes()) + cpu.FarLines(rows * shape.output_channels))
      .Add(Task::kGatherRun, rows, shape.filter_height)
      .Add(Task::kCopy, rows, 2, DivideUp(quads, cpu.lanes) + panels)
      .Add(Task::kStoreBytes, rows, panels);
}

}  // namespace

Offers OfferIntegerConv(const Site& site) {
  BITLANE_ASSIGN_OR_RETURN(const ConvShape shape, highway::ShapeOfConv(site));
  if (shape.input_element_bytes() != 1 || shape.accumulator != ElementType::kInt32)
    return Decline("it has no 16-bit inputs or wider sums");
  if (shape.groups() != 1 || shape.output_pixels() == 0) return Decline("the convolution is grouped or empty");
  if (!site.input(1).constant || shape.filter_type == ElementType::kUint8 ||
      site.node().op.As<ops::Conv>()->weight_zero_point != 0) {
    return Decline("the weights are not constant, signed and symmetric");
  }
  // Reading the weights then takes most of the time, whoever multiplies. It would only pack them again for each shape.
  constexpr int64_t kMostSharedRows = 32;
  if (shape.output_pixels() <= kMostSharedRows &&
      std::ranges::count(site.options.backends, "highway", &Backend::name) > 0)
    return Decline("highway shares one copy of the weights between all shapes");
  if (!HasVnni() && shape.filter_type != ElementType::kInt4)
    return Decline("without VNNI, pairs of int8 products saturate at 16 bits");
  // Without VNNI some of its kernels pass sums through float32.
  const int64_t bound = (shape.depth() * 255) << (Traits(shape.filter_type).bits - 1);
  if (bound > (HasVnni() ? INT32_MAX : 1 << 24)) return Decline("the sums are too large to be proved exact");

  const Tiling tiling(shape);
  const highway::Epilogue epilogue(site);
  Offer offer = {
      .kernel = absl::StrCat("matmul ", shape.TypeNames()),
      .effort = EffortOf(site.cpu(), shape, tiling),
      .prepare = [site, shape, epilogue] { return Building([&] { return Prepare(site, shape, epilogue); }); },
      .work = static_cast<int64_t>(tiling.row_tiles * tiling.channel_tiles),
      .scratch_bytes = tiling.end,
      .prepared_bytes = 2 * tiling.channel_tiles * tiling.channels * RoundUp(tiling.depth, 64) +
                        highway::StageBytes(shape.output_channels),
      .packed = {site.node().inputs[1], site.node().inputs[2]}};
  epilogue.AddTo(offer);
  return std::vector{std::move(offer)};
}

}  // namespace bitlane::onednn
