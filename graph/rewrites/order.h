#pragma once

#include "graph/graph.h"

namespace bitlane::rewrites {

// Reorders nodes so that pointwise ones which can run as one pass are neighbours, right after the node that they can be
// the epilogue of. Only pointwise nodes and reshapes move. The other nodes keep their order.
Graph GroupPointwiseNodes(Graph graph);

// Moves the nodes from a product of queries and keys to its softmax down to the product with the values, past whatever
// computes those or the mask. A backend can fuse only consecutive nodes.
Graph GroupAttentionNodes(Graph graph);

}  // namespace bitlane::rewrites
