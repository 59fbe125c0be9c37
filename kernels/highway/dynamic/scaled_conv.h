#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "kernels/highway/conv/conv_layer.h"
#include "kernels/highway/dynamic/layer_parts.h"

namespace bitlane::highway {

// ops::DynamicConv on an integer layer: WinogradConv or DirectConv. That writes its raw int32 sums to the output, where
// each finished part is scaled in place. See layer_parts.h; but Run takes what WithStages makes of the packed bytes.
template <typename IntegerLayer>
class ScaledConv {
 public:
  // Each image has a zero point of its own, so the integer layer takes one at a time.
  static ConvShape OneImage(ConvShape shape) {
    shape.images = 1;
    return shape;
  }

  ScaledConv(int64_t target, const ConvShape& shape, FloatBounds bounds)
      : target_(target),
        shape_(shape),
        bounds_(bounds),
        layer_(target, OneImage(shape), {.window = shape.window}),
        terms_(layer_.packed_bytes(), shape.output_channels),
        scale_(ScalingKernelsFor(target).scale_in_place) {}

  std::string name() const { return "dynamic " + layer_.name(); }
  std::string layout() const { return "dynamic " + layer_.layout(); }
  size_t scratch_bytes() const { return layer_.scratch_bytes(); }
  size_t packed_bytes() const { return terms_.end(); }
  int64_t work() const { return shape_.images * layer_.work(); }

  // The scaling is a second store.
  Effort effort() const {
    Effort effort;
    effort.Add(Task::kStoreWider, shape_.output_pixels(),
               DivideUp<size_t>(shape_.output_channels, ProfileOf(target_).lanes));
    return effort.Add(layer_.effort(), static_cast<double>(shape_.images));
  }

  // Unlike the other layers' it allocates.
  void Pack(const IntegerWeights& weights, const float* bias, std::byte* packed) const {
    std::copy_n(layer_.PackPanels(weights.values).data.data(), layer_.packed_bytes(), packed);
    SumByteWeights(weights, static_cast<int32_t*>(terms_.Pack(weights, bias, packed)));
  }

  // Adds output stages that leave the sums as they are.
  ConvLayer::Weights WithStages(std::shared_ptr<const Panels> panels) const {
    const Panels no_sums = {{}, std::vector<WeightSums>(shape_.output_channels)};
    const std::vector<int32_t> no_bias(shape_.output_channels);
    const ConstTensorRef bias = {
        ElementType::kInt32, {&shape_.output_channels, 1}, reinterpret_cast<const std::byte*>(no_bias.data())};
    const ConvParams params = {.window = shape_.window, .input_zero_point = layer_.input_offset()};
    return {std::move(panels), std::make_shared<const ConvLayer::Stages>(layer_.MakeStages(&no_sums, bias, params))};
  }

  void Run(const ConvLayer::Weights& weights, const LayerBuffers& buffers, int64_t begin, int64_t end) const {
    const int64_t units = layer_.work();
    for (int64_t image = begin / units; image * units < end; ++image) {
      RunImage(weights, buffers, image, std::max<int64_t>(begin - image * units, 0),
               std::min(end - image * units, units));
    }
  }

 private:
  void RunImage(const ConvLayer::Weights& weights, const LayerBuffers& buffers, int64_t image, int64_t begin,
                int64_t end) const {
    const size_t stride = shape_.output_channels, first_pixel = image * shape_.output_height * shape_.output_width;
    float* const output = buffers.output + first_pixel * stride;
    const auto finish = [&](Range pixels, Range channels) {
      scale_({.sums = nullptr,
              .panel_rows = 0,
              .rows = pixels.size(),
              .channels = channels.size(),
              .offset = layer_.input_offset(),
              .input_scales = buffers.input_scales + image,
              .scale_by_row = false,
              .terms = terms_.In(weights.panels->data.data()).From(channels.begin),
              .bounds = bounds_,
              .output = output + pixels.begin * stride + channels.begin,
              .output_stride = stride});
      buffers.finish({first_pixel + pixels.begin, first_pixel + pixels.end}, channels);
    };
    const std::byte* const input = buffers.input + image * (shape_.input_bytes() / shape_.images);
    layer_.Run(weights, {input, {}, reinterpret_cast<std::byte*>(output), buffers.scratch, finish}, begin, end,
               static_cast<int32_t>(buffers.input_scales[image].zero_point));
  }

  int64_t target_;
  ConvShape shape_;
  FloatBounds bounds_;
  IntegerLayer layer_;
  TermsLayout terms_;
  void (*scale_)(const SumBlock& block);
};

}  // namespace bitlane::highway
