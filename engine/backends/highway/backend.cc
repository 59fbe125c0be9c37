#include "engine/backends/highway/backend.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "engine/backends/highway/offers.h"

namespace bitlane::highway {
namespace {

Offers OffersFor(const Site& site) {
  const Node& node = site.node();
  const auto is_empty = [&](ValueId id) { return site.graph.values[id].type.count() == 0; };
  if (std::ranges::any_of(node.inputs, is_empty) || std::ranges::any_of(node.outputs, is_empty)) {
    return Decline("a tensor is empty");
  }
  std::vector<Offer> all;
  absl::Status first_reason;
  for (const auto family : {OfferIntegerLayer, OfferDynamicRange, OfferFloatLayer, OfferAttention, OfferReduction,
                            OfferTransformerPart, OfferLayout, OfferResize, OfferPointwise}) {
    Offers offers = family(site);
    if (offers.ok()) {
      std::ranges::move(*offers, std::back_inserter(all));
    } else if (absl::IsUnimplemented(offers.status())) {
      first_reason.Update(offers.status());
    } else {
      return offers;
    }
  }
  if (all.empty() && !first_reason.ok()) return first_reason;
  return all;
}

}  // namespace

const Backend kBackend = {"highway", OffersFor};

}  // namespace bitlane::highway
