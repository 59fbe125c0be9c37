#pragma once

#include "engine/dispatch/backend.h"

// One function for each folder here. Each is asked about every node that has no empty tensor, and gives NoOffers for
// the ops that it does not know.
namespace bitlane::highway {

Offers OfferAttention(const Site& site);     // Products of two operands that both arrive at run time.
Offers OfferDynamicRange(const Site& site);  // Layers of float32 values with integer weights.
Offers OfferFloatLayer(const Site& site);    // Layers of float32 values with float32 weights, and float32 pools.
Offers OfferIntegerLayer(const Site& site);  // Convolutions, LSTMs and pools of integers.
Offers OfferLayout(const Site& site);        // Ops that only move elements.
Offers OfferPointwise(const Site& site);
Offers OfferReduction(const Site& site);        // With softmax.
Offers OfferResize(const Site& site);           // Bilinear. A nearest-neighbour resize is a Gather.
Offers OfferTransformerPart(const Site& site);  // Float32 normalizations and rotary embeddings, from their pieces.

}  // namespace bitlane::highway
