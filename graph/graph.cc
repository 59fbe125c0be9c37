#include "graph/graph.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"

namespace bitlane {

bool Op::touches_state() const {
  return held_->touches_state || std::ranges::any_of(subgraphs(), [](const auto& graph) {
           return std::ranges::any_of(graph->nodes, [](const Node& node) { return node.op.touches_state(); });
         });
}

std::vector<const Value*> Graph::operands(const Node& node) const {
  std::vector<const Value*> result;
  result.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) result.push_back(&values[id]);
  return result;
}

std::string Describe(const Source& source) { return absl::StrCat("node ", source.index, " (", source.name, ")"); }

std::string Describe(const Node& node) {
  return node.sources.empty() ? std::string(node.op.name()) : Describe(node.sources.front());
}

}  // namespace bitlane
