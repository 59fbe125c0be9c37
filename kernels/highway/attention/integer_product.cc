// The integer forms of Product.
//
// Words hold the operands less their zero points. Bytes cannot, so they hold a' and b', which differ from the operands
// by an offset. With the zero points za and zb moved by the same offsets, a sum over K elements is, modulo 2^32,
//   sum(a' b') - zb sum(a') - za sum(b') + K za zb,
// and all but the first term go into the values that the microkernel starts from.
#include <algorithm>
#include <cassert>
#include <cstdint>
#include <optional>

#include "kernels/amx/tile_gemm.h"
#include "kernels/highway/attention/product.h"

namespace bitlane::highway {
namespace {

// Of one panel. An OutputStage reads up to five rows past the last.
constexpr size_t kPanelSums = (kProductBlockRows + 5) * kMostLanes;

constexpr int32_t kNoTerms[2 * kMostLanes] = {};

// The sums of a block's rows for two panels, each [rows][lanes].
struct PanelSums {
  explicit PanelSums(size_t lanes) {
    for (size_t row = 0; row < kProductBlockRows; ++row) rows[row] = reinterpret_cast<std::byte*>(of[0] + row * lanes);
  }

  alignas(kCacheLine) int32_t of[2][kPanelSums];
  std::byte* rows[kProductBlockRows];
};

// Where a block's output lies: runs of evenly spaced rows.
class OutputRuns {
 public:
  OutputRuns(const Product::Block& block, size_t element_bytes) {
    const auto add = [&](size_t done, int64_t place, StridedView::Axis run) {
      runs_[count_++] = {done, static_cast<size_t>(run.size), block.output.data + place * element_bytes,
                         run.stride * element_bytes};
    };
    block.output.ForEachRun(block.rows, add);
  }

  struct Run {
    size_t first_row, rows;
    std::byte* output;
    size_t row_bytes;
  };
  const Run* begin() const { return runs_; }
  const Run* end() const { return runs_ + count_; }

