#include "kernels/reference/resize.h"

#include <algorithm>
#include <cstdint>

namespace bitlane::reference {
namespace {

// Calls store(index, sum) for each output element.
template <typename Sum, typename Input, typename Store>
void Interpolate(const BilinearParams& params, ConstTensorRef input, Store store) {
  const int64_t height = input.shape[1], width = input.shape[2], channels = input.shape[3];
  int64_t index = 0;
  for (int64_t image = 0; image < input.shape[0]; ++image) {
    for (const ResizeTap& row : params.rows) {
      for (const ResizeTap& column : params.columns) {
        for (int64_t channel = 0; channel < channels; ++channel) {
          const auto term = [&](size_t y, size_t x) {
            const int64_t pixel = (image * height + row.positions[y]) * width + column.positions[x];
            return static_cast<Sum>(input.As<Input>()[pixel * channels + channel]) * static_cast<Sum>(row.weights[y]) *
                   static_cast<Sum>(column.weights[x]);
          };
          store(index++, term(0, 0) + term(1, 0) + term(0, 1) + term(1, 1));
        }
      }
    }
  }
}

}  // namespace

void Bilinear(const BilinearParams& params, ConstTensorRef input, TensorRef output) {
  const auto store_integer = [&](int64_t i, int64_t sum) {
    sum = Wrap(sum, params.accumulator);
    output.SetInteger(i, params.requantization ? params.requantization->Apply(sum) : sum);
  };
  if (input.element == ElementType::kInt8) {
    Interpolate<int64_t, int8_t>(params, input, store_integer);
  } else if (input.element == ElementType::kInt16) {
    Interpolate<int64_t, int16_t>(params, input, store_integer);
  } else if (input.element == ElementType::kUint8) {
    Interpolate<float, uint8_t>(params, input, [&](int64_t i, float sum) {
      output.As<uint8_t>()[i] = static_cast<uint8_t>(std::clamp(sum + 0.5F, 0.0F, 255.0F));
    });
  } else {
    Interpolate<float, float>(params, input, [&](int64_t i, float sum) { output.As<float>()[i] = sum; });
  }
}

}  // namespace bitlane::reference
