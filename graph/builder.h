#pragma once

#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/budget.h"
#include "graph/graph.h"

namespace bitlane {

// Computes the outputs of a node whose inputs are all constant. The engine supplies one that runs reference kernels.
using Evaluator = std::function<absl::StatusOr<std::vector<SharedBytes>>(const Graph&, const Node&)>;

// What all builders of one load share.
struct BuildContext {
  Evaluator evaluate = {};
  std::shared_ptr<Budget> budget = std::make_shared<Budget>();
};

// Zeros, aligned for every element type.
std::shared_ptr<std::byte[]> AllocateBytes(size_t count);

// The only way in which importers and rewrites make graphs, so that every graph is valid and within limits.
class GraphBuilder {
 public:
  explicit GraphBuilder(BuildContext context = {}) : context_(std::move(context)) {}

  const BuildContext& context() const { return context_; }
  Budget& budget() const { return *context_.budget; }

  absl::StatusOr<ValueId> AddInput(TensorType type);

  // `type` has passed CheckType, and `data` holds type.bytes() bytes.
  ValueId AddConstant(TensorType type, SharedBytes data);

  // Copies `elements`, which have the type's storage type and count.
  template <typename T>
  ValueId AddConstant(TensorType type, const std::vector<T>& elements) {
    budget().Reserve(type.bytes()).IgnoreError();
    const auto data = AllocateBytes(type.bytes());
    if (!elements.empty()) std::memcpy(data.get(), elements.data(), type.bytes());
    return AddConstant(std::move(type), data);
  }

  absl::StatusOr<ValueId> AddZeros(TensorType type) {
    return AddFilled(std::move(type), [](TensorRef) {});
  }

  // Element i is element(i), which fits the type.
  absl::StatusOr<ValueId> AddIntegers(TensorType type, absl::FunctionRef<int64_t(int64_t)> element);

  // The sources of the nodes that are added from now on.
  void SetSources(std::vector<Source> sources) { sources_ = std::move(sources); }

  // Validates the node and returns its outputs. If its inputs are constant, so are these, and no node is added,
  // unless they are far larger or costlier than the inputs.
  absl::StatusOr<std::vector<ValueId>> AddMulti(Op op, std::vector<ValueId> inputs);

  // The same for an op with one output.
  absl::StatusOr<ValueId> Add(Op op, std::vector<ValueId> inputs);

  // The reference is valid until the next value is added. Only what the file says of the value may be changed.
  Value& value(ValueId id) { return graph_.values[id]; }
  const Value& value(ValueId id) const { return graph_.values[id]; }
  const Graph& graph() const { return graph_; }

  Graph Finish(std::vector<ValueId> outputs) &&;

 private:
  ValueId AddValue(Value value);
  absl::StatusOr<ValueId> AddFilled(TensorType type, absl::FunctionRef<void(TensorRef zeros)> fill);
  bool IsFoldable(const Node& node) const;
  absl::Status Fold(const Node& node);

  BuildContext context_;
  std::vector<Source> sources_;
  Graph graph_;
};

}  // namespace bitlane
