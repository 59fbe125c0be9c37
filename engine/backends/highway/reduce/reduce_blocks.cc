#include "engine/backends/highway/reduce/reduce_blocks.h"

#include "graph/ops/views.h"

namespace bitlane::highway {

ReduceBlocks::ReduceBlocks(const TensorType& input, std::span<const int> axes)
    : element_bytes_(Traits(input.element).bytes), bytes_(input.bytes()) {
  int64_t stride = input.count();
  for (int axis = 0; axis < input.rank(); ++axis) {
    stride /= input.shape[axis];
    (std::ranges::count(axes, axis) > 0 ? outer_ : results_).axes.push_back({input.shape[axis], stride});
  }
  results_ = Simplified(results_);
  outer_ = Simplified(outer_);
  if (!outer_.axes.empty()) {
    length_ = outer_.axes.back().size;
    stride_ = outer_.axes.back().stride;
    outer_.axes.pop_back();
    if (stride_ == 1) layout_ = kAlong;
  }
  // A unit reads about 16K elements, which repays a call. Across results it takes at least a few cache lines' worth.
  constexpr int64_t kUnitElements = 1 << 14;
  const int64_t least = layout_ == kAlong ? 8 : 256;
  unit_ = std::min(RoundUp(DivideUp(kUnitElements, elements()), least), kMostResults);
}

Effort ReduceBlocks::EffortOf(const Site& site, double instructions, double per_row) const {
  const auto lanes = static_cast<int64_t>(site.cpu().lanes),
             run = results_.axes.empty() ? 1 : results_.axes.back().size;
  const double per_block =
      layout_ == kAlong
          ? static_cast<double>(run) * (instructions * static_cast<double>(DivideUp(length_, lanes)) + per_row)
          : instructions * static_cast<double>(DivideUp(run, lanes) * length_);
  const int64_t blocks = results_.count() / run * outer_.count();
  return site.OnePass()
      .Add(Task::kScalar, 0.4, results_.count())
      .Add(Task::kScalar, 30, blocks)
      .Add(Task::kInstruction, blocks, per_block);
}

}  // namespace bitlane::highway
