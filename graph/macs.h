#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace bitlane {

// A node's multiply-accumulates. Of subgraphs, only a Scan's count.
int64_t Macs(const Graph& graph, const Node& node);

}  // namespace bitlane
