#include "engine/backends/common/pointwise/group.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/interpolated_lookup.h"
#include "graph/ops/layout.h"
#include "graph/ops/quantized.h"
#include "graph/ops/traits.h"

namespace bitlane::highway::pointwise {
namespace {

// Each node starts a search, so these keep planning linear. They also keep a program within Program's limits. Longer
// groups would save next to nothing: cutting one costs a pass over one tensor.
constexpr size_t kMostNodes = 40, kMostEpilogueNodes = 16, kMostOperands = 12;

// How many nodes from `first` on are pointwise, with `count` elements.
size_t CountJoinable(const Graph& graph, size_t first, int64_t count, size_t most) {
  size_t joined = 0, operands = 0;
  for (; joined < most && first + joined < graph.nodes.size(); ++joined) {
    const Node& node = graph.nodes[first + joined];
    if (!node.op.is_view() && !(ops::IsPointwise(node.op) && CheckNode(graph, node).ok())) break;
    if (graph.values[node.outputs[0]].type.count() != count) break;

    const auto earlier = std::span(graph.nodes).subspan(first, joined);
    operands += std::ranges::count_if(node.inputs, [&](ValueId id) {
      if (graph.values[id].constant) return graph.values[id].type.count() > 1;
      return std::none_of(earlier.rbegin(), earlier.rend(), [&](const Node& other) { return other.outputs[0] == id; });
    });
    if (const auto* rescale = node.op.As<ops::Rescale>(); rescale && rescale->output.scales.size() > 1) operands += 4;
    if (operands > kMostOperands) break;
  }
  return joined;
}

bool IsReadFrom(const Site& site, ValueId id, size_t index) {
  return std::cmp_greater_equal(site.last_reader[id], index);
}

Group MakeGroup(const Site& site, size_t first, size_t node_count, std::optional<ValueId> source) {
  Group group = {.first = first, .node_count = node_count, .source = source};
  std::vector<ValueId> known(source ? 1 : 0, source.value_or(0));
  const auto nodes = std::span(site.graph.nodes).subspan(first, node_count);
  for (const Node& node : nodes) {
    for (const ValueId id : node.inputs) {
      if (site.graph.values[id].constant || std::find(known.rbegin(), known.rend(), id) != known.rend()) continue;
      group.inputs.push_back(id);
      known.push_back(id);
    }
    const ValueId result = node.outputs[0];
    known.push_back(result);
    if (&node == &nodes.back() || IsReadFrom(site, result, first + node_count)) group.outputs.push_back(result);
  }
  return group;
}

// Vector instructions for each vector of 32-bit lanes, as counted in the kernels. A pass over a tile counts as three.
double InstructionsFor(const Graph& graph, const Node& node) {
  const Op& op = node.op;
  const auto bytes_of = [&](ValueId id) { return static_cast<double>(Traits(graph.values[id].type.element).bytes); };
  const double bytes = bytes_of(node.inputs[0]);
  if (const auto* unary = op.As<ops::Unary>()) return unary->kind >= UnaryKind::kExp ? 18 : 3;
  if (const auto* binary = op.As<ops::Binary>();
      binary && binary->kind >= BinaryKind::kDivide && binary->kind <= BinaryKind::kPower) {
    return 12;
  }
  if (op.IsOneOf<ops::QuantizedAdd>()) return bytes == 1 ? 9 : 40;
  if (op.IsOneOf<ops::QuantizedDiv, ops::InterpolatedLookup>()) return 28;
  if (op.IsOneOf<ops::Rescale, ops::QuantizedMul, ops::Quantize>()) return 16;
  if (op.IsOneOf<ops::Clamp>()) return 1;
  return std::max(0.75 * bytes, 1.0);
}

void AddEffortOf(const Site& site, const Node& node, Effort& effort) {
  const TensorType &input = site.graph.values[node.inputs[0]].type, &output = site.graph.values[node.outputs[0]].type;
  const double vectors = static_cast<double>(output.count()) / static_cast<double>(site.cpu().lanes);
  effort.Add(Task::kScalar, 6);  // Calling its kernel.
  if (!node.op.As<ops::Lookup>()) {
    effort.Add(Task::kInstruction, vectors, InstructionsFor(site.graph, node));
  } else if (Traits(input.element).bytes == 1 && Traits(output.element).bytes == 1) {
    effort.Add(Task::kByteTable, vectors / 4);
  } else {
    effort.Add(Task::kGather, vectors);
  }
}

}  // namespace

Group GroupAt(const Site& site) {
  size_t count = CountJoinable(site.graph, site.index, site.output().type.count(), kMostNodes);
  // At the end a reshape is free on its own.
  while (count > 1 && site.graph.nodes[site.index + count - 1].op.is_view()) --count;
  return MakeGroup(site, site.index, count, std::nullopt);
}

Group GroupAfter(const Site& layer, bool same_width) {
  const Graph& graph = layer.graph;
  const size_t first = layer.index + 1;
  const ValueId source = layer.node().outputs[0];
  const size_t most = CountJoinable(graph, first, layer.output().type.count(), kMostEpilogueNodes);
  size_t count = 0;
  // The last reader of anything before the node at hand.
  int32_t needed_until = layer.last_reader[source];
  for (size_t i = 0; i < most && needed_until >= 0; ++i) {
    const Node& node = graph.nodes[first + i];
    const bool fits =
        Traits(graph.values[node.outputs[0]].type.element).bytes == Traits(layer.output().type.element).bytes;
    if (std::cmp_equal(needed_until, first + i) && !node.op.is_view() && (fits || !same_width)) count = i + 1;
    if (std::cmp_less(needed_until, first + i)) break;
    needed_until = std::max(needed_until, layer.last_reader[node.outputs[0]]);
  }
  return MakeGroup(layer, first, count, source);
}

Estimate EstimateOf(const Site& site, const Group& group) {
  constexpr size_t kMostNamed = 6;
  // A constant with a short period is spelled out to a tile and a period, and a table is copied.
  constexpr size_t kOperandBytes = 32768, kNodeBytes = 1024;
  Estimate estimate = {};
  for (size_t named = 0; const Node& node : std::span(site.graph.nodes).subspan(group.first, group.node_count)) {
    if (node.op.is_view()) continue;
    const TensorType& type = site.graph.values[node.outputs[0]].type;
    AddEffortOf(site, node, estimate.effort);
    estimate.prepared_bytes += kNodeBytes;
    for (const ValueId id : node.inputs) {
      const Value& input = site.graph.values[id];
      if (input.constant && input.type.count() > 1)
        estimate.prepared_bytes += std::min(kOperandBytes, 2 * type.bytes());
    }
    if (++named <= kMostNamed) {
      absl::StrAppend(&estimate.name, named > 1 ? " + " : "", absl::AsciiStrToLower(node.op.name()));
    }
    if (named == kMostNamed + 1) estimate.name += " + ...";
  }
  return estimate;
}

}  // namespace bitlane::highway::pointwise
