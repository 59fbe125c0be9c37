// What the recognizers of this folder share. Each follows consecutive nodes from a site, and keeps for every value a
// formula in terms of one input. So it matches what the nodes compute, whichever way a converter spells that.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "engine/dispatch/backend.h"

namespace bitlane::highway {

// Gives up to `most` float32 nodes from the site on to `follow`, until that returns false. After each node whose result
// is all that later nodes need of those so far, it calls at_end(the node, how many there are).
template <typename Follow, typename AtEnd>
void FollowFloatNodes(const Site& site, size_t most, Follow follow, AtEnd at_end) {
  int64_t needed_until = -1;
  for (size_t index = site.index; index < std::min(site.index + most, site.graph.nodes.size()); ++index) {
    const Node& node = site.graph.nodes[index];
    if (node.inputs.empty() || node.outputs.size() != 1) return;
    const TensorType &input = site.graph.values[node.inputs[0]].type, &output = site.graph.values[node.outputs[0]].type;
    if (input.element != ElementType::kFloat32 || output.element != input.element || output.count() == 0) return;
    if (!follow(node)) return;
    if (std::cmp_less_equal(needed_until, index) && !node.op.is_view()) at_end(node, index + 1 - site.index);
    needed_until = std::max<int64_t>(needed_until, site.last_reader[node.outputs[0]]);
  }
}

// These decline nothing: nodes that do not match are none of their business.
std::optional<Offer> OfferRowNorm(const Site& site);
std::optional<Offer> OfferRotary(const Site& site);

}  // namespace bitlane::highway
