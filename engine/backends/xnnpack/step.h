#pragma once

#include <memory>
#include <vector>

#include "engine/backend.h"
#include "engine/backends/xnnpack/layer.h"

namespace bitlane::xnnpack {

// A step whose units of work are the bands of `layer`. XNNPACK loses NaN, so a band that meets a value that is not
// finite is computed by the reference kernels.
absl::StatusOr<std::unique_ptr<Step>> PrepareStep(const Layer& layer, const std::vector<Band>& bands, int64_t target);

}  // namespace bitlane::xnnpack
