#include "kernels/reference/conv.h"

#include <cstdint>

namespace bitlane::reference {
namespace {

// Calls add(input index, filter index) for each product of one output element, leaving out padding.
template <typename Add>
void ForEachProduct(const Window& window, std::span<const int64_t> input, std::span<const int64_t> filter,
                    std::span<const int64_t> output, int64_t index, Add add) {
  const int64_t channel = index % output[3], x = index / output[3] % output[2];
  const int64_t y = index / output[3] / output[2] % output[1], image = index / output[3] / output[2] / output[1];
  const int64_t depth = filter[3], groups = input[3] / depth;
  const int64_t first_input_channel = channel / (filter[0] / groups) * depth;
  for (int64_t ky = 0; ky < filter[1]; ++ky) {
    for (int64_t kx = 0; kx < filter[2]; ++kx) {
      const int64_t iy = window.y.Position(y, ky), ix = window.x.Position(x, kx);
      if (iy < 0 || iy >= input[1] || ix < 0 || ix >= input[2]) continue;
      const int64_t pixel = ((image * input[1] + iy) * input[2] + ix) * input[3] + first_input_channel;
      const int64_t tap = ((channel * filter[1] + ky) * filter[2] + kx) * depth;
      for (int64_t c = 0; c < depth; ++c) add(pixel + c, tap + c);
    }
  }
}

void FloatConv(const Window& window, ConstTensorRef input, ConstTensorRef filter, ConstTensorRef bias,
               TensorRef output) {
  for (int64_t index = 0, count = output.count(); index < count; ++index) {
    float sum = 0;
    ForEachProduct(window, input.shape, filter.shape, output.shape, index,
                   [&](int64_t i, int64_t w) { sum += input.As<float>()[i] * filter.As<float>()[w]; });
    output.As<float>()[index] = sum + bias.As<float>()[index % output.shape[3]];
  }
}

template <typename Input, typename Weight>
bool IntegerConv(const ConvParams& params, ConstTensorRef input, ConstTensorRef filter, ConstTensorRef bias,
                 TensorRef output, bool checked) {
  bool fitted = true;
  for (int64_t index = 0, count = output.count(); index < count; ++index) {
    const int64_t channel = index % output.shape[3];
    int64_t sum = 0;
    ForEachProduct(params.window, input.shape, filter.shape, output.shape, index, [&](int64_t i, int64_t w) {
      sum += (int64_t{input.As<Input>()[i]} - params.input_zero_point) *
             (int64_t{filter.As<Weight>()[w]} - params.weight_zero_point);
      if (checked) fitted &= Fits(sum, bias.element);
    });
    const bool overflowed = __builtin_add_overflow(sum, bias.Integer(channel), &sum);
    if (checked) fitted &= !overflowed && Fits(sum, bias.element);
    sum = Wrap(sum, bias.element);
    output.SetInteger(index, params.requantization ? params.requantization->Apply(sum, channel) : sum);
  }
  return fitted;
}

template <typename Visit>
bool VisitNarrow(ElementType type, Visit visit) {
  if (type == ElementType::kInt16) return visit(int16_t{});
  return type == ElementType::kUint8 ? visit(uint8_t{}) : visit(int8_t{});
}

}  // namespace

bool Conv(const ConvParams& params, ConstTensorRef input, ConstTensorRef filter, ConstTensorRef bias, TensorRef output,
          bool checked) {
  if (input.element == ElementType::kFloat32) {
    FloatConv(params.window, input, filter, bias, output);
    return true;
  }
  return VisitNarrow(input.element, [&]<typename Input>(Input) {
    return VisitNarrow(filter.element, [&]<typename Weight>(Weight) {
      return IntegerConv<Input, Weight>(params, input, filter, bias, output, checked);
    });
  });
}

}  // namespace bitlane::reference
