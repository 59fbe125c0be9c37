#pragma once

#include <optional>

#include "engine/dispatch/backend.h"
#include "graph/ops/elementwise.h"

namespace bitlane::float32 {

// The Clamp that comes next, if nothing else reads the site's output and its bounds differ.
inline std::optional<ops::Clamp> FollowingClamp(const Site& site) {
  if (!site.FeedsOnlyNext()) return std::nullopt;
  const auto* clamp = site.Next().node().op.As<ops::Clamp>();
  if (clamp == nullptr || !(static_cast<float>(clamp->min) < static_cast<float>(clamp->max))) return std::nullopt;
  return *clamp;
}

}  // namespace bitlane::float32
