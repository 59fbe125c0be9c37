#pragma once

#include <string>

#include "engine/dispatch/backend.h"
#include "kernels/highway/attention/product_plan.h"

namespace bitlane::highway {

// These are for sites of a MatMul or a StridedMatMul.
absl::StatusOr<ProductPlan> PlanProductAt(const Site& site);
Offer OfferProduct(const Site& site, const ProductPlan& plan);

// For sites of an UpdateSlice.
Offers OfferCacheUpdate(const Site& site);

// For the product `scores` and the nodes after it, if they are a softmax of its rows and a product with those.
Offers OfferFusedAttention(const Site& site, const ProductPlan& scores);

}  // namespace bitlane::highway
