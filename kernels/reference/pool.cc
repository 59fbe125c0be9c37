#include "kernels/reference/pool.h"

#include <algorithm>

#include "base/divider.h"
#include "kernels/reference/arithmetic.h"

namespace bitlane::reference {
namespace {

// The input pixels under one window.
struct Patch {
  int64_t first, height, width;  // `first` is the index of the first pixel's first channel.
  int64_t row_stride, pixel_stride;

  template <typename Visit>
  void ForEachPixel(Visit visit) const {
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = 0; x < width; ++x) visit(first + y * row_stride + x * pixel_stride);
    }
  }
};

Patch PatchOf(const PoolWindow& pool, std::span<const int64_t> input, std::span<const int64_t> output, int64_t pixel) {
  const int64_t x = pixel % output[2], y = pixel / output[2] % output[1], image = pixel / output[2] / output[1];
  const int64_t top = std::max<int64_t>(pool.window.y.Position(y, 0), 0);
  const int64_t left = std::max<int64_t>(pool.window.x.Position(x, 0), 0);
  return {.first = ((image * input[1] + top) * input[2] + left) * input[3],
          .height = std::min(pool.window.y.Position(y, pool.height), input[1]) - top,
          .width = std::min(pool.window.x.Position(x, pool.width), input[2]) - left,
          .row_stride = input[2] * input[3],
          .pixel_stride = input[3]};
}

}  // namespace

void MaxPool(const PoolWindow& pool, ConstTensorRef input, TensorRef output) {
  const int64_t channels = input.shape[3];
  VisitStorage(input.element, [&]<typename T>(T) {
    for (int64_t pixel = 0; pixel * channels < output.count(); ++pixel) {
      const Patch patch = PatchOf(pool, input.shape, output.shape, pixel);
      T* maxima = output.As<T>() + pixel * channels;
      std::copy_n(input.As<T>() + patch.first, channels, maxima);
      patch.ForEachPixel([&](int64_t i) {
        std::transform(maxima, maxima + channels, input.As<T>() + i, maxima, [](T x, T y) { return Maximum(x, y); });
      });
    }
  });
}

bool AveragePool(const AveragePoolParams& params, ConstTensorRef input, TensorRef output) {
  const int64_t channels = input.shape[3];
  bool fitted = true;
  for (int64_t index = 0, end = output.count(); index < end; ++index) {
    const Patch patch = PatchOf(params.pool, input.shape, output.shape, index / channels);
    const int64_t channel = index % channels, count = patch.height * patch.width;
    if (input.element == ElementType::kFloat32) {
      float sum = 0;
      patch.ForEachPixel([&](int64_t i) { sum += input.As<float>()[i + channel]; });
      output.As<float>()[index] = sum / static_cast<float>(count);
    } else {
      int64_t sum = 0;
      patch.ForEachPixel([&](int64_t i) {
        sum += input.Integer(i + channel) - params.input_zero_point;
        fitted &= Fits(sum, ElementType::kInt32);
      });
      const int64_t average = Divider(count, params.division)(sum) + params.output_zero_point;
      output.SetInteger(index, std::clamp(average, Traits(input.element).min, Traits(input.element).max));
    }
  }
  return fitted;
}

}  // namespace bitlane::reference
