#pragma once

#include "graph/builder.h"
#include "graph/graph.h"

namespace bitlane {

// A graph with the same inputs and outputs that gives the same bytes in fewer or cheaper nodes. Its values
// have no names.
absl::StatusOr<Graph> Optimize(const Graph& graph, const BuildContext& context);

}  // namespace bitlane
