// Loads and stores of a vector or its first lanes, and moves between 128-bit blocks. Included once for each target.
#if defined(BITLANE_PARTIAL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BITLANE_PARTIAL_INL_H
#undef BITLANE_PARTIAL_INL_H
#else
#define BITLANE_PARTIAL_INL_H
#endif

#include "kernels/highway/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {

// Reads nothing past `count`, and has zeros in the other lanes.
template <typename D>
HWY_INLINE hn::Vec<D> LoadUpTo(D d, const hn::TFromD<D>* data, size_t count) {
  return HWY_LIKELY(count >= hn::MaxLanes(d)) ? hn::LoadU(d, data) : hn::LoadN(d, data, count);
}

template <typename V>
HWY_INLINE void StoreUpTo(V v, hn::TFromV<V>* data, size_t count) {
  const hn::DFromV<V> d;
  HWY_LIKELY(count >= hn::MaxLanes(d)) ? hn::StoreU(v, d, data) : hn::StoreN(v, d, data, count);
}

// `v` in the first `count` lanes, and `otherwise` in the rest.
template <typename V>
HWY_INLINE V FirstOr(V v, size_t count, V otherwise) {
  const hn::DFromV<V> d;
  return count >= hn::MaxLanes(d) ? v : hn::IfThenElse(hn::FirstN(d, count), v, otherwise);
}

// Transposes the 4 by 4 matrix of 32-bit lanes that the vectors hold in each 128-bit block.
template <typename V>
HWY_INLINE void TransposeInBlocks(V (&v)[4]) {
  const hn::DFromV<V> d;
  const V low02 = hn::InterleaveLower(d, v[0], v[2]), high02 = hn::InterleaveUpper(d, v[0], v[2]);
  const V low13 = hn::InterleaveLower(d, v[1], v[3]), high13 = hn::InterleaveUpper(d, v[1], v[3]);
  v[0] = hn::InterleaveLower(d, low02, low13);
  v[1] = hn::InterleaveUpper(d, low02, low13);
  v[2] = hn::InterleaveLower(d, high02, high13);
  v[3] = hn::InterleaveUpper(d, high02, high13);
}

// Calls visit(index, part) for each part of kPartBytes, in order.
template <size_t kPartBytes, typename V, typename Visit>
HWY_INLINE void ForEachPart(V v, Visit visit, size_t first = 0) {
  constexpr size_t kBytes = hn::DFromV<V>().MaxBytes();
  if constexpr (kBytes == kPartBytes) {
    visit(first, v);
  } else {
    const hn::Half<hn::DFromV<V>> half;
    ForEachPart<kPartBytes>(hn::LowerHalf(half, v), visit, first);
    ForEachPart<kPartBytes>(hn::UpperHalf(half, v), visit, first + kBytes / kPartBytes / 2);
  }
}

}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
