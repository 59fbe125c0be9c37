#pragma once

#include <memory>
#include <vector>

#include "graph/builder.h"
#include "graph/tflite/emitter.h"
#include "graph/tflite/operator.h"

namespace bitlane::tflite {

// A graph in the making that one of an operator's nodes will own, such as a loop's body.
class InnerGraph {
 public:
  explicit InnerGraph(Operator& op);

  GraphBuilder& builder() { return builder_; }
  Emitter& emitter() { return emitter_; }

  // A new input, for which the node takes `outer`, a tensor of the operator's graph.
  Tensor Input(const Tensor& outer);

  // The same, except that a constant is shared and an absent tensor stays absent.
  Tensor Capture(const Tensor& outer);

  // What was given for each input.
  const std::vector<Tensor>& operands() const { return operands_; }

  // Any error goes to the operator.
  std::shared_ptr<const Graph> Finish(const std::vector<Tensor>& outputs);

 private:
  Operator& op_;
  GraphBuilder builder_;
  Emitter emitter_;
  std::vector<Tensor> operands_;
};

}  // namespace bitlane::tflite
