// Consecutive integer convolutions as one step, which passes a few lines at a time from each to the next.
#include "kernels/highway/conv/conv_chain.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "engine/backends/highway/integer/conv_node.h"
#include "engine/dispatch/function_step.h"
#include "graph/ops/conv.h"

namespace bitlane::highway {
namespace {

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
                 .effort = TrafficOf(nodes.front(), nodes.back()).Add(chain.overhead()),
                 .prepare = prepare,
                 .work = chain.work(),
                 .least_share = kLeastUnitsForAThread / 2,
                 .scratch_bytes = chain.scratch_bytes()};
  for (size_t link = 0; link < links.size(); ++link) {
    AddNode(nodes[link], *links[link].layer, offer);
    input_ends->push_back(offer.inputs.size());
  }
  return offer;
}

}  // namespace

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

}  // namespace bitlane::highway
