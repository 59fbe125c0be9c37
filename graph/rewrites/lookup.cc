// Any pointwise function of one 8-bit tensor is a table of 256 entries, which the reference kernels fill in at load.
#include <algorithm>
#include <numeric>
#include <vector>

#include "graph/ops/elementwise.h"
#include "graph/ops/interpolated_lookup.h"
#include "graph/ops/layout.h"
#include "graph/ops/quantized.h"
#include "graph/ops/traits.h"
#include "graph/rewrites/rules.h"

namespace bitlane::rewrites {
namespace {

// A value as table[origin - the least value of its type].
struct Tabulated {
  ValueId origin, table;
};

using Tabulate = std::optional<Tabulated> (*)(Rewriter& graph, ValueId id);

bool IsByte(ElementType type) { return type == ElementType::kInt8 || type == ElementType::kUint8; }

// Reshaping does not change which elements belong together, as long as nothing is broadcast. There may be two in a row:
// one that ends a new table, and one of the graph's own.
ValueId BeforeReshape(const Rewriter& graph, ValueId id) {
  for (int skipped = 0; skipped < 2; ++skipped) {
    const auto reshape = graph.Find<ops::Reshape>(id);
    if (reshape && graph.type(reshape->inputs[0]).element == graph.type(id).element) id = reshape->inputs[0];
  }
  return id;
}

std::optional<Tabulated> TabulateItself(Rewriter& graph, ValueId id) {
  const ElementType element = graph.type(id).element;
  if (!IsByte(element)) return std::nullopt;
  std::vector<int64_t> every_value(256);
  std::iota(every_value.begin(), every_value.end(), Traits(element).min);
  return Tabulated{BeforeReshape(graph, id), graph.Constant({element, {256}}, every_value)};
}

// Runs the op on its inputs' tables, if they have one origin.
std::optional<Tabulated> TabulateNode(Rewriter& graph, const Op& op, std::vector<ValueId> inputs, Tabulate tabulate) {
  if (!ops::IsUniformPointwise(op)) return std::nullopt;
  const bool is_lookup = ops::IsLookup(op);
  if (is_lookup && !graph.IsConstant(inputs[1])) return std::nullopt;
  std::optional<ValueId> origin;
  for (ValueId& id : std::span(inputs).first(is_lookup ? 1 : inputs.size())) {
    if (graph.IsConstant(id)) {
      if (graph.type(id).count() != 1) return std::nullopt;
      id = graph.Reshape(id, {});
      continue;
    }
    const std::optional<Tabulated> input = tabulate(graph, id);
    if (!input || input->origin != origin.value_or(input->origin)) return std::nullopt;
    origin = input->origin;
    id = input->table;
  }
  return origin ? std::optional(Tabulated{*origin, graph.Add(op, inputs)}) : std::nullopt;
}

// Looking one node back is enough, since any longer chain has become a Lookup by now.
std::optional<Tabulated> TabulateProducer(Rewriter& graph, ValueId id) {
  id = BeforeReshape(graph, id);
  const std::optional<Producer<Op>> producer = graph.ProducerOf(id);
  const auto chain = producer ? TabulateNode(graph, producer->op, producer->inputs, TabulateItself) : std::nullopt;
  return chain ? chain : TabulateItself(graph, id);
}

}  // namespace

std::optional<ValueId> CollapseToLookup(Rewriter& graph, const Candidate& node) {
  // A table of int64 would hide that its entries have 32 bits, and they are costly to fetch.
  if (Traits(node.type.element).bytes > sizeof(int32_t)) return std::nullopt;
  const std::optional<Tabulated> chain = TabulateNode(graph, node.op, node.inputs, TabulateProducer);
  if (!chain || graph.type(chain->origin).count() != node.type.count()) return std::nullopt;
  // Alone, only arithmetic from bytes to bytes is dearer than a table.
  const auto is_direct = [&](ValueId id) { return BeforeReshape(graph, id) == chain->origin || graph.IsConstant(id); };
  const bool is_cheap = !IsByte(node.type.element) || node.op.IsOneOf<ops::Clamp, ops::Cast, ops::Lookup>();
  if (is_cheap && std::ranges::all_of(node.inputs, is_direct)) return std::nullopt;
  return graph.Reshape(graph.Add(ops::Lookup{}, {chain->origin, chain->table}), node.type.shape);
}

}  // namespace bitlane::rewrites
