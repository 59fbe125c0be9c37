#include "graph/rewrites/rewriter.h"

#include <algorithm>
#include <set>
#include <utility>

#include "graph/ops/layout.h"
#include "graph/rewrites/rules.h"

namespace bitlane::rewrites {
namespace {

// By node.
std::vector<bool> FindLive(const Graph& graph) {
  std::vector<bool> needed(graph.values.size()), live(graph.nodes.size());
  for (const ValueId id : graph.outputs) needed[id] = true;
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    live[i] = std::ranges::any_of(node.outputs, [&](ValueId id) { return needed[id]; }) || node.op.touches_state();
    for (const ValueId id : node.inputs) needed[id] = needed[id] || live[i];
  }
  return live;
}

}  // namespace

Rewriter::Rewriter(const Graph& graph, const BuildContext& context)
    : old_(graph), builder_(context), new_ids_(graph.values.size(), -1), old_readers_(graph.values.size()) {
  for (const ValueId id : graph.outputs) ++old_readers_[id];
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) ++old_readers_[id];
  }
}

absl::StatusOr<Graph> Rewriter::Apply(std::span<const Rule> rules, const Graph& graph, const BuildContext& context) {
  Rewriter rewriter(graph, context);
  for (const ValueId id : graph.inputs) {
    BITLANE_ASSIGN_OR_RETURN(rewriter.new_ids_[id], rewriter.builder_.AddInput(graph.values[id].type));
  }
  const std::vector<bool> feeds_transpose = FindTransposeFeeders(graph);
  for (const Node& node : graph.nodes) {
    BITLANE_RETURN_IF_ERROR(rewriter.Copy(rules, node, !node.outputs.empty() && feeds_transpose[node.outputs[0]]));
  }
  return std::move(rewriter).Finish();
}

std::optional<double> Rewriter::Scalar(ValueId id) const {
  const Value& value = builder_.value(id);
  if (!value.constant || value.type.count() != 1 || value.type.element == ElementType::kInt64) return std::nullopt;
  const ConstTensorRef data = value.constant_ref();
  return data.element == ElementType::kFloat32 ? *data.As<float>() : static_cast<double>(data.Integer(0));
}

const Node* Rewriter::NodeOf(ValueId id) const {
  return id >= std::ssize(facts_) || facts_[id].producer < 0 ? nullptr : &builder_.graph().nodes[facts_[id].producer];
}

std::optional<Producer<Op>> Rewriter::ProducerOf(ValueId id) const {
  const Node* node = NodeOf(id);
  if (node == nullptr || node->inputs.size() > 3) return std::nullopt;
  return Producer<Op>{node->op, node->inputs};
}

ValueId Rewriter::Add(Op op, std::vector<ValueId> inputs) {
  const ValueId placeholder = inputs[0];
  if (refused_) return placeholder;
  const absl::StatusOr<std::vector<ValueId>> outputs = AddNode(std::move(op), std::move(inputs));
  refused_ = !outputs.ok();
  return refused_ ? placeholder : outputs->front();
}

ValueId Rewriter::Reshape(ValueId id, Shape shape) {
  return shape == builder_.value(id).type.shape ? id : Add(ops::Reshape{std::move(shape)}, {id});
}

ValueId Rewriter::Constant(TensorType type, std::span<const int64_t> elements) {
  const absl::StatusOr<ValueId> id =
      elements.empty() ? builder_.AddZeros(std::move(type))
                       : builder_.AddIntegers(std::move(type), [&](int64_t i) { return elements[i]; });
  refused_ |= !id.ok();
  return id.value_or(0);
}

ValueId Rewriter::NewId(ValueId old_id) {
  if (new_ids_[old_id] < 0) {
    new_ids_[old_id] = builder_.AddConstant(old_.values[old_id].type, old_.values[old_id].constant);
  }
  return new_ids_[old_id];
}

