#include "engine/backends/highway/backend.h"

#include <algorithm>

#include "engine/backends/highway/offers.h"
#include "graph/ops/conv.h"
#include "graph/ops/layout.h"
#include "graph/ops/lstm.h"
#include "graph/ops/matmul.h"
#include "graph/ops/normalize.h"
#include "graph/ops/pool.h"
#include "graph/ops/quantized.h"
#include "graph/ops/resize.h"

namespace bitlane::highway {
namespace {

Offers OffersFor(const Site& site) {
  const Node& node = site.node();
  const auto is_empty = [&](ValueId id) { return site.graph.values[id].type.count() == 0; };
  if (std::ranges::any_of(node.inputs, is_empty) || std::ranges::any_of(node.outputs, is_empty)) {
    return Decline("a tensor is empty");
  }
  if (node.op.As<ops::Conv>() != nullptr) {
    return site.input(1).type.element == ElementType::kInt16 ? OfferWordConv(site) : OfferConv(site);
  }
  if (const auto* rescale = node.op.As<ops::Rescale>(); rescale != nullptr && rescale->output.scales.size() > 1) {
    return OfferChannelRescale(site);
  }
  if (node.op.As<ops::MatMul>() != nullptr) return OfferMatMul(site);
  if (node.op.As<ops::IntegerLstm>() != nullptr) return OfferIntegerLstm(site);
  if (node.op.As<ops::MaxPool>() != nullptr) return OfferMaxPool(site);
  if (node.op.As<ops::AveragePool>() != nullptr) return OfferAveragePool(site);
  if (node.op.As<ops::QuantizedSum>() != nullptr) return OfferQuantizedSum(site);
  if (node.op.As<ops::Softmax8>() != nullptr) return OfferSoftmax8(site);
  if (node.op.As<ops::Bilinear>() != nullptr) return OfferBilinear(site);
  if (node.op.As<ops::Transpose>() != nullptr) return OfferTranspose(site);
  return OfferPointwise(site);
}

}  // namespace

const Backend kBackend = {"highway", OffersFor};

}  // namespace bitlane::highway
