#pragma once

#include "engine/dispatch/backend.h"

// Each function is for sites of the op that it is named after.
namespace bitlane::highway {

Offers OfferBilinear(const Site& site);
Offers OfferIntegerBilinear(const Site& site);

}  // namespace bitlane::highway
