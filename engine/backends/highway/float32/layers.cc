// Convolutions and pools.
#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/aligned_buffer.h"
#include "engine/backends/common/conv_shape.h"
#include "engine/backends/common/epilogue.h"
#include "engine/backends/common/float32/following_clamp.h"
#include "engine/backends/highway/float32/offers.h"
#include "engine/dispatch/function_step.h"
#include "engine/dispatch/weight_store.h"
#include "graph/ops/conv.h"
#include "graph/ops/pool.h"
#include "kernels/highway/float32/channelwise.h"
#include "kernels/highway/float32/finite.h"
#include "kernels/highway/float32/float_conv.h"
#include "kernels/reference/conv.h"

namespace bitlane::highway {
namespace {

struct PackedFloats {
  AlignedBuffer weights, bias;
  bool finite = true;  // Whether all weights are.
};

// The whole of a convolution's step on the reference kernel, which skips padding.
class PlainFloatConv {
 public:
  PlainFloatConv(const Site& site, FloatBounds bounds)
      : params_(*site.node().op.As<ops::Conv>()),
        inputs_{site.input(0).type.shape, site.input(1).type.shape, site.input(2).type.shape},
        output_(site.output().type.shape),
        bounds_(bounds) {}

  void Run(const Epilogue& epilogue, const Call& call) const {
    const auto input = [&](size_t i) { return ConstTensorRef{ElementType::kFloat32, inputs_[i], call.inputs[i]}; };
    const TensorRef output = {ElementType::kFloat32, output_, call.outputs[0]};
    reference::Conv(params_, input(0), input(1), input(2), output, false);
    const std::span results(output.As<float>(), output.count());
    for (float& result : results) result = std::clamp(result, bounds_.low, bounds_.high);
    const auto channels = static_cast<size_t>(output_.back());
    epilogue.Apply(call, {0, results.size() / channels}, {0, channels});
  }

 private:
  ConvParams params_;
  std::array<Shape, 3> inputs_;
  Shape output_;
  FloatBounds bounds_;
};

// A layer's node, with the Clamp that its kernel applies, and the epilogue after that.
class FloatSite {
 public:
  explicit FloatSite(const Site& site)
      : site_(site), clamp_(float32::FollowingClamp(site)), epilogue_(clamp_ ? site.Next() : site) {}

  FloatBounds bounds() const {
    return clamp_ ? FloatBounds{static_cast<float>(clamp_->min), static_cast<float>(clamp_->max)} : FloatBounds{};
  }

  // For a layer without weights, or one that reads them from the step's inputs.
  template <typename Layer>
  Offer OfferUnpacked(const Layer& layer) const {
    Offer offer = Describe(layer);
    offer.prepare = [layer, epilogue = epilogue_, has_weights = offer.inputs.size() > 1] {
      return MakeStep([=](const Call& call) {
        Run(layer, epilogue, has_weights ? call.inputs[1] : nullptr, has_weights ? call.inputs[2] : nullptr, call);
      });
    };
    epilogue_.AddTo(offer);
    return offer;
  }

  // `layout` holds all that the packed weights depend on, beside the filter and the bias.
  template <typename Layer>
  Offer OfferPacked(const Layer& layer, const std::vector<size_t>& layout, bool needs_finite_weights) const {
    Offer offer = Describe(layer);
    offer.prepare = [=, site = site_, epilogue = epilogue_]() -> absl::StatusOr<std::unique_ptr<Step>> {
      WeightStore& store = *site.options.weights;
      const auto packed = store.Get<PackedFloats>(store.KeyOf(layer.name(), layout, site.input(1), site.input(2)),
                                                  [&] { return Pack(site, layer); });
      if (needs_finite_weights && !packed->finite) return Decline("padding would meet a weight that is not finite");
      return MakeStep([layer, epilogue, packed](const Call& call) {
        Run(layer, epilogue, packed->weights.data(), packed->bias.data(), call);
      });
    };
    offer.prepared_bytes = (layer.weight_count() + layer.bias_count()) * sizeof(float);
    epilogue_.AddTo(offer);
    for (const ValueId id : {site_.node().inputs[1], site_.node().inputs[2]}) {
      if (std::ranges::count(offer.inputs, id) == 1) offer.packed.push_back(id);
    }
    return offer;
  }

