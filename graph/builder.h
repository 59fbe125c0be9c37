#pragma once

#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "graph/graph.h"

namespace bitlane {

// Computes the outputs of a node whose inputs are all constant. The engine supplies one that runs reference kernels.
using Evaluator = std::function<absl::StatusOr<std::vector<SharedBytes>>(const Graph&, const Node&)>;

inline constexpr size_t kMaxTensorBytes = size_t{1} << 31;

// Refuses a negative size, and a rank or byte count past the limits. Call it before TensorType::count or bytes.
absl::Status CheckType(const TensorType& type);

// Zeros, aligned for every element type.
std::shared_ptr<std::byte[]> AllocateBytes(size_t count);

// The only way in which importers and rewrites make graphs, so that every graph is valid.
class GraphBuilder {
 public:
  explicit GraphBuilder(Evaluator evaluate) : evaluate_(std::move(evaluate)) {}

  absl::StatusOr<ValueId> AddInput(TensorType type);

  // `type` has passed CheckType, and `data` holds type.bytes() bytes.
  ValueId AddConstant(TensorType type, SharedBytes data);

  // Copies `elements`, which have the type's storage type and count.
  template <typename T>
  ValueId AddConstant(TensorType type, const std::vector<T>& elements) {
    const auto data = AllocateBytes(type.bytes());
    if (!elements.empty()) std::memcpy(data.get(), elements.data(), type.bytes());
    return AddConstant(std::move(type), data);
  }

  // The sources of the nodes that are added from now on.
  void SetSources(std::vector<Source> sources) { sources_ = std::move(sources); }

  // Validates the node and returns its outputs. If its inputs are constant, so are these, and no node is added.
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

  Evaluator evaluate_;
  std::vector<Source> sources_;
  Graph graph_;
};

}  // namespace bitlane
