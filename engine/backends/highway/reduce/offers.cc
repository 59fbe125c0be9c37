#include "engine/backends/highway/offers.h"

#include "engine/backends/highway/reduce/offers.h"
#include "graph/ops/detection.h"
#include "graph/ops/normalize.h"
#include "graph/ops/quantized.h"
#include "graph/ops/reduce.h"
#include "graph/ops/traits.h"

namespace bitlane::highway {

Offers OfferReduction(const Site& site) {
  const Op& op = site.node().op;
  if (ops::IsSoftmax(op)) return OfferSoftmax(site);
  if (op.As<ops::LogSoftmax8>()) return OfferLogSoftmax8(site);
  if (op.As<ops::L2Normalize8>()) return OfferL2Normalize8(site);
  if (op.As<ops::Reduce>()) return OfferReduce(site);
  if (op.As<ops::QuantizedSum>()) return OfferReduceQuantized(site);
  if (op.As<ops::ArgMax>()) return OfferArgMax(site);
  if (op.As<ops::TopK>()) return OfferTopK(site);
  if (op.As<ops::Detect>()) return OfferDetect(site);
  return NoOffers();
}

}  // namespace bitlane::highway
