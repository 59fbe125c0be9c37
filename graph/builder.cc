#include "graph/builder.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "graph/work.h"

namespace bitlane {

namespace {

// About what the graph keeps for each, with the lists and shapes that they own.
constexpr size_t kNodeBytes = 192, kValueBytes = 160;

}  // namespace

std::shared_ptr<std::byte[]> AllocateBytes(size_t count) {
  return std::shared_ptr<std::byte[]>(new std::byte[count]());  // make_shared would align for bytes only.
}

absl::StatusOr<ValueId> GraphBuilder::AddInput(TensorType type) {
  BITLANE_RETURN_IF_ERROR(CheckType(type, budget().limits()));
  return graph_.inputs.emplace_back(AddValue({.type = std::move(type)}));
}

ValueId GraphBuilder::AddConstant(TensorType type, SharedBytes data) {
  return AddValue({.type = std::move(type), .constant = data ? std::move(data) : AllocateBytes(0)});
}

absl::StatusOr<ValueId> GraphBuilder::AddIntegers(TensorType type, absl::FunctionRef<int64_t(int64_t)> element) {
  return AddFilled(std::move(type), [&](TensorRef tensor) {
    for (int64_t i = 0, count = tensor.count(); i < count; ++i) tensor.SetInteger(i, element(i));
  });
}

absl::StatusOr<ValueId> GraphBuilder::AddFilled(TensorType type, absl::FunctionRef<void(TensorRef)> fill) {
  BITLANE_RETURN_IF_ERROR(CheckType(type, budget().limits()));
  BITLANE_RETURN_IF_ERROR(budget().Reserve(type.bytes()));
  const auto data = AllocateBytes(type.bytes());
  fill({type.element, type.shape, data.get()});
  return AddConstant(std::move(type), data);
}

absl::StatusOr<std::vector<ValueId>> GraphBuilder::AddMulti(Op op, std::vector<ValueId> inputs) {
  BITLANE_RETURN_IF_ERROR(
      budget().Reserve(kNodeBytes + inputs.size() * sizeof(ValueId) + sources_.size() * sizeof(Source)));
  Node node{.op = std::move(op), .inputs = std::move(inputs), .outputs = {}, .sources = sources_};
  BITLANE_ASSIGN_OR_RETURN(std::vector<TensorType> types, node.op.Infer(graph_.operands(node)));
  for (const TensorType& type : types) BITLANE_RETURN_IF_ERROR(CheckType(type, budget().limits()));
  for (TensorType& type : types) node.outputs.push_back(AddValue({.type = std::move(type)}));

  if (!IsFoldable(node)) return graph_.nodes.emplace_back(std::move(node)).outputs;
  BITLANE_RETURN_IF_ERROR(Fold(node));
  return node.outputs;
}

bool GraphBuilder::IsFoldable(const Node& node) const {
  double read = 0, written = 0;
  for (const ValueId id : node.inputs) {
    if (!value(id).constant) return false;
    read += static_cast<double>(value(id).type.count());
  }
  for (const ValueId id : node.outputs) written += static_cast<double>(value(id).type.count());
  // A loop may not end. A huge or costly result is left to the plan, whose limits are checked before anything is done.
  return node.op.subgraphs().empty() && !node.op.touches_state() && written <= 0x1p24 + 16 * read &&
         Operations(graph_, node) <= 0x1p30 + 256 * read;
}

absl::Status GraphBuilder::Fold(const Node& node) {
  if (node.op.is_view()) {
    value(node.outputs[0]).constant = value(node.inputs[0]).constant;
    return absl::OkStatus();
  }
  for (const ValueId id : node.outputs) BITLANE_RETURN_IF_ERROR(budget().Reserve(value(id).type.bytes()));
  BITLANE_RETURN_IF_ERROR(budget().Spend(Operations(graph_, node)));
  BITLANE_ASSIGN_OR_RETURN(std::vector<SharedBytes> results, context_.evaluate(graph_, node));
  for (size_t i = 0; i < results.size(); ++i) value(node.outputs[i]).constant = std::move(results[i]);
  return absl::OkStatus();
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
  budget().Reserve(kValueBytes).IgnoreError();
  graph_.values.push_back(std::move(value));
  return static_cast<ValueId>(graph_.values.size() - 1);
}

}  // namespace bitlane
