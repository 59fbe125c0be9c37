#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/dispatch/backend.h"

namespace bitlane::highway {

// `size` positions from `first`, `step` apart.
struct Progression {
  int64_t first, size, step;
};

// The constant indices of a Gather as consecutive progressions. Nothing if they are not constant, belong to batches,
// are out of range, or take more than `most` progressions.
std::optional<std::vector<Progression>> IndexProgressions(const Site& gather, size_t most);

}  // namespace bitlane::highway
