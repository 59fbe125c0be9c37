#include "kernels/reference/conv.h"

#include <cstdint>

#include "kernels/reference/products.h"

namespace bitlane::reference {
namespace {

// The input position that a tap pairs with an output position. Outside the input, there is no such product.
int64_t Source(const WindowAxis& axis, bool transposed, int64_t output, int64_t tap) {
  if (!transposed) return axis.Position(output, tap);
  const int64_t spread = output + axis.pad_before - tap;
  return spread % axis.stride == 0 ? spread / axis.stride : -1;
}

// Calls add(input index, filter index) for each product of one output element, leaving out padding.
template <typename Add>
void ForEachProduct(const Window& window, bool transposed, std::span<const int64_t> input,
                    std::span<const int64_t> filter, std::span<const int64_t> output, int64_t index, Add add) {
  const int64_t channel = index % output[3], x = index / output[3] % output[2];
  const int64_t y = index / output[3] / output[2] % output[1], image = index / output[3] / output[2] / output[1];
  const int64_t depth = filter[3], groups = input[3] / depth;
  const int64_t first_input_channel = channel / (filter[0] / groups) * depth;
  for (int64_t ky = 0; ky < filter[1]; ++ky) {
    for (int64_t kx = 0; kx < filter[2]; ++kx) {
      const int64_t iy = Source(window.y, transposed, y, ky), ix = Source(window.x, transposed, x, kx);
      if (iy < 0 || iy >= input[1] || ix < 0 || ix >= input[2]) continue;
      const int64_t pixel = ((image * input[1] + iy) * input[2] + ix) * input[3] + first_input_channel;
      const int64_t tap = ((channel * filter[1] + ky) * filter[2] + kx) * depth;
      for (int64_t c = 0; c < depth; ++c) add(pixel + c, tap + c);
    }
  }
}

bool Convolve(const ConvParams& params, bool transposed, ConstTensorRef input, ConstTensorRef filter,
              ConstTensorRef bias, TensorRef output, bool checked) {
  const Factors factors = {
      input, filter, bias, params.input_zero_point, params.weight_zero_point, params.requantization};
  return SumProducts(factors, output, checked, [&](int64_t index, auto add) {
    ForEachProduct(params.window, transposed, input.shape, filter.shape, output.shape, index, add);
  });
}

}  // namespace

bool Conv(const ConvParams& params, ConstTensorRef input, ConstTensorRef filter, ConstTensorRef bias, TensorRef output,
          bool checked) {
  return Convolve(params, /*transposed=*/false, input, filter, bias, output, checked);
}

bool TransposeConv(const ConvParams& params, ConstTensorRef input, ConstTensorRef filter, ConstTensorRef bias,
                   TensorRef output, bool checked) {
  return Convolve(params, /*transposed=*/true, input, filter, bias, output, checked);
}

}  // namespace bitlane::reference
