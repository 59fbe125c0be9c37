#include "kernels/highway/resize/bilinear_kernels.h"

#include <cmath>

#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/resize/bilinear_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

using F32 = hn::Vec<decltype(kF32)>;

constexpr int kFractionBits = 10;

// a (1 - fraction) + b fraction, times 2^10.
HWY_INLINE I32 Blend(I32 a, I32 b, float fraction) {
  const I32 weight = hn::Set(kI32, static_cast<int32_t>(fraction * (1 << kFractionBits)));
  return hn::MulAdd(hn::Sub(b, a), weight, hn::ShiftLeft<kFractionBits>(a));
}

// Blends an input line's pixels to the output's width. A vector may spill into the next pixel, which is written after
// it.
template <typename T>
void BlendColumns(const BilinearLine& line, const T* input, int32_t* blended) {
  const size_t channels = line.channels, elements = line.input_elements;
  for (const ResizeTap tap : line.columns) {
    for (size_t c = 0; c < channels; c += kLanes) {
      const auto load = [&](size_t x) BITLANE_INLINED {
        const size_t first = tap.positions[x] * channels + c;
        return LoadWidened(input + first, elements - first);
      };
      hn::StoreU(Blend(load(0), load(1), tap.fraction), kI32, blended + c);
    }
    blended += channels;
  }
}

// Exact sums allow columns to be blended first. When an image grows, that then serves several lines of output, each of
// which is one pass over whole vectors.
template <typename T, bool kTiesUpward = false>
void InIntegers(const BilinearLine& line) {
  auto *const upper = reinterpret_cast<int32_t*>(line.buffers[0]), *const lower =
                                                                       reinterpret_cast<int32_t*>(line.buffers[1]);
  for (size_t y = 0; y < 2; ++y) {
    if (!line.kept[y]) BlendColumns(line, reinterpret_cast<const T*>(line.inputs[y]), y == 0 ? upper : lower);
  }
  const I32 half = hn::Set(kI32, 1 << (2 * kFractionBits - 1)), low_bits = hn::Set(kI32, (1 << kFractionBits) - 1);
  const float fraction = line.row.fraction;
  T* const output = reinterpret_cast<T*>(line.output);
  // One less than a half takes a negative tie away from zero.
  const auto nudge = [&](I32 sum)
                         BITLANE_INLINED { return kTiesUpward ? half : hn::Add(half, hn::BroadcastSignBit(sum)); };
  const auto blend = [&](size_t i) BITLANE_INLINED {
    const I32 a = hn::Load(kI32, upper + i), b = hn::Load(kI32, lower + i);
    if constexpr (sizeof(T) == 1) {
      const I32 sum = Blend(a, b, fraction);
      return hn::ShiftRight<2 * kFractionBits>(hn::Add(sum, nudge(sum)));
    } else {
      // The sum is high * 2^10 + low, which may not fit 32 bits.
      const I32 high = Blend(hn::ShiftRight<kFractionBits>(a), hn::ShiftRight<kFractionBits>(b), fraction);
      const I32 low = Blend(hn::And(a, low_bits), hn::And(b, low_bits), fraction);
      const auto shifted = [&](I32 addend) BITLANE_INLINED {
        return hn::Add(high, hn::ShiftRight<kFractionBits>(hn::Add(low, addend)));
      };
      return hn::ShiftRight<kFractionBits>(shifted(nudge(shifted(hn::Zero(kI32)))));
    }
  };
  const auto words = [&](size_t i) BITLANE_INLINED { return hn::OrderedDemote2To(kI16, blend(i), blend(i + kLanes)); };
  const hn::ScalableTag<T> d;
  const size_t count = line.columns.size() * line.channels;
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    if constexpr (sizeof(T) == 1) {
      hn::StoreU(hn::OrderedDemote2To(d, words(i), words(i + 2 * kLanes)), d, output + i);
    } else {
      hn::StoreU(words(i), d, output + i);
    }
  }
  for (; i < count; i += kLanes) StoreNarrowed(blend(i), output + i, count - i);
}

// Rounds once on every target, which hn::MulAdd does not.
HWY_INLINE F32 FusedMulAdd(F32 a, F32 b, F32 c) {
  if constexpr (HWY_NATIVE_FMA) return hn::MulAdd(a, b, c);
  for (size_t i = 0; i < kLanes; ++i) {
    c = hn::InsertLane(c, i, std::fma(hn::ExtractLane(a, i), hn::ExtractLane(b, i), hn::ExtractLane(c, i)));
  }
  return c;
}

template <typename T>
HWY_INLINE F32 LoadAsFloats(const T* from, size_t count = kLanes) {
  if constexpr (std::is_same_v<T, float>) {
    return count >= kLanes ? hn::LoadU(kF32, from) : hn::LoadN(kF32, from, count);
  } else {
    return hn::ConvertTo(kF32, LoadWidened(from, count));
  }
}

