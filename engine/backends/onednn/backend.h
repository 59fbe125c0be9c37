#pragma once

#include "engine/backend.h"

namespace bitlane::onednn {

extern const Backend kBackend;

}  // namespace bitlane::onednn
