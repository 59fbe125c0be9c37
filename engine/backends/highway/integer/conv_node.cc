#include "engine/backends/highway/integer/conv_node.h"

#include <string>

#include "engine/backends/common/conv_shape.h"
#include "engine/dispatch/weight_store.h"
#include "graph/ops/conv.h"

namespace bitlane::highway {

// The panels are one entry of the store and the output stages another. So a plan that fuses other nodes into the layer,
// as a trace does, needs stages of its own at most.
ConvLayer::Weights SharedWeights(const Site& site, const ConvShape& shape, const ConvLayer& layer) {
  const ConvParams& params = *site.node().op.As<ops::Conv>();
  const Value &filter = site.input(1), &bias = site.input(2);
  const TensorType& input = site.input(0).type;
  WeightStore& store = *site.options.weights;
  // The filter's own sides do not tell how it is packed: for an image one pixel wide, `shape` has them swapped.
  const std::string layout = absl::StrCat(layer.layout(), " ", shape.filter_height, "x", shape.filter_width);
  ConvLayer::Weights weights;
  if (filter.constant) {
    weights.panels =
        store.Get<Panels>(store.KeyOf(layout, filter), [&] { return layer.PackPanels(filter.constant.get()); });
  }
  weights.stages =
      store.Get<ConvLayer::Stages>(store.KeyOf(layout, filter, site.options.target, input.element, input.shape[3], bias,
                                               layer.input_offset(), params.input_zero_point, params.requantization),
                                   [&] { return layer.MakeStages(weights.panels.get(), bias.constant_ref(), params); });
  return weights;
}

absl::StatusOr<ConvNode> ConvNodeAt(const Site& site) {
  BITLANE_ASSIGN_OR_RETURN(const ConvShape shape, ShapeOfConv(site));
  const ConvParams& params = *site.node().op.As<ops::Conv>();
  const bool constant_filter = site.input(1).constant != nullptr;
  if (!constant_filter && shape.input_type == ElementType::kInt16 && params.input_zero_point != 0) {
    return Decline("an int16 input's zero point needs constant weights");
  }
  return ConvNode{site, shape, Epilogue(site), ConvLayersFor(site.options.target, shape, params, constant_filter)};
}

Effort TrafficOf(const ConvNode& first, const ConvNode& last) {
  const CpuProfile& cpu = first.site.cpu();
  return Effort().Add(Task::kFarLine, cpu.FarLines(first.shape.input_bytes()) + cpu.FarLines(last.output_bytes()));
}

void AddNode(const ConvNode& node, const ConvLayer& layer, Offer& offer) {
  const std::vector<ValueId>& inputs = node.site.node().inputs;
  const bool is_first = offer.inputs.empty();
  absl::StrAppend(&offer.kernel, is_first ? "" : ", ", layer.name());
  offer.effort.Add(layer.effort());
  offer.prepared_bytes += layer.packed_bytes() + StageBytes(node.shape.output_channels, layer.stage_count());
  offer.node_count += is_first ? 0 : 1;
  offer.inputs.insert(offer.inputs.end(), inputs.begin() + (is_first ? 0 : 1), inputs.end());
  offer.packed.insert(offer.packed.end(), inputs.begin() + (node.site.input(1).constant ? 1 : 2), inputs.end());
  node.epilogue.AddTo(offer);
}

}  // namespace bitlane::highway
