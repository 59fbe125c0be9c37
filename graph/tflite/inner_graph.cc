#include "graph/tflite/inner_graph.h"

#include <algorithm>
#include <utility>

namespace bitlane::tflite {

InnerGraph::InnerGraph(Operator& op) : op_(op), builder_(op.subgraph().context().options.building), emitter_(builder_) {
  emitter_.Check(op.status());
}

Tensor InnerGraph::Input(const Tensor& outer) {
  operands_.push_back(outer);
  const absl::StatusOr<ValueId> id = builder_.AddInput(outer.type);
  if (!emitter_.Check(id.status())) return {};
  Tensor inner = outer;
  inner.id = *id;
  inner.constant = nullptr;
  return inner;
}

Tensor InnerGraph::Capture(const Tensor& outer) {
  if (!outer.present()) return {};
  if (!outer.constant) return Input(outer);
  Tensor inner = outer;
  inner.id = builder_.AddConstant(outer.type, outer.constant);
  return inner;
}

std::shared_ptr<const Graph> InnerGraph::Finish(const std::vector<Tensor>& outputs) {
  if (!op_.Check(emitter_.status())) return nullptr;
  std::vector<ValueId> ids(outputs.size());
  std::ranges::transform(outputs, ids.begin(), &Tensor::id);
  return std::make_shared<const Graph>(std::move(builder_).Finish(std::move(ids)));
}

}  // namespace bitlane::tflite
