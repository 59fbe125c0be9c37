#pragma once

#include "base/element_type.h"
#include "graph/graph.h"

namespace bitlane::rewrites {

// Gives `type`, which is int8 or uint8, to the tensors of the other one that pass from node to node into a Conv. Their
// elements and zero points move by 128, so no result changes. A CPU whose dot products take that type can then multiply
// them where they lie.
void PreferForActivations(ElementType type, Graph& graph);

}  // namespace bitlane::rewrites
