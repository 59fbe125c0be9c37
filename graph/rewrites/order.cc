#include "graph/rewrites/order.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "graph/ops/layout.h"
#include "graph/ops/traits.h"
#include "graph/work.h"

namespace bitlane::rewrites {
namespace {

// The graph with its nodes in order of key(index). Those with equal keys keep their order.
template <typename Key>
Graph SortNodes(Graph graph, Key key) {
  std::vector<size_t> order(graph.nodes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) { return std::pair(key(index), index); });
  std::vector<Node> nodes;
  nodes.reserve(order.size());
  for (const size_t index : order) nodes.push_back(std::move(graph.nodes[index]));
  graph.nodes = std::move(nodes);
  return graph;
}

// Each node that does not move has two slots: the first holds it and what follows from it, and the second what merely
// stood after it. Every node is given a slot, no earlier than its inputs' slots. Within a slot, nodes go from small
// tensors to large ones, which keeps producers first, since broadcasting only enlarges.
class PointwiseOrder {
 public:
  explicit PointwiseOrder(const Graph& graph)
      : graph_(graph), places_(graph.nodes.size()), producers_(graph.values.size()), uses_(graph.values.size()) {
    for (const Node& node : graph.nodes) {
      for (const ValueId id : node.inputs) uses_[id].is_sliced |= node.op.As<ops::Slice>() != nullptr;
    }
    for (size_t i = 0; i < graph.nodes.size(); ++i) PlaceEarly(i);
    for (const ValueId id : graph.outputs) uses_[id].is_output = true;
    for (size_t i = graph.nodes.size(); i-- > 0;) {
      if (places_[i].turn != kFixed) Settle(i);
      for (const ValueId id : graph.nodes[i].inputs) uses_[id].readers.push_back(i);
    }
  }

  auto Key(size_t i) const { return std::tuple(places_[i].slot, places_[i].count, places_[i].turn); }

 private:
  // A reshape that its neighbours do not read comes after them, where it stays a view.
  enum Turn : uint8_t { kFixed, kPointwise, kTrailingView };

  struct Place {
    size_t slot = 0;
    int64_t count = 0;  // Of its output's elements; 0 for a fixed node.
    Turn turn = kFixed;
  };

  struct Uses {
    std::vector<size_t> readers;
    bool is_output = false;
    bool is_sliced = false;
    bool follows_sliced = false;  // Whether it is computed from a value of its own slot that is sliced.
  };

  const TensorType& type(ValueId id) const { return graph_.values[id].type; }

  bool CanMove(const Node& node) const {
    if (!ops::IsPointwise(node.op) && !node.op.is_view()) return false;
    if (ops::IsLookup(node.op) && !graph_.values[node.inputs[1]].constant) return false;
    return type(node.outputs[0]).count() > 0;
  }

  size_t ComputedBytes(ValueId id) const { return graph_.values[id].constant ? 0 : type(id).bytes(); }

  // As early as its inputs allow, unless its result is larger than each of them, and would then be kept for longer.
  void PlaceEarly(size_t index) {
    const Node& node = graph_.nodes[index];
    for (const ValueId id : node.outputs) producers_[id] = index;
    if (!CanMove(node)) {
      places_[index].slot = 2 * is_layer_.size();
      is_layer_.push_back(Macs(graph_, node) > 0);
      return;
    }
    std::optional<size_t> earliest;
    size_t largest = 0;
    for (const ValueId id : node.inputs) {
      largest = std::max(largest, ComputedBytes(id));
      if (const std::optional<size_t> producer = producers_[id]) {
        earliest = std::max(earliest.value_or(0), places_[*producer].slot);
      }
    }
    const TensorType& output = type(node.outputs[0]);
    const size_t here = 2 * is_layer_.size() - 1;
    places_[index] = {earliest && output.bytes() <= largest ? *earliest : here, output.count(), kPointwise};
    uses_[node.outputs[0]].follows_sliced = std::ranges::any_of(node.inputs, [&](ValueId id) {
      const std::optional<size_t> producer = producers_[id];
      return (uses_[id].is_sliced || uses_[id].follows_sliced) && producer &&
             places_[*producer].slot == places_[index].slot;
    });
  }

