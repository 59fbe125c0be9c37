#include <memory>
#include <vector>

#include "engine/backends/highway/integer/conv_node.h"
#include "engine/backends/highway/integer/offers.h"
#include "engine/dispatch/function_step.h"

namespace bitlane::highway {
namespace {

Offer OfferLayer(const ConvNode& node, const std::shared_ptr<const ConvLayer>& layer) {
  const auto prepare = [site = node.site, shape = node.shape, epilogue = node.epilogue, layer] {
    const size_t depth = site.input(1).type.count() / site.input(1).type.shape[0];
    return MakeStep([layer, epilogue, weights = SharedWeights(site, shape, *layer), depth](const Call& call) {
      const auto finish = [&](Range pixels, Range channels) { epilogue.Apply(call, pixels, channels); };
      layer->Run(weights, {call.inputs[0], {call.inputs[1], depth}, call.outputs[0], call.scratch, finish}, call.begin,
                 call.end);
    });
  };
  Offer offer = {.kernel = {},
                 .effort = TrafficOf(node, node),
                 .prepare = prepare,
                 .work = layer->work(),
                 .least_share = layer->least_share(),
                 .scratch_bytes = layer->scratch_bytes()};
  AddNode(node, *layer, offer);
  return offer;
}

}  // namespace

Offers OfferConv(const Site& site) {
  BITLANE_ASSIGN_OR_RETURN(const ConvNode node, ConvNodeAt(site));
  std::vector<Offer> offers;
  for (const auto& layer : node.layers) offers.push_back(OfferLayer(node, layer));
  AddChains(node, offers);
  return offers;
}

}  // namespace bitlane::highway
