#pragma once

#include "engine/dispatch/backend.h"
#include "graph/ops/dynamic.h"

namespace bitlane::highway {

Offers OfferDynamicQuantize(const Site& site, const ops::DynamicQuantize& op);
Offers OfferDynamicDense(const Site& site, const ops::DynamicDense& op);
Offers OfferDynamicConv(const Site& site, const ops::DynamicConv& op);
Offers OfferWeightOnly(const Site& site, const ops::WeightOnlyDense& op);

// Dequantizes rows of a table where it lies, so that it needs no copy.
Offers OfferEmbedding(const Site& site, const ops::GatherWeights& op);

}  // namespace bitlane::highway
