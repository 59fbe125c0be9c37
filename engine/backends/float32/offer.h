// What the backends share that hand float32 nodes to a library.
#pragma once

#include "engine/backend.h"
#include "engine/backends/float32/layer.h"
#include "engine/backends/float32/step.h"

namespace bitlane::float32 {

struct Library {
  // The nanoseconds of its arithmetic for a layer, apart from the trips to memory; or why it declines.
  absl::StatusOr<double> (*estimate)(const Layer& layer);
  MakeKernel make;
};

// For the site's node, with the next one if that is a Clamp which it can take.
Offers OfferLayer(const Site& site, const Library& library);

}  // namespace bitlane::float32