  // For weights that arrive at run time. Each unit of work packs them in its scratch memory, so there is one unit for
  // each thread.
  template <typename Layer>
  Offer OfferPackingEachRun(const Layer& layer, bool needs_finite_weights) const {
    Offer offer = Describe(layer);
    const size_t weights_at = RoundUp(offer.scratch_bytes, kCacheLine);
    const size_t bias_at = weights_at + RoundUp(layer.weight_count() * sizeof(float), kCacheLine);
    offer.scratch_bytes = bias_at + layer.bias_count() * sizeof(float);
    offer.effort.Add(Task::kScalar, 1.4, layer.weight_count());  // Packing is a scalar transposition.
    offer.work = std::min<int64_t>(offer.work, site_.options.threads);
    const auto run = [=, units = offer.work, epilogue = epilogue_, plain = PlainFloatConv(site_, bounds()),
                      all_finite = AllFiniteFor(site_.options.target),
                      count = site_.input(1).type.count()](const Call& call) {
      const auto* const filter = reinterpret_cast<const float*>(call.inputs[1]);
      if (needs_finite_weights && !all_finite(filter, count)) {
        if (call.begin == 0) plain.Run(epilogue, call);
        return;
      }
      std::byte *const weights = call.scratch + weights_at, *const bias = call.scratch + bias_at;
      layer.Pack(filter, reinterpret_cast<const float*>(call.inputs[2]), reinterpret_cast<float*>(weights),
                 reinterpret_cast<float*>(bias));
      Call share = call;
      share.begin = call.begin * layer.work() / units;
      share.end = call.end * layer.work() / units;
      Run(layer, epilogue, weights, bias, share);
    };
    offer.prepare = [run] { return MakeStep(run); };
    epilogue_.AddTo(offer);
    return offer;
  }

 private:
  template <typename Layer>
  Offer Describe(const Layer& layer) const {
    return {.kernel = std::string(layer.name()),
            .effort = layer.effort(),
            .prepare = nullptr,
            .work = layer.work(),
            .scratch_bytes = layer.scratch_bytes(),
            .node_count = clamp_ ? 2U : 1U,
            .inputs = site_.node().inputs,
            .outputs = (clamp_ ? site_.Next() : site_).node().outputs};
  }

  template <typename Layer>
  static PackedFloats Pack(const Site& site, const Layer& layer) {
    const ConstTensorRef filter = site.input(1).constant_ref();
    PackedFloats packed = {AlignedBuffer(layer.weight_count() * sizeof(float)),
                           AlignedBuffer(layer.bias_count() * sizeof(float)),
                           AllFiniteFor(site.options.target)(filter.As<float>(), filter.count())};
    layer.Pack(filter.As<float>(), site.input(2).constant_ref().As<float>(), packed.weights.As<float>(),
               packed.bias.As<float>());
    return packed;
  }

  template <typename Layer>
  static void Run(const Layer& layer, const Epilogue& epilogue, const std::byte* weights, const std::byte* bias,
                  const Call& call) {
    const auto finish = [&](Range pixels, Range channels) { epilogue.Apply(call, pixels, channels); };
    layer.Run({reinterpret_cast<const float*>(call.inputs[0]), reinterpret_cast<const float*>(weights),
               reinterpret_cast<const float*>(bias), reinterpret_cast<float*>(call.outputs[0]), call.scratch, finish},
              call.begin, call.end);
  }

  Site site_;
  std::optional<ops::Clamp> clamp_;
  Epilogue epilogue_;
};

}  // namespace

Offers OfferFloatConv(const Site& site) {
  const ConvShape shape =
      ConvShapeAt(site, site.input(1).type, site.node().op.As<ops::Conv>()->window, ElementType::kFloat32);
  if (shape.depth() > kMostDepth) return Decline("the filter is too large");
  const bool is_constant = site.input(1).constant && site.input(2).constant;
  const int64_t target = site.options.target;
  const FloatSite layer(site);
  if (shape.groups() > 1 && shape.groups() == shape.input_channels && shape.groups() == shape.output_channels) {
    const FloatChannelwise depthwise(target, FloatChannelwise::Kind::kDepthwise, shape, layer.bounds());
    return std::vector{is_constant ? layer.OfferPacked(depthwise, {}, /*needs_finite_weights=*/false)
                                   : layer.OfferPackingEachRun(depthwise, /*needs_finite_weights=*/false)};
  }
  const FloatConv conv(target, shape, layer.bounds(), true);
  if (is_constant) {
    const std::vector<size_t> layout = {conv.in_panels() ? conv.lanes() : 0, static_cast<size_t>(shape.groups())};
    return std::vector{layer.OfferPacked(conv, layout, conv.needs_finite_weights())};
  }
  std::vector offers = {layer.OfferPackingEachRun(conv, conv.needs_finite_weights())};
  const FloatConv unpacked(target, shape, layer.bounds(), false);
  if (!unpacked.in_panels() && !unpacked.needs_finite_weights()) offers.push_back(layer.OfferUnpacked(unpacked));
  return offers;
}

Offers OfferFloatPool(const Site& site) {
  const PoolWindow& pool = *ops::PoolWindowOf(site.node().op);
  const TensorType filter = {ElementType::kFloat32, {site.output().type.shape[3], pool.height, pool.width, 1}};
  using enum FloatChannelwise::Kind;
  const FloatSite layer(site);
  return std::vector{layer.OfferUnpacked(
      FloatChannelwise(site.options.target, site.node().op.As<ops::MaxPool>() ? kMaxPool : kAveragePool,
                       ConvShapeAt(site, filter, pool.window, ElementType::kFloat32), layer.bounds()))};
}

}  // namespace bitlane::highway