absl::StatusOr<std::vector<ValueId>> Rewriter::AddNode(Op op, std::vector<ValueId> inputs) {
  BITLANE_ASSIGN_OR_RETURN(std::vector<ValueId> outputs, builder_.AddMulti(std::move(op), std::move(inputs)));
  facts_.resize(builder_.graph().values.size());
  if (lineages_.size() == builder_.graph().nodes.size()) return outputs;  // It was folded.
  for (const ValueId id : outputs) facts_[id].producer = static_cast<int32_t>(lineages_.size());
  lineages_.push_back({current_});
  return outputs;
}

std::optional<ValueId> Rewriter::ApplyRules(std::span<const Rule> rules, const Candidate& candidate) {
  for (const Rule rule : rules) {
    refused_ = false;
    const std::optional<ValueId> result = rule(*this, candidate);
    if (result && !refused_) return result;
  }
  return std::nullopt;
}

absl::Status Rewriter::Copy(std::span<const Rule> rules, const Node& node, bool feeds_transpose) {
  current_ = &node;
  std::vector<ValueId> inputs = node.inputs;
  for (ValueId& id : inputs) id = NewId(id);
  builder_.SetSources(node.sources);
  const auto first_new = static_cast<ValueId>(builder_.graph().values.size());
  facts_.resize(first_new);

  std::optional<ValueId> result;
  if (node.outputs.size() == 1 && !inputs.empty()) {
    result = ApplyRules(rules, {node.op, inputs, old_.values[node.outputs[0]].type, feeds_transpose});
  }
  std::vector<ValueId> outputs;
  if (result) {
    outputs = {*result};
  } else {
    BITLANE_ASSIGN_OR_RETURN(outputs, AddNode(node.op, std::move(inputs)));
  }
  facts_.resize(builder_.graph().values.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    ValueFacts& facts = facts_[outputs[i]];
    new_ids_[node.outputs[i]] = outputs[i];
    facts.readers += old_readers_[node.outputs[i]];
    if (outputs[i] < first_new && facts.producer >= 0) {
      --facts.readers;
      std::ranges::copy(node.sources, std::back_inserter(lineages_[facts.producer].elided));
    }
  }
  return absl::OkStatus();
}

Graph Rewriter::Finish() && {
  std::vector<ValueId> outputs;
  for (const ValueId id : old_.outputs) outputs.push_back(NewId(id));
  Graph graph = std::move(builder_).Finish(std::move(outputs));
  std::vector<bool> accounted = FindLive(graph);
  const std::vector<bool> live = accounted;

  // An operator that still has a node is named there, and not also where a part of it was elided.
  std::set<int32_t> surviving;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (!live[i]) continue;
    for (const Source& source : graph.nodes[i].sources) surviving.insert(source.index);
  }
  const auto is_gone = [&](const Source& source) { return !surviving.contains(source.index); };

  std::vector<Node> kept;
  std::vector<bool> followed(old_.nodes.size());
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (!live[i]) continue;
    std::vector<Source>& sources = kept.emplace_back(std::move(graph.nodes[i])).sources;
    // Gathers the sources of the dropped nodes behind this one. A view is no step, so it leaves them to the next.
    for (std::vector<size_t> pending = {i}; !pending.empty();) {
      const Lineage& lineage = lineages_[pending.back()];
      pending.pop_back();
      std::ranges::copy_if(lineage.elided, std::back_inserter(sources), is_gone);
      const size_t original = lineage.original - old_.nodes.data();
      if (kept.back().op.is_view() || followed[original]) continue;
      followed[original] = true;
      for (const ValueId id : lineage.original->inputs) {
        const int32_t producer = facts_[new_ids_[id]].producer;
        if (producer < 0 || accounted[producer]) continue;
        accounted[producer] = true;
        std::ranges::copy(graph.nodes[producer].sources, std::back_inserter(sources));
        pending.push_back(producer);
      }
    }
    std::ranges::sort(sources, {}, &Source::index);
    sources.erase(std::unique(sources.begin(), sources.end()), sources.end());
  }
  graph.nodes = std::move(kept);
  return graph;
}

}  // namespace bitlane::rewrites
