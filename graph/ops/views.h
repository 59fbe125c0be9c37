// What the layout ops do to a StridedView. `shape` is that of the tensor whose elements the view lists, and is not
// empty. Each gives nothing if the result is no StridedView, as when a reshape cuts across the axes of a transpose.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "base/strided_view.h"
#include "base/tensor_ref.h"
#include "graph/op.h"

namespace bitlane {

// With as few axes as can be. Every function here gives and expects views in this form.
StridedView Simplified(const StridedView& view);

inline StridedView EvenlySpaced(int64_t count, int64_t stride = 1) { return Simplified({0, {{count, stride}}}); }

// The elements of a tensor of shape `from`, when it is broadcast to `to`.
StridedView BroadcastView(std::span<const int64_t> from, std::span<const int64_t> to);

// Whether ViewAfter knows the op: a Reshape, a Transpose, a Tile or a Slice.
bool HasView(const Op& op);
std::optional<StridedView> ViewAfter(const Op& op, const StridedView& view, const Shape& shape);

// The view of a gather along one axis, whose indices are the places of `indices`.
std::optional<StridedView> ViewAlong(size_t axis, const StridedView& indices, const StridedView& view,
                                     const Shape& shape);

// Takes the innermost `size` places off a view, which is left with the first of each such run. Returns their stride.
std::optional<int64_t> TakeInnermost(StridedView& view, int64_t size);

}  // namespace bitlane
