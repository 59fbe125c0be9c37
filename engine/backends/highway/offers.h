#pragma once

#include "engine/backend.h"

// Each function is for sites of the op that it is named after.
namespace bitlane::highway {

// About what the output stages of a layer take.
constexpr size_t StageBytes(size_t channels, size_t groups = 1) { return 160 * channels + 1024 * groups; }

Offers OfferConv(const Site& site);
Offers OfferWordConv(const Site& site);        // With int16 weights.
Offers OfferChannelRescale(const Site& site);  // With several scales.
Offers OfferMatMul(const Site& site);
Offers OfferBilinear(const Site& site);
Offers OfferIntegerLstm(const Site& site);
Offers OfferMaxPool(const Site& site);
Offers OfferAveragePool(const Site& site);
Offers OfferQuantizedSum(const Site& site);
Offers OfferSoftmax8(const Site& site);
Offers OfferTranspose(const Site& site);

// For sites of any other op.
Offers OfferPointwise(const Site& site);

}  // namespace bitlane::highway
