#pragma once

#include "engine/dispatch/backend.h"
#include "kernels/highway/reduce/softmax_kernels.h"

// Each function is for sites of the op that it is named after.
namespace bitlane::highway {

Offers OfferArgMax(const Site& site);
Offers OfferDetect(const Site& site);
Offers OfferL2Normalize8(const Site& site);
Offers OfferLogSoftmax8(const Site& site);
Offers OfferReduce(const Site& site);
Offers OfferReduceQuantized(const Site& site);  // ops::QuantizedSum.
Offers OfferTopK(const Site& site);

// For all three kinds of softmax. The rows point into the node's tables, which a step keeps by listing them as inputs.
absl::StatusOr<SoftmaxRows> SoftmaxRowsAt(const Site& site);
Effort SoftmaxEffort(const Site& site);  // Without the traffic.
Offers OfferSoftmax(const Site& site);

}  // namespace bitlane::highway
