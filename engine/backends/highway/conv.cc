#include "engine/backends/highway/conv.h"

#include "engine/backends/function_step.h"
#include "engine/backends/highway/followers.h"
#include "engine/backends/highway/offers.h"
#include "engine/weight_cache.h"
#include "graph/ops/conv.h"
#include "kernels/highway/conv.h"
#include "kernels/highway/depthwise.h"

namespace bitlane::highway {
namespace {

template <typename Layer>
Offer OfferLayer(const Site& site, const Layer& layer, const Followers& followers) {
  Offer offer = {
      .kernel = layer.name(),
      .cost = layer.Cost(),
      .prepare =
          [=] {
            const auto weights = site.options.weights->Get<typename Layer::Weights>(site, layer.layout(), [&] {
              return layer.Pack(site.input(1).constant.get(), site.input(2).constant_ref(),
                                *site.node().op.As<ops::Conv>());
            });
            const size_t depth = site.input(1).type.count() / site.input(1).type.shape[0];
            return MakeStep([layer, followers, weights, depth](const Call& call) {
              const auto finish = [&](Range pixels, Range channels) { followers.Apply(call, pixels, channels); };
              layer.Run(*weights, {call.inputs[0], {call.inputs[1], depth}, call.outputs[0], call.scratch, finish},
                        call.begin, call.end);
            });
          },
      .work = layer.work(),
      .scratch_bytes = layer.scratch_bytes(),
      .prepared_bytes = layer.packed_bytes() + StageBytes(site.output().type.shape.back(), layer.stages()),
  };
  followers.AddTo(offer);
  return offer;
}

}  // namespace

absl::StatusOr<ConvShape> ShapeOfConv(const Site& site) {
  const TensorType &input = site.input(0).type, &filter = site.input(1).type, &output = site.output().type;
  if (Traits(filter.element).bytes > 1) return Decline("the weights are ", Traits(filter.element).name);
  if (!site.input(2).constant) return Decline("the bias is not constant");
  if (filter.count() / filter.shape[0] > kMostDepth) return Decline("the filter is too large");
  return ConvShape{.input_type = input.element,
                   .filter_type = filter.element,
                   .accumulator = site.input(2).type.element,
                   .images = input.shape[0],
                   .input_height = input.shape[1],
                   .input_width = input.shape[2],
                   .input_channels = input.shape[3],
                   .output_height = output.shape[1],
                   .output_width = output.shape[2],
                   .output_channels = output.shape[3],
                   .filter_height = filter.shape[1],
                   .filter_width = filter.shape[2],
                   .group_channels = filter.shape[3],
                   .window = site.node().op.As<ops::Conv>()->window};
}

Offers OfferConv(const Site& site) {
  BITLANE_ASSIGN_OR_RETURN(const ConvShape shape, ShapeOfConv(site));
  const ConvParams& params = *site.node().op.As<ops::Conv>();
  const bool constant_filter = site.input(1).constant != nullptr;
  if (!constant_filter && shape.input_type == ElementType::kInt16 && params.input_zero_point != 0) {
    return Decline("an int16 input's zero point needs constant weights");
  }
  const Followers followers(site);
  const int64_t target = site.options.target;
  if (shape.group_channels == 1 && shape.groups() > 1 && constant_filter && Depthwise::Supports(shape)) {
    return std::vector{OfferLayer(site, Depthwise(target, shape, params), followers)};
  }
  return std::vector{OfferLayer(site, Conv(target, shape, params, constant_filter), followers)};
}

}  // namespace bitlane::highway
