// Fully connected layers and convolutions of float32 values with integer weights.
#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "engine/backends/common/conv_shape.h"
#include "engine/backends/common/epilogue.h"
#include "engine/backends/highway/dynamic/layer_packer.h"
#include "engine/backends/highway/dynamic/offers.h"
#include "engine/dispatch/function_step.h"
#include "graph/work.h"
#include "kernels/highway/conv/direct_conv.h"
#include "kernels/highway/dynamic/block_layer.h"
#include "kernels/highway/dynamic/dynamic_depthwise.h"
#include "kernels/highway/dynamic/dynamic_layer.h"
#include "kernels/highway/dynamic/scaled_conv.h"
#include "kernels/highway/dynamic/weight_only_layer.h"
#include "kernels/highway/winograd/winograd_conv.h"

namespace bitlane::highway {
namespace {

bool HasConstantWeights(const Site& site, size_t first) {
  return std::ranges::all_of(std::span(site.node().inputs).subspan(first),
                             [&](ValueId id) { return site.graph.values[id].constant != nullptr; });
}

// `weights` is what the layer's Run takes.
template <typename Layer, typename Weights>
void RunLayer(const Layer& layer, const Weights& weights, const Epilogue& epilogue, const Call& call) {
  const auto finish = [&](Range pixels, Range channels) { epilogue.Apply(call, pixels, channels); };
  const auto* scales =
      std::is_same_v<Layer, WeightOnlyLayer> ? nullptr : reinterpret_cast<const DynamicScale*>(call.inputs[1]);
  layer.Run(weights, {call.inputs[0], scales, reinterpret_cast<float*>(call.outputs[0]), call.scratch, finish},
            call.begin, call.end);
}

template <typename Layer>
Offer OfferOfConstantWeights(const Site& site, const Layer& layer, const LayerPacker<Layer>& packer,
                             const Epilogue& epilogue) {
  const auto prepare = [=] {
    if constexpr (requires { layer.WithStages(nullptr); }) {
      const ConvLayer::Weights weights = layer.WithStages(packer.SharedPanels(layer, site));
      return MakeStep([=](const Call& call) { RunLayer(layer, weights, epilogue, call); });
    } else {
      const std::shared_ptr<const std::byte> weights = packer.SharedWeights(layer, site);
      return MakeStep([=](const Call& call) { RunLayer(layer, weights.get(), epilogue, call); });
    }
  };
  Offer offer = {.kernel = layer.name(),
                 .effort = layer.effort(),
                 .prepare = prepare,
                 .work = layer.work(),
                 .scratch_bytes = layer.scratch_bytes(),
                 .prepared_bytes = layer.packed_bytes(),
                 .packed = {site.node().inputs.begin() + packer.first(), site.node().inputs.end()}};
  epilogue.AddTo(offer);
  return offer;
}

template <typename Layer>
Offer OfferDynamicLayer(const Site& site, const Layer& layer, const WeightFormat& format) {
  const LayerPacker<Layer> packer(site, format);
  const Epilogue epilogue(site);
  if (HasConstantWeights(site, packer.first())) return OfferOfConstantWeights(site, layer, packer, epilogue);

  // The weights are packed in each run, which is not shared, since every thread would pack them again.
  const size_t offset = RoundUp(layer.scratch_bytes(), kCacheLine);
  const auto run = [=](const Call& call) {
    packer.Pack(layer, call.inputs, call.scratch + offset);
    RunLayer(layer, call.scratch + offset, epilogue,
             {call.inputs, call.outputs, call.scratch, 0, layer.work(), call.context});
  };
  Offer offer = {.kernel = layer.name(),
                 .effort = layer.effort().Add(Task::kScalar, 0.5, format.rows, format.depth),
                 .prepare = [run] { return MakeStep(run); },
                 .scratch_bytes = offset + layer.packed_bytes()};
  epilogue.AddTo(offer);
  return offer;
}

template <typename IntegerLayer>
Offer OfferScaledConv(const Site& site, const ConvShape& shape, const WeightFormat& format, FloatBounds bounds) {
  Offer offer = OfferOfConstantWeights(site, ScaledConv<IntegerLayer>(site.options.target, shape, bounds),
                                       {site, format}, Epilogue(site));
  offer.prepared_bytes += StageBytes(format.rows);
  return offer;
}

absl::Status CheckPackable(const WeightFormat& format) {
  if (format.depth > kMostDepth) return Decline("the filter is too large");
  if (!BitPanels::Supports(format)) return Decline("blocks of ", format.block, " are no multiple of ", kRunDepth);
  return absl::OkStatus();
}

}  // namespace

Offers OfferDynamicDense(const Site& site, const ops::DynamicDense& op) {
  const WeightFormat& format = op.format;
  BITLANE_RETURN_IF_ERROR(CheckPackable(format));
  if (format.bits == 8 && format.block > 0) return Decline("the blocks have weights of 8 bits");
  const int64_t target = site.options.target;
  if (format.block > 0) {
    return std::vector{OfferDynamicLayer(site, BlockLayer(target, Rows(site.input(0)), format, op.bounds), format)};
  }
  const ConvShape shape = {
      .input_type = ElementType::kInt8,
      .filter_type = site.input(2).type.element == ElementType::kInt4 ? ElementType::kInt4 : ElementType::kInt8,
      .accumulator = ElementType::kInt32,
      .images = Rows(site.input(0)),
      .input_height = 1,
      .input_width = 1,
      .input_channels = format.depth,
      .output_height = 1,
      .output_width = 1,
      .output_channels = format.rows,
      .filter_height = 1,
      .filter_width = 1,
      .group_channels = format.depth,
      .window = {}};
  return std::vector{OfferDynamicLayer(site, DynamicLayer(target, shape, format.bits, op.bounds), format)};
}

Offers OfferDynamicConv(const Site& site, const ops::DynamicConv& op) {
  if (op.transposed) return Decline("the convolution is transposed");
  const ConvShape shape = ConvShapeAt(site, site.input(2).type, op.window, ElementType::kInt32);
  const WeightFormat format = {.rows = shape.output_channels, .depth = shape.depth()};
  BITLANE_RETURN_IF_ERROR(CheckPackable(format));
  const int64_t target = site.options.target;
  if (DynamicDepthwise::Supports(shape)) {
    return std::vector{OfferDynamicLayer(site, DynamicDepthwise(target, shape, op.bounds), format)};
  }
  const bool constant = HasConstantWeights(site, 2);
  std::vector offers = {OfferDynamicLayer(site, DynamicLayer(target, shape, format.bits, op.bounds), format)};
  if (constant && DirectConv::Supports(shape))
    offers.push_back(OfferScaledConv<DirectConv>(site, shape, format, op.bounds));
  if (constant && WinogradConv::Supports(target, shape)) {
    offers.push_back(OfferScaledConv<WinogradConv>(site, shape, format, op.bounds));
  }
  return offers;
}

Offers OfferWeightOnly(const Site& site, const ops::WeightOnlyDense& op) {
  BITLANE_RETURN_IF_ERROR(CheckPackable(op.format));
  const WeightOnlyLayer layer(site.options.target, Rows(site.input(0)), op.format, op.bounds);
  return std::vector{OfferDynamicLayer(site, layer, op.format)};
}

}  // namespace bitlane::highway
