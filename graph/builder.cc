#include "graph/builder.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

namespace bitlane {

absl::Status CheckType(const TensorType& type) {
  if (type.rank() > kMaxRank) return ModelError("a tensor has rank ", type.rank(), "; the limit is ", kMaxRank);
  // Empty axes count as 1, so that no product of a tensor's sizes can overflow.
  size_t bytes = Traits(type.element).bytes;
  for (const int64_t size : type.shape) {
    if (size < 0) return ModelError(Describe(type), " has a negative size");
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes) || bytes > kMaxTensorBytes) {
      return ModelError(Describe(type), " is past the limit of ", kMaxTensorBytes, " bytes for one tensor");
    }
  }
  return absl::OkStatus();
}

std::shared_ptr<std::byte[]> AllocateBytes(size_t count) {
  return std::shared_ptr<std::byte[]>(new std::byte[count]());  // make_shared would align for bytes only.
}

absl::StatusOr<ValueId> GraphBuilder::AddInput(TensorType type) {
  BITLANE_RETURN_IF_ERROR(CheckType(type));
  return graph_.inputs.emplace_back(AddValue({.type = std::move(type)}));
}

ValueId GraphBuilder::AddConstant(TensorType type, SharedBytes data) {
  return AddValue({.type = std::move(type), .constant = data ? std::move(data) : AllocateBytes(0)});
}

absl::StatusOr<std::vector<ValueId>> GraphBuilder::AddMulti(Op op, std::vector<ValueId> inputs) {
  Node node{.op = std::move(op), .inputs = std::move(inputs), .outputs = {}, .sources = sources_};
  BITLANE_ASSIGN_OR_RETURN(std::vector<TensorType> types, node.op.Infer(graph_.operands(node)));
  for (const TensorType& type : types) BITLANE_RETURN_IF_ERROR(CheckType(type));
  for (TensorType& type : types) node.outputs.push_back(AddValue({.type = std::move(type)}));

  // A loop is never folded: it may not end.
  const bool foldable = std::ranges::all_of(node.inputs, [&](ValueId id) { return value(id).constant != nullptr; }) &&
                        node.op.subgraphs().empty() && !node.op.touches_state();
  if (!foldable) return graph_.nodes.emplace_back(std::move(node)).outputs;

  if (node.op.is_view()) {
    value(node.outputs[0]).constant = value(node.inputs[0]).constant;
  } else {
    BITLANE_ASSIGN_OR_RETURN(std::vector<SharedBytes> results, evaluate_(graph_, node));
    for (size_t i = 0; i < results.size(); ++i) value(node.outputs[i]).constant = std::move(results[i]);
  }
  return node.outputs;
}

absl::StatusOr<ValueId> GraphBuilder::Add(Op op, std::vector<ValueId> inputs) {
  BITLANE_ASSIGN_OR_RETURN(const std::vector<ValueId> outputs, AddMulti(std::move(op), std::move(inputs)));
  return outputs.front();
}

Graph GraphBuilder::Finish(std::vector<ValueId> outputs) && {
  graph_.outputs = std::move(outputs);
  return std::move(graph_);
}

ValueId GraphBuilder::AddValue(Value value) {
  graph_.values.push_back(std::move(value));
  return static_cast<ValueId>(graph_.values.size() - 1);
}

}  // namespace bitlane
