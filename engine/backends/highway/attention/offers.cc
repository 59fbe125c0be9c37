#include "engine/backends/highway/offers.h"

#include "engine/backends/highway/attention/offers.h"
#include "graph/ops/traits.h"
#include "graph/ops/update_slice.h"

namespace bitlane::highway {

Offers OfferAttention(const Site& site) {
  if (site.node().op.As<ops::UpdateSlice>()) return OfferCacheUpdate(site);
  if (!ops::IsMatMul(site.node().op)) return NoOffers();
  BITLANE_ASSIGN_OR_RETURN(const ProductPlan plan, PlanProductAt(site));
  std::vector<Offer> offers = OfferFusedAttention(site, plan).value_or(std::vector<Offer>());
  offers.push_back(OfferProduct(site, plan));
  return offers;
}

}  // namespace bitlane::highway
