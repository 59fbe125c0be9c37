#include "engine/backends/highway/layout/progressions.h"

#include "graph/ops/layout.h"

namespace bitlane::highway {

std::optional<std::vector<Progression>> IndexProgressions(const Site& gather, size_t most) {
  const ops::Gather& op = *gather.node().op.As<ops::Gather>();
  if (!gather.input(1).constant || op.batch_axes > 0) return std::nullopt;
  const ConstTensorRef indices = gather.input(1).constant_ref();
  std::vector<Progression> found;
  for (int64_t i = 0, count = indices.count(); i < count; ++i) {
    const int64_t index = indices.Integer(i);
    if (index < 0 || index >= gather.input(0).type.shape[op.axis]) return std::nullopt;
    Progression* const last = found.empty() ? nullptr : &found.back();
    if (last != nullptr && last->size == 1) last->step = index - last->first;
    if (last != nullptr && index == last->first + last->size * last->step) {
      ++last->size;
    } else if (found.size() < most) {
      found.push_back({index, 1, 0});
    } else {
      return std::nullopt;
    }
  }
  return found;
}

}  // namespace bitlane::highway
