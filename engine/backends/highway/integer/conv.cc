#include "graph/ops/conv.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/backends/common/conv_shape.h"
#include "engine/backends/common/epilogue.h"
#include "engine/backends/highway/integer/offers.h"
#include "engine/dispatch/function_step.h"
#include "engine/dispatch/weight_store.h"
#include "kernels/highway/conv/conv_chain.h"
#include "kernels/highway/conv/conv_layer.h"

namespace bitlane::highway {
namespace {

// The panels are one entry of the store and the output stages another. So a plan that fuses other nodes into the layer,
// as a trace does, needs stages of its own at most.
ConvLayer::Weights SharedWeights(const Site& site, const ConvShape& shape, const ConvLayer& layer) {
  const ConvParams& params = *site.node().op.As<ops::Conv>();
  const Value &filter = site.input(1), &bias = site.input(2);
  const TensorType& input = site.input(0).type;
  WeightStore& store = *site.options.weights;
  // The filter's own sides do not tell how it is packed: for an image one pixel wide, `shape` has them swapped.
  const std::string layout = absl::StrCat(layer.layout(), " ", shape.filter_height, "x", shape.filter_width);
  ConvLayer::Weights weights;
  if (filter.constant) {
    weights.panels =
        store.Get<Panels>(store.KeyOf(layout, filter), [&] { return layer.PackPanels(filter.constant.get()); });
  }
  weights.stages =
      store.Get<ConvLayer::Stages>(store.KeyOf(layout, filter, site.options.target, input.element, input.shape[3], bias,
                                               layer.input_offset(), params.input_zero_point, params.requantization),
                                   [&] { return layer.MakeStages(weights.panels.get(), bias.constant_ref(), params); });
  return weights;
}

// A convolution's node, and the pointwise nodes after it.
struct ConvNode {
  Site site;
  ConvShape shape;
  Epilogue epilogue;
  std::vector<std::shared_ptr<const ConvLayer>> layers;

  size_t output_bytes() const { return site.output().type.bytes(); }
};

absl::StatusOr<ConvNode> ConvNodeAt(const Site& site) {
  BITLANE_ASSIGN_OR_RETURN(const ConvShape shape, ShapeOfConv(site));
  const ConvParams& params = *site.node().op.As<ops::Conv>();
  const bool constant_filter = site.input(1).constant != nullptr;
  if (!constant_filter && shape.input_type == ElementType::kInt16 && params.input_zero_point != 0) {
    return Decline("an int16 input's zero point needs constant weights");
  }
  return ConvNode{site, shape, Epilogue(site), ConvLayersFor(site.options.target, shape, params, constant_filter)};
}

// Of reading the first node's input and writing the last one's output.
double TrafficCost(const ConvNode& first, const ConvNode& last) {
  const CpuProfile& cpu = ProfileOf(first.site.options.target);
  return cpu.Nanoseconds(
      Effort().Add(Task::kFarLine, cpu.FarLines(first.shape.input_bytes()) + cpu.FarLines(last.output_bytes())));
}

// Extends an offer that has its `prepare` by a node and its epilogue.
void AddNode(const ConvNode& node, const ConvLayer& layer, Offer& offer) {
  const std::vector<ValueId>& inputs = node.site.node().inputs;
  const bool is_first = offer.inputs.empty();
  absl::StrAppend(&offer.kernel, is_first ? "" : ", ", layer.name());
  offer.cost += ProfileOf(node.site.options.target).Nanoseconds(layer.effort());
  offer.prepared_bytes += layer.packed_bytes() + StageBytes(node.shape.output_channels, layer.stage_count());
  offer.node_count += is_first ? 0 : 1;
  offer.inputs.insert(offer.inputs.end(), inputs.begin() + (is_first ? 0 : 1), inputs.end());
  offer.packed.insert(offer.packed.end(), inputs.begin() + (node.site.input(1).constant ? 1 : 2), inputs.end());
  node.epilogue.AddTo(offer);
}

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
                 .cost = TrafficCost(node, node),
                 .prepare = prepare,
                 .work = layer->work(),
                 .scratch_bytes = layer->scratch_bytes()};
  AddNode(node, *layer, offer);
  return offer;
}

