#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/dispatch/backend.h"
#include "kernels/highway/pointwise/program.h"

namespace bitlane::highway::pointwise {

// Why a program cannot compute a pointwise node. An OK status if it can.
absl::Status CheckNode(const Graph& graph, const Node& node);

// Consecutive pointwise nodes and reshapes with one number of elements, which one Program computes.
struct Group {
  size_t first = 0, node_count = 0;
  std::optional<ValueId> source = {};  // The output of the layer whose epilogue it is.
  std::vector<ValueId> inputs = {};    // Without the source and the constants, which the program holds itself.
  std::vector<ValueId> outputs = {};
};

// The longest group that starts at the site.
Group GroupAt(const Site& site);

// The longest group after a layer whose last result is all that later nodes need, of it and of the layer. It may be
// empty. If `same_width`, that result's elements are as wide as the layer's.
Group GroupAfter(const Site& layer, bool same_width);

// What an offer needs to know.
struct Estimate {
  std::string name;
  Effort effort;  // Without reading and writing beyond L1.
  size_t prepared_bytes;
};
Estimate EstimateOf(const Site& site, const Group& group);

// For `prepare`. Any site of the graph will do.
absl::StatusOr<Program> Compile(const Site& site, const Group& group);

}  // namespace bitlane::highway::pointwise
