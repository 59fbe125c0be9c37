#pragma once

#include "graph/builder.h"
#include "graph/graph.h"

namespace bitlane::rewrites {

// A strided 1x1 convolution skips most of its input's pixels. If nothing else reads them, as between the stages of a
// ResNet, the convolutions and pointwise nodes before it need not compute them.
absl::StatusOr<Graph> HoistStrides(const Graph& graph, const BuildContext& context);

}  // namespace bitlane::rewrites