// Repeats the reference's roundings in its order. load(y, x) gives the inputs of that row and column.
template <bool kFused, typename T, typename Load>
HWY_INLINE void StoreWeightedSum(Load load, float row_fraction, F32 column_fraction, T* to, size_t count = kLanes) {
  const auto add = [&](size_t y, size_t x, F32 sum) BITLANE_INLINED {
    const F32 values = hn::Mul(load(y, x), hn::Set(kF32, y == 0 ? 1 - row_fraction : row_fraction));
    const F32 weight = x == 0 ? hn::Sub(hn::Set(kF32, 1), column_fraction) : column_fraction;
    return kFused ? FusedMulAdd(values, weight, sum) : hn::Add(hn::Mul(values, weight), sum);
  };
  const F32 sum = add(1, 1, add(0, 1, add(0, 0, add(1, 0, hn::Zero(kF32)))));
  if constexpr (std::is_same_v<T, float>) {
    count >= kLanes ? hn::StoreU(sum, kF32, to) : hn::StoreN(sum, kF32, to, count);
  } else {
    StoreNarrowed(hn::ConvertTo(kI32, hn::Add(sum, hn::Set(kF32, 0.5F))), to, count);
  }
}

// If the channels fill a vector, a pixel's last one overlaps the one before. If not, its only one spills into the next
// pixels, which are written after it.
template <typename T, bool kFused, bool kSpills>
void PixelByPixel(const BilinearLine line) {
  const size_t channels = line.channels;
  T* pixel = reinterpret_cast<T*>(line.output);
  T* const end = pixel + line.columns.size() * channels;
  for (const ResizeTap tap : line.columns) {
    const F32 fraction = hn::Set(kF32, tap.fraction);
    for (size_t next = 0; next < (kSpills ? 1 : channels); next += kLanes) {
      const size_t c = kSpills ? 0 : std::min(next, channels - kLanes);
      const auto load = [&](size_t y, size_t x) BITLANE_INLINED {
        const size_t first = tap.positions[x] * channels + c;
        return LoadAsFloats(reinterpret_cast<const T*>(line.inputs[y]) + first,
                            kSpills ? line.input_elements - first : kLanes);
      };
      StoreWeightedSum<kFused>(load, line.row.fraction, fraction, pixel + c,
                               kSpills ? static_cast<size_t>(end - pixel) : kLanes);
    }
    pixel += channels;
  }
}

// For a growing image of few channels. Each input line is first spread to the output's width, in three planes: each
// element's left input, its right one, and its column's fraction. A vector spills into the next pixels, which are
// written after it.
template <typename T, bool kFused>
void FromSpreadLines(const BilinearLine line) {
  const size_t channels = line.channels, count = line.columns.size() * channels, plane = BilinearPlaneElements(count);
  const std::array planes = {reinterpret_cast<float*>(line.buffers[0]), reinterpret_cast<float*>(line.buffers[1])};
  for (size_t y = 0; y < 2; ++y) {
    if (line.kept[y]) continue;
    for (float* to = planes[y]; const ResizeTap tap : line.columns) {
      for (size_t x = 0; x < 2; ++x) {
        const size_t first = tap.positions[x] * channels;
        const F32 values =
            LoadAsFloats(reinterpret_cast<const T*>(line.inputs[y]) + first, line.input_elements - first);
        hn::StoreU(values, kF32, to + x * plane);
      }
      hn::StoreU(hn::Set(kF32, tap.fraction), kF32, to + 2 * plane);
      to += channels;
    }
  }
  ForEachVector(count, [&](size_t i, size_t left) BITLANE_INLINED {
    const auto load = [&](size_t y, size_t x) BITLANE_INLINED { return hn::Load(kF32, planes[y] + x * plane + i); };
    StoreWeightedSum<kFused>(load, line.row.fraction, load(0, 2), reinterpret_cast<T*>(line.output) + i, left);
  });
}

template <typename T, bool kFused>
void InFloats(const BilinearLine& line) {
  if (line.channels >= kLanes) return PixelByPixel<T, kFused, false>(line);
  const bool grows = line.columns.size() * line.channels > line.input_elements;
  grows ? FromSpreadLines<T, kFused>(line) : PixelByPixel<T, kFused, true>(line);
}

// If all fractions are multiples of 2^-6, each product and partial sum of uint8 values is a multiple of 2^-12. The two
// weights of an axis add up to less than 3 in magnitude, so it is below 9 * 255 < 2^12, and float32 holds it exactly.
// Integers then give the same sum, and the same rounding wherever that is not clamped to 0.
bool SumsExactly(const std::vector<ResizeTap>& taps) {
  return std::ranges::all_of(taps,
                             [](const ResizeTap& tap) { return std::trunc(tap.fraction * 64) == tap.fraction * 64; });
}

BilinearFn* KernelOf(ElementType type, const BilinearParams& params) {
  if (type == ElementType::kInt8) return params.ties_upward ? InIntegers<int8_t, true> : InIntegers<int8_t>;
  if (type == ElementType::kInt16) return params.ties_upward ? InIntegers<int16_t, true> : InIntegers<int16_t>;
  if (type == ElementType::kFloat32) return params.fused ? InFloats<float, true> : InFloats<float, false>;
  if (SumsExactly(params.rows) && SumsExactly(params.columns)) return InIntegers<uint8_t>;
  return params.fused ? InFloats<uint8_t, true> : InFloats<uint8_t, false>;
}

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY KernelOf(type, params)
namespace bitlane::highway {

BilinearFn* BilinearFor(int64_t target, ElementType type, const BilinearParams& params) {
  BITLANE_RETURN_TARGETS_ENTRY;
}

}  // namespace bitlane::highway
#endif