// The convolution that comes next, if it takes the node's result as the same images, and nothing else needs that.
std::optional<ConvNode> OnlyReaderOf(const ConvNode& node) {
  const Site last = node.site.At(node.site.index + node.epilogue.node_count());
  if (!last.FeedsOnlyNext()) return std::nullopt;
  const Site site = last.Next();
  if (site.node().op.As<ops::Conv>() == nullptr || site.node().inputs[0] != node.epilogue.output() ||
      !IsInteger(site.input(0).type.element) || site.output().type.count() == 0 || site.input(1).type.count() == 0) {
    return std::nullopt;
  }
  absl::StatusOr<ConvNode> next = ConvNodeAt(site);
  if (!next.ok() || next->shape.images != node.shape.images || next->shape.input_height != node.shape.output_height ||
      next->shape.input_width != node.shape.output_width) {
    return std::nullopt;
  }
  return *std::move(next);
}

// The cheapest of those that can be part of a chain; or null.
std::shared_ptr<const ConvLayer> LayerForChain(const ConvNode& node) {
  // Smaller images fit L2 whole, and a chain would take them in two steps or fewer.
  constexpr int64_t kLeastLines = 20;
  if (node.shape.output_height < kLeastLines) return nullptr;
  // Products of words are bound by the multipliers, and measure slower on a chain's short runs of lines.
  if (node.shape.input_type == ElementType::kInt16) return nullptr;
  const CpuProfile& cpu = ProfileOf(node.site.options.target);
  const auto best = std::ranges::min(node.layers, {}, [&](const auto& layer) {
    return layer->runs_lines() ? cpu.Nanoseconds(layer->effort()) : INFINITY;
  });
  return best->runs_lines() ? best : nullptr;
}

std::optional<Offer> OfferChain(const std::vector<ConvNode>& nodes, const std::vector<ConvChain::Link>& links) {
  // Threads take several parts each, and every part starts by computing lines that its neighbour computes too.
  constexpr int64_t kLeastUnitsForAThread = 6;
  const PlanOptions& options = nodes[0].site.options;
  const CpuProfile& cpu = ProfileOf(options.target);
  const ConvChain chain(cpu, links);
  if (!chain.fits_cache() || (options.threads > 1 && chain.work() < kLeastUnitsForAThread * options.threads))
    return std::nullopt;

  // By link: where its epilogue's inputs end among the step's. They are known once the offer is whole.
  const auto input_ends = std::make_shared<std::vector<size_t>>();
  const auto prepare = [=] {
    std::vector<ConvLayer::Weights> weights;
    std::vector<Epilogue> epilogues;
    for (size_t link = 0; link < links.size(); ++link) {
      weights.push_back(SharedWeights(nodes[link].site, nodes[link].shape, *links[link].layer));
      epilogues.push_back(nodes[link].epilogue);
    }
    return MakeStep([chain, weights, epilogues, ends = *input_ends](const Call& call) {
      const auto finish = [&](size_t link, std::byte* output, Range pixels, Range channels) {
        epilogues[link].Apply({call.inputs.first(ends[link]), {&output, 1}, nullptr, 0, 0, call.context}, pixels,
                              channels);
      };
      chain.Run(weights, call.inputs[0], call.outputs[0], call.scratch, finish, call.begin, call.end);
    });
  };
  Offer offer = {.kernel = "chain of ",
                 .cost = TrafficCost(nodes.front(), nodes.back()) + cpu.Nanoseconds(chain.overhead()),
                 .prepare = prepare,
                 .work = chain.work(),
                 .scratch_bytes = chain.scratch_bytes()};
  for (size_t link = 0; link < links.size(); ++link) {
    AddNode(nodes[link], *links[link].layer, offer);
    input_ends->push_back(offer.inputs.size());
  }
  return offer;
}

// One offer for each chain that starts at the node.
void AddChains(const ConvNode& first, std::vector<Offer>& offers) {
  std::vector<ConvNode> nodes = {first};
  std::vector<ConvChain::Link> links = {{LayerForChain(first), first.shape}};
  while (links.back().layer && links.size() < ConvChain::kMostLinks) {
    const std::optional<ConvNode> next = OnlyReaderOf(nodes.back());
    if (!next || !LayerForChain(*next)) return;
    nodes.push_back(*next);
    links.push_back({LayerForChain(*next), next->shape});
    if (std::optional<Offer> offer = OfferChain(nodes, links)) offers.push_back(*std::move(offer));
  }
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
