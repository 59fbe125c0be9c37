#include "engine/backends/highway/offers.h"

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <vector>

#include "engine/backends/common/conv_shape.h"
#include "engine/backends/common/epilogue.h"
#include "engine/backends/common/huge_pages.h"
#include "engine/backends/highway/dynamic/embedding.h"
#include "engine/dispatch/function_step.h"
#include "engine/dispatch/weight_store.h"
#include "graph/ops/dynamic.h"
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

Offers OfferDynamicQuantize(const Site& site, const ops::DynamicQuantize& op) {
  const int64_t parts = site.output(1).type.count() / 2;
  const auto size = static_cast<size_t>(site.input(0).type.count() / parts);
  const TargetTraits& traits = TraitsOf(site.options.target);
  const double instructions = 100 + 12 * static_cast<double>(DivideUp(size, traits.lanes));
  const auto run = [quantize = ScalingKernelsFor(site.options.target).quantize, op, size](const Call& call) {
    quantize(op.quantization, reinterpret_cast<const float*>(call.inputs[0]) + call.begin * size, call.end - call.begin,
             size, reinterpret_cast<int8_t*>(call.outputs[0]) + call.begin * size,
             reinterpret_cast<DynamicScale*>(call.outputs[1]) + call.begin);
  };
  return std::vector{Offer{.kernel = "dynamic quantize",
                           .cost = static_cast<double>(parts) * instructions * traits.instruction_cost,
                           .prepare = [run] { return MakeStep(run); },
                           .work = parts}};
}

// Packs a layer's operands from the weights on, which are its scales, perhaps its zero points, and its bias.
template <typename Layer>
class LayerPacker {
 public:
  LayerPacker(const Site& site, const WeightFormat& format)
      : format_(format),
        weight_only_(site.node().op.IsOneOf<ops::WeightOnlyDense>()),
        scales_(site.input(first() + 1).type),
        zero_points_(site.input(3).type) {}

  size_t first() const { return weight_only_ ? 1 : 2; }

  // `inputs` are the node's.
  void Pack(const Layer& layer, std::span<const std::byte* const> inputs, std::byte* packed) const {
    const IntegerWeights weights = {format_,
                                    inputs[first()],
                                    {scales_.element, scales_.shape, inputs[first() + 1]},
                                    {ElementType::kInt8, zero_points_.shape, weight_only_ ? inputs[3] : nullptr}};
    layer.Pack(weights, reinterpret_cast<const float*>(inputs[4]), packed);
  }

  // For a convolution, whose algorithms share them: an integer layer's panels, and then the terms.
  std::shared_ptr<const Panels> SharedPanels(const Layer& layer, const Site& site) const {
    return Share<Panels>(layer, site, [&](std::span<const std::byte* const> inputs) {
      Panels packed = {AlignedBuffer(layer.packed_bytes()), {}};
      Pack(layer, inputs, packed.data.data());
      return packed;
    });
  }

  std::shared_ptr<const std::byte> SharedWeights(const Layer& layer, const Site& site) const {
    if (site.node().op.IsOneOf<ops::DynamicConv>()) {
      const std::shared_ptr<const Panels> panels = SharedPanels(layer, site);
      return {panels, panels->data.data()};
    }
    const auto entry = Share<std::shared_ptr<std::byte>>(layer, site, [&](std::span<const std::byte* const> inputs) {
      std::shared_ptr<std::byte> packed = AllocateWeights(*site.options.weights, layer.packed_bytes());
      Pack(layer, inputs, packed.get());
      return packed;
    });
    return {entry, entry->get()};
  }

 private:
  template <typename Entry, typename Make>
  std::shared_ptr<const Entry> Share(const Layer& layer, const Site& site, Make make) const {
    WeightStore& store = *site.options.weights;
    WeightStore::Key key = store.KeyOf(layer.layout(), format_.rows, format_.depth, format_.block);
    std::array<const std::byte*, 5> inputs = {};
    for (size_t i = first(); i < inputs.size(); ++i) {
      key.Add(site.input(i));
      inputs[i] = site.input(i).constant.get();
    }
    return store.Get<Entry>(key, [&] { return make(inputs); });
  }

  WeightFormat format_;
  bool weight_only_;
  TensorType scales_, zero_points_;
};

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
                 .cost = layer.Cost(),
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
                 .cost = layer.Cost() + 0.25 * static_cast<double>(format.rows * format.depth),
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

}  // namespace

Offers OfferDynamicRange(const Site& site) {
  const Op& op = site.node().op;
  if (const auto* quantize = op.As<ops::DynamicQuantize>()) return OfferDynamicQuantize(site, *quantize);
  if (const auto* dense = op.As<ops::DynamicDense>()) return OfferDynamicDense(site, *dense);
  if (const auto* conv = op.As<ops::DynamicConv>()) return OfferDynamicConv(site, *conv);
  if (const auto* dense = op.As<ops::WeightOnlyDense>()) return OfferWeightOnly(site, *dense);
  if (const auto* gather = op.As<ops::GatherWeights>()) return OfferEmbedding(site, *gather);
  return NoOffers();
}

}  // namespace bitlane::highway
