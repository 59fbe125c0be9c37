// Every rewrite. Each is a Rule, and gives the same integers as the nodes that it replaces, for every input.
#pragma once

#include <optional>
#include <vector>

#include "graph/rewrites/rewriter.h"

namespace bitlane::rewrites {

// simplify.cc
std::optional<ValueId> DropIdentity(Rewriter& graph, const Candidate& node);
std::optional<ValueId> DropEmptyParts(Rewriter& graph, const Candidate& node);  // Of a Concat.
std::optional<ValueId> MergeReshapes(Rewriter& graph, const Candidate& node);
std::optional<ValueId> MergeSums(Rewriter& graph, const Candidate& node);
std::optional<ValueId> BoundToClamp(Rewriter& graph, const Candidate& node);
// Moves a Rescale or Clamp before the Reshape that it reads, next to the node that it can fuse with.
std::optional<ValueId> HoistOverReshape(Rewriter& graph, const Candidate& node);
// Merges a float Clamp into the Clamp before it, also through nodes that only move or drop elements. It moves through
// those to a Conv too, as that of a transposed convolution is, whose kernel can apply it.
std::optional<ValueId> HoistFloatClamp(Rewriter& graph, const Candidate& node);

// transposes.cc
std::optional<ValueId> MergeTransposes(Rewriter& graph, const Candidate& node);
// Moves a Transpose past its reader, towards one that it will merge with.
std::optional<ValueId> SinkTranspose(Rewriter& graph, const Candidate& node);
// Moves a Transpose before the Pad that it reads, which may then join a window.
std::optional<ValueId> HoistOverPad(Rewriter& graph, const Candidate& node);
// Candidate::feeds_transpose, by value.
std::vector<bool> FindTransposeFeeders(const Graph& graph);

// requantize.cc: a Rescale or Clamp becomes the last stage of the node before it.
std::optional<ValueId> FuseRescale(Rewriter& graph, const Candidate& node);
std::optional<ValueId> FuseClamp(Rewriter& graph, const Candidate& node);
// The least value that the producer of `id` can give, if it clamps.
std::optional<double> LowerBound(const Rewriter& graph, ValueId id);

// quantized.cc: widening, int32 arithmetic and a Rescale become one node.
std::optional<ValueId> FuseQuantizedAdd(Rewriter& graph, const Candidate& node);
std::optional<ValueId> FuseQuantizedMul(Rewriter& graph, const Candidate& node);
std::optional<ValueId> FuseQuantizedSum(Rewriter& graph, const Candidate& node);
std::optional<ValueId> FuseSquaredDifference(Rewriter& graph, const Candidate& node);
// x - max(x) of widened bytes, with which a softmax starts, becomes a table of one byte. What follows can then join it.
std::optional<ValueId> NarrowDistanceToMaximum(Rewriter& graph, const Candidate& node);
// The maximum or minimum of two values that were widened alike is taken before the widening.
std::optional<ValueId> NarrowExtreme(Rewriter& graph, const Candidate& node);

// softmax.cc. It expects the tables that NarrowDistanceToMaximum and CollapseToLookup make.
std::optional<ValueId> FuseSoftmax(Rewriter& graph, const Candidate& node);

// windows.cc
std::optional<ValueId> FoldPadIntoConv(Rewriter& graph, const Candidate& node);
std::optional<ValueId> FoldPadIntoMaxPool(Rewriter& graph, const Candidate& node);
// A float depthwise convolution with several outputs to a channel becomes one with a single output, on repeated inputs.
std::optional<ValueId> RepeatDepthwiseInput(Rewriter& graph, const Candidate& node);
// Drops a Slice that only cuts off rows and columns that no window reaches.
std::optional<ValueId> DropCropBeforeWindow(Rewriter& graph, const Candidate& node);

// to_conv.cc: products with constant weights become a Conv, for which backends have their best kernels.
std::optional<ValueId> MatMulToConv(Rewriter& graph, const Candidate& node);
std::optional<ValueId> TransposeConvToConv(Rewriter& graph, const Candidate& node);

// lookup.cc
std::optional<ValueId> CollapseToLookup(Rewriter& graph, const Candidate& node);

}  // namespace bitlane::rewrites
