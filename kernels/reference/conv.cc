#include "kernels/reference/conv.h"

#include <algorithm>
#include <cstdint>

#include "kernels/reference/products.h"

namespace bitlane::reference {
namespace {

// Calls visit(tap, input position) for each tap along one axis that pairs `output` with one of `size` input positions.
template <typename Visit>
void ForEachTap(const WindowAxis& axis, bool transposed, int64_t size, int64_t taps, int64_t output, Visit visit) {
  if (!transposed) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      if (const int64_t i = axis.Position(output, tap); i >= 0 && i < size) visit(tap, i);
    }
  } else if (const int64_t spread = output + axis.pad_before; spread >= 0) {
    // By input position, since a small input meets few of a large filter's taps.
    for (int64_t i = std::min(spread / axis.stride, size - 1); i >= 0 && spread - i * axis.stride < taps; --i) {
      visit(spread - i * axis.stride, i);
    }
  }
}

// Calls add(input index, filter index) for each product of one output element, leaving out padding.
template <typename Add>
void ForEachProduct(const Window& window, bool transposed, std::span<const int64_t> input,
                    std::span<const int64_t> filter, std::span<const int64_t> output, int64_t index, Add add) {
  const int64_t channel = index % output[3], x = index / output[3] % output[2];
  const int64_t y = index / output[3] / output[2] % output[1], image = index / output[3] / output[2] / output[1];
  const int64_t depth = filter[3], groups = input[3] / depth;
  const int64_t first_input_channel = channel / (filter[0] / groups) * depth;
  ForEachTap(window.y, transposed, input[1], filter[1], y, [&](int64_t ky, int64_t iy) {
    ForEachTap(window.x, transposed, input[2], filter[2], x, [&](int64_t kx, int64_t ix) {
      const int64_t pixel = ((image * input[1] + iy) * input[2] + ix) * input[3] + first_input_channel;
      const int64_t tap = ((channel * filter[1] + ky) * filter[2] + kx) * depth;
      for (int64_t c = 0; c < depth; ++c) add(pixel + c, tap + c);
    });
  });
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
