#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "graph/op.h"
#include "graph/value.h"

namespace bitlane {

// An operator of the model's file.
struct Source {
  int32_t index = 0;  // Its place in its subgraph or block.
  std::string name;   // As the format spells it, such as "CONV_2D".

  friend bool operator==(const Source&, const Source&) = default;
};

struct Node {
  Op op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<Source> sources;  // Several after fusion. Several nodes may share one.
};

// Nodes stand in execution order, and each value is an input, a constant or the output of exactly one node.
struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;

  std::vector<const Value*> operands(const Node& node) const;
};

// A tensor that lasts from call to call in a stream.
struct Variable {
  std::string name;
  TensorType type;
  SharedBytes initial;   // Null means zeros.
  std::string key = {};  // What it is in the file. All entry points that use it give the same key.

  // Its place in a TFLite file, if it is a tensor that the file marks as a variable. Both are -1 for any other.
  int32_t subgraph = -1, tensor = -1;
};

struct Model {
  Graph graph;
  std::vector<Variable> variables;
  std::vector<std::string> warnings;
  bool checked = false;  // Whether data that breaks an op's requirements is an error, instead of wrapping.
};

// Such as "node 7 (DEPTHWISE_CONV_2D)".
std::string Describe(const Source& source);
std::string Describe(const Node& node);

}  // namespace bitlane
