#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "graph/builder.h"
#include "graph/graph.h"

namespace bitlane::rewrites {

class Rewriter;

// A node with one output, on its way into the new graph.
struct Candidate {
  const Op& op;
  const std::vector<ValueId>& inputs;  // Values of the new graph.
  const TensorType& type;
  bool feeds_transpose;  // Whether a Transpose reads the output, perhaps through nodes that one could move past.
};

// Returns a value of the new graph that equals the candidate's output, or nothing to leave the node alone. A rule
// never changes earlier nodes: it adds what it needs, and those that lose their readers are dropped afterwards.
using Rule = std::optional<ValueId> (*)(Rewriter& graph, const Candidate& node);

// The node behind a value.
template <typename T>
struct Producer {
  T op;
  std::vector<ValueId> inputs;
};

// Copies a graph node by node, giving each to the first rule that takes it. Rules look back at the new graph, so they
// see what earlier rules made, and a chain of any length shrinks in one pass.
class Rewriter {
 public:
  static absl::StatusOr<Graph> Apply(std::span<const Rule> rules, const Graph& graph, const BuildContext& context);

  // A copy, since adding a node moves the values.
  Value value(ValueId id) const { return {builder_.value(id).type, builder_.value(id).constant}; }
  TensorType type(ValueId id) const { return builder_.value(id).type; }
  bool IsConstant(ValueId id) const { return builder_.value(id).constant != nullptr; }
  // The element of a constant that has exactly one, if a double holds it.
  std::optional<double> Scalar(ValueId id) const;

  // Whether fusing the value's producer into a reader saves its work, instead of repeating it.
  bool HasOneReader(ValueId id) const { return facts_[id].readers <= 1; }

  // Nothing for a node of more than three inputs, which no rule fuses and each reader would copy.
  std::optional<Producer<Op>> ProducerOf(ValueId id) const;

  template <typename T>
  std::optional<Producer<T>> Find(ValueId id) const {
    const Node* node = NodeOf(id);
    const T* op = node == nullptr ? nullptr : node->op.As<T>();
    return op == nullptr ? std::nullopt : std::optional(Producer<T>{*op, node->inputs});
  }

  // If a node is refused, as one past the size limits is, the rule's answer is discarded. Until then this returns
  // values that exist but mean nothing.
  ValueId Add(Op op, std::vector<ValueId> inputs);
  ValueId Reshape(ValueId id, Shape shape);
  // Zeros if `elements` is empty.
  ValueId Constant(TensorType type, std::span<const int64_t> elements = {});
  // Counts the memory of a new op's own lists, and tells whether the budget has it.
  bool Reserve(size_t bytes) { return builder_.budget().Reserve(bytes).ok(); }

 private:
  struct ValueFacts {
    int32_t producer = -1;
    int64_t readers = 0;
  };

  // What a new node may stand for, beside its own sources.
  struct Lineage {
    const Node* original;             // The producers of its inputs are fused into the new node, if they are dropped.
    std::vector<Source> elided = {};  // Later operators that changed nothing.
  };

  Rewriter(const Graph& graph, const BuildContext& context);

  const Node* NodeOf(ValueId id) const;
  ValueId NewId(ValueId old_id);
  absl::StatusOr<std::vector<ValueId>> AddNode(Op op, std::vector<ValueId> inputs);
  std::optional<ValueId> ApplyRules(std::span<const Rule> rules, const Candidate& candidate);
  absl::Status Copy(std::span<const Rule> rules, const Node& node, bool feeds_transpose);
  Graph Finish() &&;

  const Graph& old_;
  GraphBuilder builder_;
  std::vector<ValueId> new_ids_;  // By old value; -1 until it is copied.
  std::vector<int64_t> old_readers_;
  std::vector<ValueFacts> facts_;  // By new value.
  std::vector<Lineage> lineages_;  // By new node.
  const Node* current_ = nullptr;
  bool refused_ = false;
};

}  // namespace bitlane::rewrites
