#include "engine/backends/highway/offers.h"

#include "engine/backends/highway/layout/offers.h"
#include "graph/ops/layout.h"

namespace bitlane::highway {

Offers OfferLayout(const Site& site) {
  const Op& op = site.node().op;
  if (op.As<ops::Concat>()) return OfferConcat(site);
  if (op.As<ops::Pad>()) return OfferPad(site);
  if (!op.IsOneOf<ops::Slice, ops::Transpose, ops::Tile, ops::Gather>()) return NoOffers();
  std::vector<Offer> offers = OfferRearrangements(site);
  return offers.empty() && op.As<ops::Gather>() ? OfferGather(site) : offers;
}

}  // namespace bitlane::highway