  // A node with one reader then joins it, unless it is a layer's epilogue or would keep more alive than it gives.
  void Settle(size_t index) {
    const Node& node = graph_.nodes[index];
    Place& place = places_[index];
    const auto& [readers, is_output, is_sliced, follows_sliced] = uses_[node.outputs[0]];
    size_t read = 0;
    for (const ValueId id : node.inputs) read += ComputedBytes(id);
    // An epilogue replaces its layer's output, which a Slice may still need, as in a rotary embedding.
    const bool is_epilogue = place.slot % 2 == 0 && is_layer_[place.slot / 2] && !node.op.is_view() && !follows_sliced;
    if (!is_output && !readers.empty() && readers.front() == readers.back() &&
        places_[readers[0]].count == place.count && !is_epilogue && read < 2 * type(node.outputs[0]).bytes()) {
      place.slot = places_[readers[0]].slot;
    }
    const auto is_neighbour = [&](size_t i) {
      return places_[i].slot == place.slot && places_[i].count == place.count;
    };
    if (node.op.is_view() && std::ranges::none_of(readers, is_neighbour)) place.turn = kTrailingView;
  }

  const Graph& graph_;
  std::vector<Place> places_;                     // By node.
  std::vector<std::optional<size_t>> producers_;  // By value.
  std::vector<Uses> uses_;                        // By value, among the nodes that are settled.
  std::vector<bool> is_layer_ = {false};          // By fixed node, after one that stands for the graph's start.
};

// By value: the node that reads it, unless it has another use or none.
std::vector<std::optional<size_t>> FindSoleReaders(const Graph& graph) {
  std::vector<std::optional<size_t>> readers(graph.values.size());
  std::vector<size_t> uses(graph.values.size());
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const ValueId id : graph.nodes[i].inputs) readers[id] = ++uses[id] == 1 ? std::optional(i) : std::nullopt;
  }
  for (const ValueId id : graph.outputs) readers[id] = std::nullopt;
  return readers;
}

}  // namespace

Graph GroupPointwiseNodes(Graph graph) {
  const PointwiseOrder order(graph);
  return SortNodes(std::move(graph), [&](size_t index) { return order.Key(index); });
}

Graph GroupAttentionNodes(Graph graph) {
  // Of the nodes between the two products. The bound keeps the search short.
  constexpr size_t kLongestChain = 16;
  const std::vector<std::optional<size_t>> sole_readers = FindSoleReaders(graph);

  // Each node goes just before the node that `anchor` names. Nothing else reads what moves, so no reader is overtaken.
  std::vector<size_t> anchor(graph.nodes.size());
  std::iota(anchor.begin(), anchor.end(), 0);
  for (size_t first = graph.nodes.size(); first-- > 0;) {
    if (!ops::IsMatMul(graph.nodes[first].op)) continue;
    bool normalized = false;
    for (std::vector chain = {first}; chain.size() < kLongestChain;) {
      const std::optional<size_t> reader = sole_readers[graph.nodes[chain.back()].outputs[0]];
      if (!reader) break;
      const Op& next = graph.nodes[*reader].op;
      if (normalized && ops::IsMatMul(next)) {
        for (const size_t index : chain) anchor[index] = anchor[*reader];
        break;
      }
      if (!ops::IsSoftmax(next) && !next.is_view() && !ops::IsUniformPointwise(next)) break;
      normalized |= ops::IsSoftmax(next);
      chain.push_back(*reader);
    }
  }
  return SortNodes(std::move(graph), [&](size_t index) { return anchor[index]; });
}

}  // namespace bitlane::rewrites
