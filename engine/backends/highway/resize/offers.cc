#include "engine/backends/highway/offers.h"

#include "engine/backends/highway/resize/offers.h"
#include "graph/ops/integer_resize.h"
#include "graph/ops/resize.h"

namespace bitlane::highway {

Offers OfferResize(const Site& site) {
  const Op& op = site.node().op;
  if (op.As<ops::Bilinear>()) return OfferBilinear(site);
  if (op.As<ops::IntegerBilinear>()) return OfferIntegerBilinear(site);
  return NoOffers();
}

}  // namespace bitlane::highway
