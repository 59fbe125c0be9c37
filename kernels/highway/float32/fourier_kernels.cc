#include <cassert>
#include <cmath>
#include <limits>

#include "kernels/highway/float32/fourier.h"
#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/float32/fourier_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<double> kDoubles;
constexpr hn::Rebind<float, decltype(kDoubles)> kHalfFloats;
constexpr size_t kDoubleLanes = hn::MaxLanes(kDoubles);

// GCC 12 for aarch64 never finishes compiling Highway's own for vectors of one double.
template <typename D>
HWY_INLINE void StoreSideBySide(hn::Vec<D> a, hn::Vec<D> b, D d, double* to) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    to[0] = hn::GetLane(a);
    to[1] = hn::GetLane(b);
  } else {
    hn::StoreInterleaved2(a, b, d, to);
  }
}

// Pease's form of the radix-2 transform. Every stage pairs point i with point i + half and writes the results side by
// side, so all stages fill whole vectors. `from` and `to` hold the real parts and then the imaginary ones. Returns
// whichever ends up with the transform, in bit-reversed order. Products are not fused, so all targets agree.
template <typename D>
const double* TransformPoints(D d, const FourierTables& tables, double* from, double* to) {
  const size_t points = tables.points, half = points / 2;
  const hn::RebindToSigned<D> indices;
  for (int64_t span = 1; std::cmp_less(span, points); span *= 2, std::swap(from, to)) {
    // Pair i is turned by the root whose number is i rounded down to a multiple of `span`.
    const auto lanes = hn::IndicesFromVec(d, hn::And(hn::Iota(indices, 0), hn::Set(indices, -span)));
    for (size_t i = 0; i < half; i += hn::Lanes(d)) {
      const auto cosine = hn::TableLookupLanes(hn::LoadU(d, &tables.cosines[i & -span]), lanes);
      const auto sine = hn::TableLookupLanes(hn::LoadU(d, &tables.sines[i & -span]), lanes);
      const auto a_re = hn::Load(d, from + i), a_im = hn::Load(d, from + points + i);
      const auto b_re = hn::Load(d, from + half + i), b_im = hn::Load(d, from + points + half + i);
      const auto re = hn::Sub(a_re, b_re), im = hn::Sub(a_im, b_im);
      StoreSideBySide(hn::Add(a_re, b_re), hn::Sub(hn::Mul(re, cosine), hn::Mul(im, sine)), d, to + 2 * i);
      StoreSideBySide(hn::Add(a_im, b_im), hn::Add(hn::Mul(re, sine), hn::Mul(im, cosine)), d, to + points + 2 * i);
    }
  }
  return from;
}

// Even samples are the real parts of the points, and odd ones the imaginary parts.
void LoadPoints(std::span<const float> samples, size_t points, double* to) {
  size_t i = 0;
  for (; 2 * (i + kDoubleLanes) <= samples.size(); i += kDoubleLanes) {
    hn::Vec<decltype(kHalfFloats)> even, odd;
    hn::LoadInterleaved2(kHalfFloats, &samples[2 * i], even, odd);
    hn::Store(hn::PromoteTo(kDoubles, even), kDoubles, to + i);
    hn::Store(hn::PromoteTo(kDoubles, odd), kDoubles, to + points + i);
  }
  std::fill(to + i, to + points, 0.0);
  std::fill(to + points + i, to + 2 * points, 0.0);
  for (size_t k = 2 * i; k < samples.size(); ++k) to[k % 2 * points + k / 2] = samples[k];
}

// With Z the points' transform, the even samples' is E = (Z[k] + conj Z[points - k]) / 2, and the odd samples'
// O = (Z[k] - conj Z[points - k]) / 2i. Bin k is E + w O with w = exp(-2 pi i k / length), and bin points - k is
// conj(E - w O).
void TransformRow(const FourierTables& tables, std::span<const float> samples, double* scratch, float* bins) {
  const size_t points = tables.points;
  assert(samples.size() <= 2 * points);
  LoadPoints(samples, points, scratch);
  double* const spare = scratch + 2 * points;
  const double* const re = points >= 2 * kDoubleLanes
                               ? TransformPoints(kDoubles, tables, scratch, spare)
                               : TransformPoints(hn::CappedTag<double, 1>(), tables, scratch, spare);
  const double* const im = re + points;
  const auto store = [&](size_t k, double real, double imaginary) BITLANE_INLINED {
    bins[2 * k] = static_cast<float>(real);
    bins[2 * k + 1] = static_cast<float>(imaginary);
  };
  store(0, re[0] + im[0], 0);
  store(points, re[0] - im[0], 0);
  for (size_t k = 1; k <= points / 2; ++k) {
    const size_t a = tables.reversed[k], b = tables.reversed[points - k];
    const double even_re = (re[a] + re[b]) / 2, even_im = (im[a] - im[b]) / 2;
    const double odd_re = (im[a] + im[b]) / 2, odd_im = (re[b] - re[a]) / 2;
    const double cosine = tables.untangling[2 * k], sine = tables.untangling[2 * k + 1];
    const double turned_re = odd_re * cosine - odd_im * sine, turned_im = odd_re * sine + odd_im * cosine;
    store(k, even_re + turned_re, even_im + turned_im);
    store(points - k, even_re - turned_re, turned_im - even_im);
  }
}

void Magnitudes(const float* pairs, size_t count, float* output) {
  size_t i = 0;
  for (; i + kDoubleLanes <= count; i += kDoubleLanes) {
    hn::Vec<decltype(kHalfFloats)> re, im;
    hn::LoadInterleaved2(kHalfFloats, pairs + 2 * i, re, im);
    const auto x = hn::PromoteTo(kDoubles, re), y = hn::PromoteTo(kDoubles, im);
    const auto length = hn::DemoteTo(kHalfFloats, hn::Sqrt(hn::MulAdd(x, x, hn::Mul(y, y))));
    // An infinite part wins over a NaN.
    const auto infinity = hn::Set(kHalfFloats, std::numeric_limits<float>::infinity());
    hn::StoreU(hn::IfThenElse(hn::Or(hn::IsInf(re), hn::IsInf(im)), infinity, length), kHalfFloats, output + i);
  }
  for (; i < count; ++i) output[i] = std::hypot(pairs[2 * i], pairs[2 * i + 1]);
}

constexpr FourierKernels kFourierKernels = {TransformRow, Magnitudes};

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY kFourierKernels
namespace bitlane::highway {

FourierKernels FourierKernelsFor(int64_t target) { BITLANE_RETURN_TARGETS_ENTRY; }

}  // namespace bitlane::highway
#endif
