#include "kernels/highway/layout/strided_copy.h"

#include <algorithm>
#include <utility>

#include "kernels/highway/layout/transpose_kernels.h"

namespace bitlane::highway {
namespace {

// Innermost first. The first counts bytes, and so is the run.
std::vector<CopyAxis> MergeAxes(size_t element_bytes, const std::vector<CopyAxis>& axes, bool fills) {
  std::vector<CopyAxis> merged = {{element_bytes, fills ? 0 : 1, 1}};
  for (size_t i = axes.size(); i-- > 0;) {
    if (axes[i].size == 1) continue;
    const CopyAxis axis = {axes[i].size, fills ? 0 : axes[i].from, axes[i].to};
    CopyAxis& last = merged.back();
    const auto size = static_cast<ptrdiff_t>(last.size);
    if (axis.from == size * last.from && axis.to == size * last.to) {
      last.size *= axis.size;
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

// One of `parts` shares of `size` positions, in whole grains. The last also takes what is left over.
std::pair<size_t, size_t> ShareOf(size_t size, size_t grain, size_t part, size_t parts) {
  const size_t grains = std::max<size_t>(size / grain, 1);
  return {grains * part / parts * grain, part + 1 == parts ? size : grains * (part + 1) / parts * grain};
}

}  // namespace

StridedCopy::StridedCopy(int64_t target, size_t element_bytes, const std::vector<CopyAxis>& axes, bool fills) {
  std::vector<CopyAxis> merged = MergeAxes(element_bytes, axes, fills);
  bytes_ = 1;
  for (const CopyAxis& axis : merged) bytes_ *= axis.size;
  merged.resize(std::max<size_t>(merged.size(), 3));
  block_ = {merged[0].size, merged[1], merged[2], fills};

  const auto run = static_cast<ptrdiff_t>(block_.run);
  auto outer = std::ranges::find(merged.begin() + 2, merged.end(), run, &CopyAxis::from);
  if (outer != merged.end() && block_.inner.to == run) kernel_ = TransposeFor(target, {block_.run, merged[1], *outer});
  transposes_ = kernel_ != nullptr;
  if (!transposes_) {
    kernel_ = CopyKernelsFor(target, block_.run).copy;
    // The destination's order is best for the caches, unless that leaves a call of the kernel almost nothing to do.
    constexpr size_t kFewRuns = 16;
    outer = merged.begin() + 2;
    if (merged[1].size * outer->size < kFewRuns)
      outer = std::ranges::max_element(outer, merged.end(), {}, &CopyAxis::size);
  }
  block_.outer = *outer;
  merged.erase(outer);
  loops_.assign(merged.rbegin(), merged.rend() - 2);
}

Effort StridedCopy::effort() const {
  const size_t runs = bytes_ / block_.run, calls = runs / (block_.inner.size * block_.outer.size);
  // A turn moves a short run, or transposes about 16 bytes.
  return Effort().Add(Task::kScalar, 8 * calls + (transposes_ ? bytes_ / 16 : runs));
}

void StridedCopy::Loop(size_t level, size_t begin, size_t end, const std::byte* from, std::byte* to) const {
  const CopyAxis& axis = loops_[level];
  for (auto i = static_cast<ptrdiff_t>(begin); std::cmp_less(i, end); ++i) {
    if (level + 1 == loops_.size()) {
      kernel_(block_, from + i * axis.from, to + i * axis.to);
    } else {
      Loop(level + 1, 0, loops_[level + 1].size, from + i * axis.from, to + i * axis.to);
    }
  }
}

void StridedCopy::RunPart(const std::byte* from, std::byte* to, size_t part, size_t parts) const {
  if (!loops_.empty()) {
    const auto [begin, end] = ShareOf(loops_[0].size, 1, part, parts);
    return Loop(0, begin, end, from, to);
  }
  // These grains keep a part long enough for the kernel that was chosen for the whole, and cover whole cache lines.
  constexpr size_t kRunGrain = 2 * kFillPatternBytes, kTransposeGrain = 64;
  CopyBlock block = block_;
  CopyAxis run = {block.run, block.fills ? 0 : 1, 1};
  const bool along_inner = transposes_ ? block.inner.size > block.outer.size : block.outer.size == 1;
  CopyAxis& axis = !along_inner ? block.outer : block.inner.size > 1 ? block.inner : run;
  const auto [begin, end] = ShareOf(axis.size,
                                    &axis == &run ? kRunGrain
                                    : transposes_ ? kTransposeGrain
                                                  : 1,
                                    part, parts);
  if (begin == end) return;
  axis.size = end - begin;
  block.run = run.size;
  kernel_(block, from + static_cast<ptrdiff_t>(begin) * axis.from, to + static_cast<ptrdiff_t>(begin) * axis.to);
}

}  // namespace bitlane::highway
