#pragma once

#include "engine/dispatch/backend.h"

// Each function is for sites of the op that it is named after.
namespace bitlane::highway {

Offers OfferConcat(const Site& site);
Offers OfferGather(const Site& site);
Offers OfferPad(const Site& site);

// For a node whose output is a StridedView of its input, alone and with each such node after it. None for other nodes.
std::vector<Offer> OfferRearrangements(const Site& site);

}  // namespace bitlane::highway
