#include "graph/ops/views.h"

#include <algorithm>
#include <vector>

#include "graph/ops/layout.h"

namespace bitlane {
namespace {

using ViewAxes = std::vector<StridedView::Axis>;

// Takes axes of `size` places in all off the end of `axes`, splitting one if need be.
std::optional<ViewAxes> TakeAxes(ViewAxes& axes, int64_t size) {
  ViewAxes taken;
  while (size > 1) {
    StridedView::Axis& last = axes.back();
    const int64_t part = std::min(size, last.size);
    if (size % part != 0 || last.size % part != 0) return std::nullopt;
    taken.insert(taken.begin(), {part, last.stride});
    last = {last.size / part, last.stride * part};
    if (last.size == 1) axes.pop_back();
    size /= part;
  }
  return taken;
}

// The view's axes that make up each axis of `shape`.
std::optional<std::vector<ViewAxes>> GroupAxes(ViewAxes axes, const Shape& shape) {
  std::vector<ViewAxes> groups(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    const std::optional<ViewAxes> group = TakeAxes(axes, shape[axis]);
    if (!group) return std::nullopt;
    groups[axis] = *group;
  }
  return groups;
}

// Keeps these positions of one axis of a tensor, and adds the first one's place to `offset`. Returns false if the axis
// does not have one stride.
bool PickPositions(const StridedView& positions, ViewAxes& group, int64_t& offset) {
  if (group.size() > 1) return false;
  const int64_t stride = group.empty() ? 0 : group[0].stride;
  offset += positions.offset * stride;
  group = positions.axes;
  for (StridedView::Axis& axis : group) axis.stride *= stride;
  return true;
}

}  // namespace

StridedView Simplified(const StridedView& view) {
  StridedView result = {view.offset};
  for (const StridedView::Axis& axis : view.axes) {
    if (axis.size == 1) continue;
    if (!result.axes.empty() && result.axes.back().stride == axis.size * axis.stride) {
      result.axes.back() = {result.axes.back().size * axis.size, axis.stride};
    } else {
      result.axes.push_back(axis);
    }
  }
  return result;
}

StridedView BroadcastView(std::span<const int64_t> from, std::span<const int64_t> to) {
  StridedView view;
  int64_t stride = 1;
  for (int64_t back = 1; back <= std::ssize(to); ++back) {
    const int64_t own = back <= std::ssize(from) ? from.end()[-back] : 1;
    view.axes.insert(view.axes.begin(), {to.end()[-back], own == 1 ? 0 : stride});
    stride *= own;
  }
  return Simplified(view);
}

bool HasView(const Op& op) { return op.IsOneOf<ops::Reshape, ops::Transpose, ops::Tile, ops::Slice>(); }

std::optional<StridedView> ViewAfter(const Op& op, const StridedView& view, const Shape& shape) {
  if (op.As<ops::Reshape>() != nullptr) return view;
  const std::optional<std::vector<ViewAxes>> groups = GroupAxes(view.axes, shape);
  if (!groups) return std::nullopt;
  const auto* transpose = op.As<ops::Transpose>();
  StridedView result = {view.offset};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    ViewAxes group = (*groups)[transpose != nullptr ? transpose->permutation[axis] : axis];
    if (const auto* tile = op.As<ops::Tile>()) group.insert(group.begin(), {tile->multiples[axis], 0});
    if (const auto* slice = op.As<ops::Slice>()) {
      const StridedView positions = Simplified({slice->start[axis], {{slice->size[axis], slice->step[axis]}}});
      if (positions != EvenlySpaced(shape[axis]) && !PickPositions(positions, group, result.offset))
        return std::nullopt;
    }
    result.axes.insert(result.axes.end(), group.begin(), group.end());
  }
  return Simplified(result);
}

std::optional<StridedView> ViewAlong(size_t axis, const StridedView& indices, const StridedView& view,
                                     const Shape& shape) {
  std::optional<std::vector<ViewAxes>> groups = GroupAxes(view.axes, shape);
  StridedView result = {view.offset};
  if (!groups || !PickPositions(indices, (*groups)[axis], result.offset)) return std::nullopt;
  for (const ViewAxes& group : *groups) result.axes.insert(result.axes.end(), group.begin(), group.end());
  return Simplified(result);
}

std::optional<int64_t> TakeInnermost(StridedView& view, int64_t size) {
  const std::optional<ViewAxes> taken = TakeAxes(view.axes, size);
  if (!taken || taken->size() > 1) return std::nullopt;
  return taken->empty() ? 1 : taken->front().stride;
}

}  // namespace bitlane
