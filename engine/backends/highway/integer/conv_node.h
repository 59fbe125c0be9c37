// What the offers for one integer convolution and for a chain of them share.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "engine/backends/common/epilogue.h"
#include "engine/dispatch/backend.h"
#include "kernels/highway/conv/conv_layer.h"

namespace bitlane::highway {

// A convolution's node, and the pointwise nodes after it.
struct ConvNode {
  Site site;
  ConvShape shape;
  Epilogue epilogue;
  std::vector<std::shared_ptr<const ConvLayer>> layers;  // One for each algorithm that can compute it.

  size_t output_bytes() const { return site.output().type.bytes(); }
};

absl::StatusOr<ConvNode> ConvNodeAt(const Site& site);

// For `prepare`: the layer's packed weights and output stages, from the model's store.
ConvLayer::Weights SharedWeights(const Site& site, const ConvShape& shape, const ConvLayer& layer);

// Of reading the first node's input and writing the last one's output.
Effort TrafficOf(const ConvNode& first, const ConvNode& last);

// Extends an offer that has its `prepare` by a node and its epilogue.
void AddNode(const ConvNode& node, const ConvLayer& layer, Offer& offer);

// Adds one offer for each chain that starts at the node.
void AddChains(const ConvNode& first, std::vector<Offer>& offers);

}  // namespace bitlane::highway
