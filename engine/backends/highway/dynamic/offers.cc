#include "engine/backends/highway/offers.h"

#include "engine/backends/highway/dynamic/offers.h"

namespace bitlane::highway {

Offers OfferDynamicRange(const Site& site) {
  const Op& op = site.node().op;
  if (const auto* quantize = op.As<ops::DynamicQuantize>()) return OfferDynamicQuantize(site, *quantize);
  if (const auto* dense = op.As<ops::DynamicDense>()) return OfferDynamicDense(site, *dense);
  if (const auto* conv = op.As<ops::DynamicConv>()) return OfferDynamicConv(site, *conv);
  if (const auto* dense = op.As<ops::WeightOnlyDense>()) return OfferWeightOnly(site, *dense);
  if (const auto* gather = op.As<ops::GatherWeights>()) return OfferEmbedding(site, *gather);
  return NoOffers();
}

}  // namespace bitlane::highway
