#include <cassert>
#include <cstring>

#include "kernels/highway/pointwise/kernels.h"
#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/pointwise/copy_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/pointwise/blocks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

// Copies rows of at least kBytes in pieces of that size. The last piece of each overlaps the one before it.
template <size_t kBytes>
HWY_INLINE void CopyInPieces(const std::byte* from, size_t from_stride, size_t rows, size_t bytes, std::byte* to,
                             size_t to_stride) {
  if constexpr (kBytes > 1) {
    if (bytes < kBytes) return CopyInPieces<kBytes / 2>(from, from_stride, rows, bytes, to, to_stride);
  }
  const hn::CappedTag<uint8_t, kBytes> piece;
  for (size_t row = 0; row < rows; ++row) {
    const auto* const source = reinterpret_cast<const uint8_t*>(from + row * from_stride);
    auto* const target = reinterpret_cast<uint8_t*>(to + row * to_stride);
    const size_t last = bytes - kBytes;
    if constexpr (kBytes == kVectorBytes) {
      for (size_t i = 0; i < last; i += kBytes) hn::StoreU(hn::LoadU(piece, source + i), piece, target + i);
    } else {
      hn::StoreU(hn::LoadU(piece, source), piece, target);
    }
    hn::StoreU(hn::LoadU(piece, source + last), piece, target + last);
  }
}

void CopyRows(const std::byte* from, size_t from_stride, size_t rows, size_t bytes, std::byte* to, size_t to_stride) {
  assert(bytes > 0);
  CopyInPieces<kVectorBytes>(from, from_stride, rows, bytes, to, to_stride);
}

// What a row writes past its end, the next one overwrites.
template <typename T>
void RepeatAs(const std::byte* from, size_t count, size_t times, std::byte* to) {
  const hn::ScalableTag<T> d;
  for (size_t row = 0; row < count; ++row) {
    T element;
    std::memcpy(&element, from + row * sizeof(T), sizeof(T));
    const auto all = hn::Set(d, element);
    for (size_t i = 0; i < times; i += hn::MaxLanes(d)) hn::StoreU(all, d, reinterpret_cast<T*>(to) + row * times + i);
  }
}

void Repeat(const std::byte* from, size_t element_bytes, size_t count, size_t times, std::byte* to) {
  if (element_bytes == 1) return RepeatAs<uint8_t>(from, count, times, to);
  if (element_bytes == 2) return RepeatAs<uint16_t>(from, count, times, to);
  element_bytes == 4 ? RepeatAs<uint32_t>(from, count, times, to) : RepeatAs<uint64_t>(from, count, times, to);
}

constexpr pointwise::CopyKernels kCopyKernels = {.block = kVectorBytes, .copy_rows = CopyRows, .repeat = Repeat};

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY kCopyKernels
namespace bitlane::highway::pointwise {

const CopyKernels& CopyKernelsFor(int64_t target) { BITLANE_RETURN_TARGETS_ENTRY; }

}  // namespace bitlane::highway::pointwise
#endif
