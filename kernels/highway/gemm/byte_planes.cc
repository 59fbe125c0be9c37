// Gemm's RowForm::kBytePlanes, in which int16 inputs are multiplied by the instructions for signed bytes.
//
// An int16 x is 256 * high + (low - 128) + 128, where `high` is its upper byte as an int8 and `low` is its lower byte
// as a uint8. So `high` and `low - 128` are two int8 digits of x - 128, and the last 128 is an input offset like any
// other, which is folded into the bias. Then
//   sum((x - 128) * w) = 256 * sum(high * w) + sum((low - 128) * w).
// That holds modulo 2^32 for any depth. It also holds in 64 bits, if neither sum on the right wraps.
#include <cassert>

#include "kernels/highway/gemm/gemm.h"

namespace bitlane::highway {
namespace {

constexpr int32_t kPlaneOffset = 128;

// A digit times a weight is at most 2^14 in magnitude, so a plane's sum over this many fits 32 bits.
constexpr size_t kMostPlaneDepth = INT32_MAX >> 14;

}  // namespace

// With VNNI, a quad of each plane takes as many instructions as a quad of words, so only AMX and NEON can gain.
void Gemm::ChooseFormForInt16() {
  if (spec_.words_only || packed_zero_point_ != 0 || spec_.depth > kMostPlaneDepth) return;
  has_tiles_ = cpu_.has_amx && quads_ >= amx::kLeastQuads;
  if (spec_.single_rows || !(has_tiles_ || cpu_.signed_inputs)) return;
  const auto cost_as = [&](RowForm form) {
    best_form_ = form;
    return cpu_.Nanoseconds(EffortOf(kBlockRows));
  };
  const bool planes_pay = cost_as(RowForm::kBytePlanes) < cost_as(RowForm::kWords);
  best_form_ = planes_pay ? RowForm::kBytePlanes : RowForm::kWords;
  offset_ = planes_pay ? kPlaneOffset : 0;
}

// `planes` is aligned, and does not overlap `raw`.
PreparedRows Gemm::SplitIntoPlanes(const int16_t* raw, size_t count, std::byte* planes) const {
  const PreparedRows rows = {RowForm::kBytePlanes, planes, count, 4 * quads_, {}};
  auto* const high = reinterpret_cast<int8_t*>(planes);
  row_kernels_.to_planes(raw, count * rows.row_bytes, high, high + rows.plane_bytes());
  return rows;
}

// Gives the low plane's sums as `low` asks, and calls join(first, high, count) for each panel. `high` has the other
// plane's `count` sums, which belong to those from low.sums[first] on.
template <typename Join>
void Gemm::MultiplyEachPlane(const PreparedRows& rows, GemmBlock low, size_t panels, Join join) const {
  alignas(kCacheLine) int32_t high_sums[kMostBlockPanels * kBlockRows * kMostLanes];
  GemmBlock high = low;
  high.initial = kZeroInitialSums;
  high.sums = high_sums;
  low.rows += rows.plane_bytes();
  low.upcoming = nullptr;
  for (const GemmBlock* block : {&high, &low}) {
    has_tiles_ ? MultiplyOnTiles(*block, panels)
               : kernels_.multiply[static_cast<size_t>(RowForm::kBytesRun1)][panels - 1](*block);
  }
  for (size_t panel = 0; panel < panels; ++panel) {
    const size_t first = panel * kBlockRows * lanes();
    join(first, high_sums + first, low.row_count * lanes());
  }
}

void Gemm::MultiplyPlanes(const PreparedRows& rows, const GemmBlock& block, size_t panels) const {
  MultiplyEachPlane(rows, block, panels, [&](size_t first, const int32_t* high, size_t count) {
    row_kernels_.add_high_sums(high, count, block.sums + first);
  });
}

void Gemm::MultiplyPlanesWide(const PreparedRows& rows, const GemmBlock& block, size_t panels, int64_t* wide) const {
  assert(spec_.depth <= kMostPlaneDepth);
  MultiplyEachPlane(rows, block, panels, [&](size_t first, const int32_t* high, size_t count) {
    for (size_t i = 0; i < count; ++i) wide[first + i] = 256 * int64_t{high[i]} + block.sums[first + i];
  });
}

}  // namespace bitlane::highway
