#include "kernels/highway/gemm/dense.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <utility>
#include <vector>

namespace bitlane::highway {
namespace {

// Smaller weights are not worth prefetching.
constexpr size_t kLeastPrefetchedBytes = size_t{8} << 10;

size_t SumsBytes(const Gemm& gemm) {
  return RoundUp((kMostBlockPanels * kBlockRows + 1) * gemm.lanes() * sizeof(int32_t), kCacheLine);
}

// The rows take turns on a stretch of panels, so that later ones find the weights in L2. A lone row gains from long
// streams instead.
size_t StretchOf(const Gemm& gemm, size_t rows) {
  constexpr size_t kShortest = 4, kLongest = 128;  // The kernels take four panels at a time.
  if (rows == 1) return kLongest;
  const size_t in_cache = gemm.cpu().l2_bytes / 2 / (gemm.packed_bytes() / gemm.panels());
  return std::clamp(in_cache / kShortest * kShortest, kShortest, kLongest);
}

void RunSingleRows(const Gemm& gemm, const OutputStage& stage, const DenseCall& call) {
  const size_t stretch = StretchOf(gemm, call.rows.count);
  auto* const sums = reinterpret_cast<int32_t*>(call.scratch);
  const size_t stretches = DivideUp(call.panels.size(), stretch), lanes = gemm.lanes();
  const OutputStage::Writer writer(stage);
  for (size_t i = 0; i < stretches; ++i) {
    const size_t first = call.panels.begin + (call.order == PanelOrder::kBackwards ? stretches - 1 - i : i) * stretch;
    const Range panels = {first, std::min(first + stretch, call.panels.end)};
    const size_t channels = std::min(panels.end * lanes, gemm.spec().channels) - first * lanes;
    for (size_t row = 0; row < call.rows.count; ++row) {
      gemm.MultiplyRow(call.rows, row, call.packed, panels, stage.initial(first), sums);
      writer.StoreRow(first, sums, channels,
                      call.output + row * call.row_bytes + first * lanes * stage.element_bytes());
    }
  }
}

}  // namespace

OutputStage MakeDenseStage(const Gemm& gemm, std::span<const WeightSums> weights, std::span<const int64_t> bias,
                           ElementType accumulator, std::optional<Requantization> requantization) {
  assert(bias.size() == gemm.spec().channels && (weights.empty() || weights.size() == bias.size()));
  std::vector<ChannelSums> sums(bias.size());
  for (size_t c = 0; c < sums.size(); ++c) {
    sums[c] = weights.empty() ? ChannelSums{bias[c], gemm.WorstBound()} : gemm.Fold(weights[c], bias[c]);
  }
  return {gemm.target(), sums, accumulator, std::move(requantization)};
}

// The sums, the wide sums, and the unpacked weights.
size_t DenseScratchBytes(const Gemm& gemm) { return 3 * SumsBytes(gemm) + gemm.unpacked_bytes(); }

void RunDense(const Gemm& gemm, const OutputStage& stage, const DenseCall& call) {
  assert(call.rows.count <= kMostDenseRows);
  if (gemm.spec().single_rows && !stage.needs_wide_sums()) return RunSingleRows(gemm, stage, call);
  auto* const sums = reinterpret_cast<int32_t*>(call.scratch);
  auto* const wide_sums = reinterpret_cast<int64_t*>(call.scratch + SumsBytes(gemm));
  const size_t panel_sums = kBlockRows * gemm.lanes(),
               step = call.rows.count < 4 ? kMostBlockPanels : gemm.block_panels(call.rows.form);
  const size_t blocks = DivideUp(call.panels.size(), step);
  // A lone panel waits for its loads, so five are taken as three and two.
  const bool evens_out = step == 4 && blocks > 1 && call.panels.size() % step == 1;
  const auto start_of = [&](size_t block) {
    return std::min(call.panels.begin + block * step, call.panels.end) - (evens_out && block + 1 == blocks ? 1 : 0);
  };
  const bool prefetches = gemm.packed_bytes() >= kLeastPrefetchedBytes && call.order == PanelOrder::kPrefetching;
  std::optional<amx::TileScope> tiles;
  if (gemm.UsesTiles(call.rows.count)) tiles.emplace();

  // The outliers of each block of rows, found once for all panels.
  std::array<std::span<const Outlier>, kMostDenseRows / kBlockRows> outliers;
  auto rest = call.rows.outliers.begin();
  for (size_t i = 0; rest != call.rows.outliers.end(); ++i) {
    const auto end = std::ranges::lower_bound(rest, call.rows.outliers.end(), (i + 1) * kBlockRows, {}, &Outlier::row);
    outliers[i] = {std::exchange(rest, end), end};
  }

  const OutputStage::Writer writer(stage);
  PreparedRows rows = call.rows;
  for (size_t block = 0; block < blocks; ++block) {
    const size_t index = call.order == PanelOrder::kBackwards ? blocks - 1 - block : block, panel = start_of(index);
    const Range panels = {panel, start_of(index + 1)};
    const int8_t* const weights = gemm.BytePanels(call.packed, panels, call.scratch + 3 * SumsBytes(gemm));
    if (gemm.TryMultiplyToBytes(call.rows, {0, rows.count, weights, panels.size(), prefetches}, stage.initial(panel),
                                writer.InRegisters(panel, panels.size(), call.output, call.row_bytes)))
      continue;
    for (size_t row = 0; row < rows.count; row += kBlockRows) {
      const Gemm::Part part = {row, std::min(kBlockRows, rows.count - row), weights, panels.size(),
                               prefetches && row == 0};
      std::byte* const output = call.output + row * call.row_bytes;
      if (stage.needs_wide_sums()) {
        gemm.MultiplyWide(rows, part, sums, wide_sums);
        for (size_t c = 0; c < part.panels; ++c) {
          stage.StoreWide(panel + c, wide_sums + c * panel_sums, part.rows, output, call.row_bytes);
        }
      } else {
        rows.outliers = outliers[row / kBlockRows];
        gemm.Multiply(rows, part, stage.initial(panel), sums);
        for (size_t c = 0; c < part.panels; ++c)
          writer.Store(panel + c, sums + c * panel_sums, part.rows, output, call.row_bytes);
      }
    }
  }
}

}  // namespace bitlane::highway