 private:
  Run runs_[kProductBlockRows];
  size_t count_ = 0;
};

}  // namespace

void Product::SetColumnTerms(std::byte* panels) const {
  const size_t lanes = plan_.lanes;
  const auto za = static_cast<uint32_t>(plan_.product.a_zero_point - a_conversion_.offset);
  const auto zb = static_cast<uint32_t>(plan_.product.b_zero_point - b_conversion_.offset);
  auto* terms = reinterpret_cast<int32_t*>(panels + plan_.panels() * plan_.panel_bytes());
  for (size_t panel = 0; panel < plan_.panels(); ++panel, panels += plan_.panel_bytes(), terms += lanes) {
    tiles_.sum_columns(panels, plan_.groups(), terms);
    for (size_t lane = 0; lane < lanes; ++lane) {
      const uint32_t term = za * (static_cast<uint32_t>(plan_.product.depth) * zb - static_cast<uint32_t>(terms[lane]));
      terms[lane] = static_cast<int32_t>(static_cast<uint32_t>(stage_->initial(panel)[lane]) + term);
    }
  }
}

void Product::MultiplyIntegers(const Block& block, const std::byte* panels, std::byte* scratch) const {
  const size_t lanes = plan_.lanes, panel_bytes = plan_.panel_bytes(), panel_count = plan_.panels();
  const size_t even = RoundUp(block.rows, 2);
  const RowPointers rows = PackRows(a_conversion_, block.a.Find(block.rows, plan_.a_type), block.rows, scratch);
  const int32_t* initial = stage_->initial(0);
  int32_t row_terms[kProductBlockRows] = {};
  if (plan_.form == ProductForm::kBytes) {
    initial = reinterpret_cast<const int32_t*>(panels + panel_count * panel_bytes);
    const auto minus_zb = static_cast<uint32_t>(b_conversion_.offset - plan_.product.b_zero_point);
    for (size_t row = 0; row < even && minus_zb != 0; ++row) {
      row_terms[row] = static_cast<int32_t>(minus_zb * a_kernels_.sum_magnitudes(rows[row], plan_.row_bytes()));
    }
  }

  // Packed rows and panels are padded to whole tiles already.
  static_assert(kProductBlockRows % amx::kTileSize == 0);
  std::optional<amx::TileScope> amx_scope;
  if (plan_.UsesAmx(block.rows)) amx_scope.emplace();

  PanelSums sums(lanes);
  const OutputRuns runs(block, stage_->element_bytes());
  const OutputStage::Writer writer(*stage_);
  for (size_t panel = 0, groups = plan_.groups(); panel < panel_count; panel += 2) {
    const size_t count = std::min<size_t>(2, panel_count - panel);
    if (amx_scope) {
      amx::Multiply({.rows = rows[0],
                     .row_bytes = plan_.row_bytes(),
                     .row_count = block.rows,
                     .signed_rows = false,
                     .quads = groups,
                     .weights = reinterpret_cast<const int8_t*>(panels + panel * panel_bytes),
                     .panel_bytes = panel_bytes,
                     .panels = count,
                     .initial = initial + panel * lanes,
                     .row_terms = b_conversion_.offset != plan_.product.b_zero_point ? row_terms : nullptr,
                     .sums = sums.of[0],
                     .panel_sums = kPanelSums,
                     .upcoming = nullptr});
    } else {
      tiles_.multiply[static_cast<size_t>(plan_.form)]({rows.data(), sums.rows, even, 0, groups,
                                                        panels + panel * panel_bytes, panel_bytes, count * lanes, 0,
                                                        sizeof(sums.of[0]), initial + panel * lanes, row_terms});
    }
    for (size_t p = 0; p < count; ++p) {
      for (const auto& run : runs) {
        writer.Store(panel + p, sums.of[p] + run.first_row * lanes, run.rows, run.output, run.row_bytes);
      }
    }
  }
}

// No sum passes the row's magnitudes times the largest element of b. Probabilities add up to about 2^15, so for them
// that fits 32 bits. Other rows are split into their high and low bytes, whose products are summed apart, 256 at a
// time: 256 * 255 * 2^15 is below 2^31.
void Product::MultiplyWide(const Block& block, const std::byte* panels, std::byte* scratch) const {
  assert(plan_.product.depth <= ProductPlan::kMostWideDepth);
  const size_t lanes = plan_.lanes, panel_bytes = plan_.panel_bytes(), panel_count = plan_.panels();
  const size_t even = RoundUp(block.rows, 2), row_bytes = plan_.row_bytes(), groups = plan_.groups();
  const RowPointers rows = PackRows(a_conversion_, block.a.Find(block.rows, plan_.a_type), block.rows, scratch);
  const bool split = std::any_of(rows.begin(), rows.begin() + block.rows, [&](const std::byte* row) {
    return a_kernels_.sum_magnitudes(row, row_bytes) * plan_.largest_b > INT32_MAX;
  });
  RowPointers low_rows;
  if (split) {
    a_kernels_.split_words(scratch, even * row_bytes, scratch + even * row_bytes);
    for (size_t row = 0; row < even; ++row) low_rows[row] = rows[row] + even * row_bytes;
  }

  const std::optional<Requantization>& output = plan_.product.requantization;
  const bool in_vectors = output && output->type == ElementType::kInt16 && output->rounding == Rounding::kSingle &&
                          output->scales.size() == 1 && output->scales[0].shift >= 1;
  PanelSums sums(lanes);
  alignas(kCacheLine) int64_t wide[2][kPanelSums];
  const OutputRuns runs(block, stage_->element_bytes());
  for (size_t panel = 0; panel < panel_count; panel += 2) {
    const size_t count = std::min<size_t>(2, panel_count - panel), step = split ? 128 : groups;
    for (size_t group = 0; group < groups; group += step) {
      const auto add = [&](const RowPointers& part, int shift, bool first) {
        tiles_.multiply[static_cast<size_t>(ProductForm::kWords)](
            {part.data(), sums.rows, even, group, std::min(group + step, groups), panels + panel * panel_bytes,
             panel_bytes, count * lanes, 0, sizeof(sums.of[0]), kNoTerms});
        for (size_t p = 0; p < count; ++p) tiles_.add_wide(sums.of[p], block.rows * lanes, shift, first, wide[p]);
      };
      add(rows, split ? 8 : 0, group == 0);
      if (split) add(low_rows, 0, false);
    }
    for (size_t p = 0; p < count; ++p) {
      const size_t column = (panel + p) * lanes;
      for (const auto& run : runs) {
        const int64_t* totals = wide[p] + run.first_row * lanes;
        if (in_vectors) {
          tiles_.requantize_wide(*output, totals, run.rows, plan_.product.columns - column,
                                 run.output + column * sizeof(int16_t), run.row_bytes);
        } else {
          stage_->StoreWide(panel + p, totals, run.rows, run.output, run.row_bytes);
        }
      }
    }
  }
}

}  // namespace bitlane::highway
