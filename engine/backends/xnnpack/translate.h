#pragma once

#include "absl/status/statusor.h"
#include "engine/backends/xnnpack/layer.h"
#include "engine/backends/xnnpack/runtime.h"

namespace bitlane::xnnpack {

// Whether XNNPACK can apply a Clamp as part of the op.
bool TakesClamp(const Op& op);

// Whether the layer's output is sure to hold a value that is not finite wherever the reference's holds a NaN. If not,
// the two agree on finite inputs.
bool ShowsNan(const Layer& layer);

// The subgraph that computes a layer, or why there is none. It borrows the layer's weights.
absl::StatusOr<Subgraph> Translate(const Layer& layer);

}  // namespace bitlane::xnnpack
