#pragma once

#include "engine/backend.h"

namespace bitlane::highway {

// Our own vector kernels, for integer nodes.
extern const Backend kBackend;

}  // namespace bitlane::highway
