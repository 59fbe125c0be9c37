#include "engine/backends/common/exact_floats.h"

#include <algorithm>
#include <span>

#include "graph/ops/traits.h"
#include "graph/work.h"

namespace bitlane::highway {
namespace {

// How many nodes are looked at on each side. A bound keeps planning linear.
constexpr size_t kNodesInSight = 256;

// A layer that gives floats, as a dynamic-range one does too. What is computed from them carries a tolerance anyway.
bool IsFloatLayer(const Graph& graph, const Node& node) {
  if (node.outputs.empty() || graph.values[node.outputs[0]].type.element != ElementType::kFloat32) return false;
  return !ops::IsPointwise(node.op) && Macs(graph, node) > 0;
}

// A comparison's result counts when it reaches an integer or leaves the graph, not when it selects among floats.
bool LeavesFloats(const Site& site, const Node& node) {
  const auto element = [&](ValueId id) { return site.graph.values[id].type.element; };
  const auto is_discrete = [&](ValueId id) {
    return IsInteger(element(id)) ||
           (element(id) == ElementType::kBool && site.last_reader[id] == std::ssize(site.graph.nodes));
  };
  return std::ranges::any_of(node.inputs, [&](ValueId id) { return !IsInteger(element(id)); }) &&
         std::ranges::any_of(node.outputs, is_discrete);
}

}  // namespace

bool NeedsExactFloats(const Site& site) {
  const std::span<const Node> all = site.graph.nodes;
  const size_t first = site.index - std::min(site.index, kNodesInSight);
  const auto later = all.subspan(site.index).first(std::min(all.size() - site.index, kNodesInSight));
  const auto leaving = std::ranges::find_if(later, [&](const Node& node) { return LeavesFloats(site, node); });
  // A float layer that comes after the integers is no excuse for them.
  const auto in_sight = all.subspan(first, site.index - first + (leaving - later.begin()));
  if (std::ranges::any_of(in_sight, [&](const Node& node) { return IsFloatLayer(site.graph, node); })) return false;
  return leaving != later.end() || site.index + later.size() < all.size();
}

}  // namespace bitlane::highway
