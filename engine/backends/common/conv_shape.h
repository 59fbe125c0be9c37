#pragma once

#include "engine/dispatch/backend.h"
#include "kernels/highway/conv/conv_shape.h"

namespace bitlane::highway {

// For a node that slides `filter` over its first input. Both that and its output are NHWC, and the filter is OHWI.
ConvShape ConvShapeAt(const Site& site, const TensorType& filter, const Window& window, ElementType accumulator);

// The shape of an integer ops::Conv with 4- or 8-bit weights and a constant bias; else the reason for declining.
absl::StatusOr<ConvShape> ShapeOfConv(const Site& site);

}  // namespace bitlane::highway
