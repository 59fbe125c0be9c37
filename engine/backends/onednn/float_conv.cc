#include "engine/backends/onednn/float_conv.h"

#include <algorithm>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/aligned_buffer.h"
#include "engine/backends/common/float32/offer.h"
#include "engine/backends/onednn/calls.h"
#include "engine/dispatch/weight_store.h"
#include "graph/ops/conv.h"
#include "oneapi/dnnl/dnnl.hpp"

namespace bitlane::onednn {
namespace {

using dnnl::convolution_forward;
using dnnl::memory;
using float32::Layer;
using Tag = memory::format_tag;

constexpr auto kFloat = memory::data_type::f32;

memory::desc Image(const Shape& shape) { return {{shape[0], shape[3], shape[1], shape[2]}, kFloat, Tag::nhwc}; }

// The filter as the layer has it, or in any layout.
memory::desc Filter(const Layer& layer, bool any) {
  const Shape& shape = layer.operands[1].type.shape;
  const int64_t groups = layer.operands[0].type.shape[3] / shape[3];
  if (groups == 1) return {{shape[0], shape[3], shape[1], shape[2]}, kFloat, any ? Tag::any : Tag::ohwi};
  return {{groups, shape[0] / groups, shape[3], shape[1], shape[2]}, kFloat, any ? Tag::any : Tag::gohwi};
}

convolution_forward::primitive_desc Describe(const Layer& layer) {
  dnnl::primitive_attr attributes = Attributes();
  if (layer.clamp) {
    dnnl::post_ops clamp;
    clamp.append_eltwise(dnnl::algorithm::eltwise_clip, static_cast<float>(layer.clamp->min),
                         static_cast<float>(layer.clamp->max));
    attributes.set_post_ops(clamp);
  }
  const auto& [y, x] = layer.op.As<ops::Conv>()->window;
  return convolution_forward::primitive_desc(
      Cpu(), dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct,
      Image(layer.operands[0].type.shape), Filter(layer, true), memory::desc({layer.output[3]}, kFloat, Tag::x),
      Image(layer.output), {y.stride, x.stride}, {y.dilation - 1, x.dilation - 1}, {y.pad_before, x.pad_before},
      {y.pad_after, x.pad_after}, attributes);
}

class ConvKernel final : public float32::Kernel {
 public:
  // What all threads use. Copies share it.
  struct Shared {
    convolution_forward::primitive_desc description;
    convolution_forward primitive;
    std::shared_ptr<const memory> filter;
    SharedBytes bias;
  };

  static absl::StatusOr<std::unique_ptr<Kernel>> Make(const Layer& layer, WeightStore& store) {
    return Building([&]() -> absl::StatusOr<std::unique_ptr<Kernel>> {
      const convolution_forward::primitive_desc description = Describe(layer);
      BITLANE_RETURN_IF_ERROR(CheckHeadroom());
      memory::desc layout = description.weights_desc();
      const auto packed = store.Get<memory>(store.KeyOf(layer.operands[1], layout.get_blob()), [&] {
        memory plain(Filter(layer, false), Cpu(), const_cast<std::byte*>(layer.operands[1].constant.get()));
        memory reordered(layout, Cpu());
        dnnl::reorder(plain, reordered).execute(dnnl::stream(Cpu()), plain, reordered);
        return reordered;
      });
      return std::make_unique<ConvKernel>(
          Shared{description, convolution_forward(description), packed, layer.operands[2].constant});
    });
  }

  explicit ConvKernel(Shared shared)
      : shared_(std::move(shared)),
        stream_(Cpu()),
        arguments_{
            {DNNL_ARG_SRC, {shared_.description.src_desc(), Cpu(), nullptr}},
            {DNNL_ARG_WEIGHTS, *shared_.filter},
            {DNNL_ARG_BIAS, {shared_.description.bias_desc(), Cpu(), const_cast<std::byte*>(shared_.bias.get())}},
            {DNNL_ARG_DST, {shared_.description.dst_desc(), Cpu(), nullptr}},
            {DNNL_ARG_SCRATCHPAD, {shared_.description.scratchpad_desc(), Cpu()}}} {}

  absl::Status Run(std::span<const std::byte* const> inputs, std::byte* output) override {
    return Guarded([&] {
      arguments_[DNNL_ARG_SRC].set_data_handle(const_cast<std::byte*>(inputs[0]));
      arguments_[DNNL_ARG_DST].set_data_handle(output);
      shared_.primitive.execute(stream_, arguments_);
      return absl::OkStatus();
    });
  }

  absl::StatusOr<std::unique_ptr<Kernel>> Clone() const override {
    return Building([&]() -> absl::StatusOr<std::unique_ptr<Kernel>> { return std::make_unique<ConvKernel>(shared_); });
  }

 private:
  Shared shared_;
  dnnl::stream stream_;
  std::unordered_map<int, memory> arguments_;
};

// Its kernels unroll a window's taps, come in a variant for each way of meeting the padding, and keep offsets in 32
// bits.
bool IsModest(const WindowAxis& axis, int64_t taps) {
  return taps <= 64 && axis.stride <= 16 && axis.dilation <= 64 &&
         std::max(axis.pad_before, axis.pad_after) < axis.Extent(taps);
}

absl::StatusOr<float32::Needs> Estimate(const Layer& layer, const highway::CpuProfile& cpu) {
  const auto& [y, x] = layer.op.As<ops::Conv>()->window;
  const Shape &input = layer.operands[0].type.shape, &filter = layer.operands[1].type.shape;
  if (!IsModest(y, filter[1]) || !IsModest(x, filter[2]) || filter[1] * filter[2] > 256) {
    return Decline("the window or its padding is too large");
  }
  const int64_t padded = input[0] * (input[1] + y.pad_before + y.pad_after) * (input[2] + x.pad_before + x.pad_after);
  // Channels are padded to whole vectors.
  const int64_t channels = RoundUp(input[3], 16), outputs = RoundUp(filter[0], 16);
  constexpr int64_t kMostElements = 1 << 28;
  if (padded > kMostElements / std::max(channels, outputs) ||
      RoundUp(filter[3], 16) * filter[1] * filter[2] > kMostElements / outputs) {
    return Decline("a tensor is too large for its 32-bit offsets");
  }
  return Building([&]() -> absl::StatusOr<float32::Needs> {
    const convolution_forward::primitive_desc description = Describe(layer);
    const std::string_view name = description.impl_info_str();
    if (!name.starts_with("br") && !name.starts_with("jit")) return Decline("it has only slow code: ", name);
    // It gains on XNNPACK only by the wider tiles of AVX-512, which need several positions.
    const bool wide = name.find("avx512") != std::string_view::npos && ElementCount(layer.output) > 4 * layer.output[3];
    // For a depthwise layer this is below the truth, by as much as XNNPACK's estimate is.
    const bool depthwise = filter[3] == 1;
    constexpr size_t kCodeBytes = 64 << 10;
    const double slowness = wide ? (depthwise ? 0.5 : 1.0) : 1.8;
    return float32::Needs{
        .effort = Effort()
                      .Add(Task::kLibraryCall)
                      .Add(Task::kFloatProduct, slowness, layer.MultiplyAdds() / static_cast<double>(cpu.lanes)),
        .kernel_bytes = kCodeBytes + description.weights_desc().get_size(),
        .clone_bytes = description.scratchpad_desc().get_size()};
  });
}

}  // namespace

Offers OfferFloatConv(const Site& site) { return float32::OfferLayer(site, {Estimate, ConvKernel::Make}); }

}  // namespace bitlane::onednn
