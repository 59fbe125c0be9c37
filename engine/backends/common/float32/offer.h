// What the backends share that hand float32 nodes to a library.
#pragma once

#include "engine/backends/common/float32/layer.h"
#include "engine/backends/common/float32/step.h"
#include "engine/dispatch/backend.h"

namespace bitlane::float32 {

// About what a library takes for a layer.
struct Needs {
  Effort effort = {};       // Of its arithmetic, apart from the trips to memory.
  size_t kernel_bytes = 0;  // What a kernel shares with its clones.
  size_t clone_bytes = 0;   // What each of them has to itself.
  size_t image_bytes = 0;   // What grows with the tensors, and so is divided among bands.
};

struct Library {
  // An error says why it declines.
  absl::StatusOr<Needs> (*estimate)(const Layer& layer, const highway::CpuProfile& cpu);
  MakeKernel make;
};

// For the site's node, with the next one if that is a Clamp which it can take.
Offers OfferLayer(const Site& site, const Library& library);

}  // namespace bitlane::float32
