// Rewrites for matrix products of two operands that arrive at run time, as in attention.
#pragma once

#include <optional>

#include "graph/rewrites/rewriter.h"

namespace bitlane::rewrites {

// A MatMul reads its operands through the transposes, slices, broadcasts and float scalings that make them. So grouped
// heads share their keys and values, and a cache is read where it lies.
std::optional<ValueId> FoldViewsIntoProduct(Rewriter& graph, const Candidate& node);

// A product writes its rows where a Transpose would put them.
std::optional<ValueId> FoldTransposeIntoProduct(Rewriter& graph, const Candidate& node);

}  // namespace bitlane::rewrites
