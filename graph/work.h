// How much there is to compute.
#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace bitlane {

// A node's multiply-accumulates. Of subgraphs, only a Scan's count.
int64_t Macs(const Graph& graph, const Node& node);

// The measure of Limits::operations: elements read and written, multiply-accumulates and comparisons. The reference
// kernels' time is at most proportional to it. A While counts for one turn.
double Operations(const Graph& graph, const Node& node);
double Operations(const Graph& graph);

}  // namespace bitlane
