#include "kernels/highway/dynamic/float_tap_kernels.h"

#include "base/aligned_buffer.h"
#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/dynamic/float_tap_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/dynamic/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

void Widen(const int8_t* input, size_t pixels, size_t channels, int32_t zero_point, float* output) {
  const bool has_gaps = channels % kLanes != 0;
  const size_t length = has_gaps ? channels : pixels * channels;
  for (size_t left = has_gaps ? pixels : 1; left > 0; --left, input += length, output += RoundUp(length, kLanes)) {
    ForEachVector(length, [&](size_t i, size_t count) BITLANE_INLINED {
      const I32 centred = hn::Sub(LoadWidened(input + i, count), hn::Set(kI32, zero_point));
      hn::Store(hn::ConvertTo(kF32, centred), kF32, output + i);
    });
  }
}

// Does the pixels from `pixel` on: kPixels at a time, which share each load of the weights, then the rest in fewer.
template <size_t kPixels>
HWY_INLINE void SumPixels(const TapLine& line, size_t pixel) {
  const BoundedStore store(line.bounds);
  const size_t tap_floats = RoundUp(line.channels, kLanes);
  for (; pixel + kPixels <= line.pixels; pixel += kPixels) {
    for (size_t channel = 0; channel < line.channels; channel += kLanes) {
      Floats sums[kPixels];
      Unrolled<kPixels>([&](size_t p) BITLANE_INLINED { sums[p] = hn::Zero(kF32); });
      const float* weights = line.weights + channel;
      for (size_t y = 0; y < line.height; ++y) {
        const float* input = line.input + y * line.line_step + pixel * line.pixel_step + channel;
        for (size_t x = 0; x < line.width; ++x, input += line.tap_step, weights += tap_floats) {
          const Floats tap = hn::Load(kF32, weights);
          Unrolled<kPixels>([&](size_t p) BITLANE_INLINED {
            sums[p] = hn::MulAdd(hn::Load(kF32, input + p * line.pixel_step), tap, sums[p]);
          });
        }
      }
      const Floats scale = hn::Mul(hn::Set(kF32, line.input_scale), hn::LoadU(kF32, line.terms.scales + channel));
      const Floats bias = hn::LoadU(kF32, line.terms.bias + channel);
      Unrolled<kPixels>([&](size_t p) BITLANE_INLINED {
        store(hn::Add(hn::Mul(sums[p], scale), bias), line.output + (pixel + p) * line.channels + channel,
              line.channels - channel);
      });
    }
  }
  if constexpr (kPixels > 1) SumPixels<kPixels / 2>(line, pixel);
}

void SumTaps(const TapLine& original) {
  const TapLine line = original;  // A copy cannot alias the output.
  SumPixels<6>(line, 0);
}

constexpr FloatTapKernels kFloatTapKernels = {Widen, SumTaps};

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY kFloatTapKernels
namespace bitlane::highway {

const FloatTapKernels& FloatTapKernelsFor(int64_t target) { BITLANE_RETURN_TARGETS_ENTRY; }

}  // namespace bitlane::highway
#endif
