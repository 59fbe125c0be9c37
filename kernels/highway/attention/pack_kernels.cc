#include "kernels/highway/attention/pack_kernels.h"

#include <cassert>

#include "base/aligned_buffer.h"
#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/attention/pack_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/simd/math-inl.h"
#include "kernels/highway/simd/partial-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

// Converts elements of type T to the type `To` of a form.
template <typename T, typename To>
struct Converter {
  using Element = T;
  static constexpr size_t kGroup = 4 / sizeof(To);

  // A vector of groups from consecutive elements, of which `count` exist.
  HWY_INLINE I32 Along(const T* from, size_t count) const {
    const hn::ScalableTag<To> d;
    const auto raw = LoadUpTo(hn::Rebind<T, decltype(d)>(), from, count);
    hn::Vec<decltype(d)> converted;
    if constexpr (std::is_same_v<T, float>) {
      converted = math::Clamped(hn::Mul(raw, hn::Set(d, conversion.scaling.factor)),
                                hn::Set(d, -conversion.scaling.limit), hn::Set(d, conversion.scaling.limit));
    } else if constexpr (std::is_same_v<T, To>) {
      converted = hn::Sub(raw, hn::Set(d, static_cast<To>(conversion.offset)));
    } else {
      converted = hn::Sub(hn::PromoteTo(d, raw), hn::Set(d, static_cast<To>(conversion.offset)));
    }
    return hn::BitCast(kI32, FirstOr(converted, count, hn::Zero(d)));
  }

  // A group for each of `count` consecutive columns, from `lines` lines that are `stride` apart.
  HWY_INLINE I32 Across(const T* from, size_t stride, size_t lines, size_t count) const {
    if constexpr (std::is_same_v<T, float>) {
      return Along(from, count);
    } else {
      constexpr int kBits = 8 * sizeof(To);
      I32 groups = hn::Zero(kI32);
      Unrolled<kGroup>([&](size_t line) BITLANE_INLINED {
        if (line >= lines) return;
        const I32 values = hn::Sub(LoadWidened(from + line * stride, count), hn::Set(kI32, conversion.offset));
        const I32 bits = hn::And(values, hn::Set(kI32, (1 << kBits) - 1));
        groups = hn::Or(groups, hn::ShiftLeftSame(bits, static_cast<int>(line) * kBits));
      });
      return groups;
    }
  }

  Conversion conversion;
};

// Through bytes, which may alias the type that another kernel reads.
template <typename V>
HWY_INLINE void StoreGroups(V groups, std::byte* to) {
  const hn::Repartition<uint8_t, hn::DFromV<V>> bytes;
  hn::Store(hn::BitCast(bytes, groups), bytes, reinterpret_cast<uint8_t*>(to));
}

template <typename C>
void PackRows(const Conversion& conversion, const std::byte* const* rows, size_t count, size_t depth, std::byte* to,
              size_t row_bytes) {
  const C convert = {conversion};
  for (size_t row = 0; row < count; ++row, to += row_bytes) {
    const auto* from = reinterpret_cast<const C::Element*>(rows[row]);
    ForEachVector<C::kGroup * kLanes>(depth, [&](size_t first, size_t left) BITLANE_INLINED {
      StoreGroups(convert.Along(from + first, left), to + first / C::kGroup * 4);
    });
  }
}

// Each column's elements are consecutive, so four columns at a time are transposed.
template <typename C>
HWY_INLINE void PackColumns(const C convert, const MatrixToPack matrix, std::byte* panels, size_t panel_bytes) {
  const auto* data = reinterpret_cast<const C::Element*>(matrix.data);
  for (size_t column = 0; column < RoundUp(matrix.columns, kLanes); column += 4) {
    std::byte* const to = panels + column / kLanes * panel_bytes + column % kLanes * 4;
    ForEachVector<C::kGroup * kLanes>(matrix.depth, [&](size_t first, size_t left) BITLANE_INLINED {
      I32 groups[4];
      Unrolled<4>([&](size_t c) BITLANE_INLINED {
        groups[c] = convert.Along(data + std::min(column + c, matrix.columns - 1) * matrix.column_stride + first, left);
      });
      TransposeInBlocks(groups);
      Unrolled<4>([&](size_t g) BITLANE_INLINED {
        ForEachPart<16>(groups[g], [&](size_t index, auto block) BITLANE_INLINED {
          StoreGroups(block, to + (first / C::kGroup + 4 * index + g) * kVectorBytes);
        });
      });
    });
  }
}

// Each line's elements are consecutive. A vector of groups is done for all panels before the next, which reads whole
// lines and writes whole cache lines.
template <typename C>
HWY_INLINE void PackLines(const C convert, const MatrixToPack matrix, std::byte* panels, size_t panel_bytes) {
  const auto* data = reinterpret_cast<const C::Element*>(matrix.data);
  for (size_t top = 0; top < matrix.depth; top += C::kGroup * kLanes) {
    ForEachVector(matrix.columns, [&](size_t column, size_t left) BITLANE_INLINED {
      std::byte* to = panels + column / kLanes * panel_bytes + top / C::kGroup * kVectorBytes;
      for (size_t line = top; line < top + C::kGroup * kLanes; line += C::kGroup, to += kVectorBytes) {
        StoreGroups(line < matrix.depth ? convert.Across(data + line * matrix.depth_stride + column,
                                                         matrix.depth_stride, matrix.depth - line, left)
                                        : hn::Zero(kI32),
                    to);
      }
    });
  }
}

template <typename C>
void PackPanels(const Conversion& conversion, const MatrixToPack& matrix, std::byte* to, size_t panel_bytes) {
  assert(matrix.depth_stride == 1 || matrix.column_stride == 1);
  if (matrix.depth_stride == 1) return PackColumns(C{conversion}, matrix, to, panel_bytes);
  PackLines(C{conversion}, matrix, to, panel_bytes);
}

template <typename To>
uint32_t SumMagnitudes(const std::byte* row, size_t row_bytes) {
  U32 total = hn::Zero(kU32);
  for (size_t i = 0; i < row_bytes; i += kVectorBytes) {
    const U8 bytes = hn::Load(kU8, reinterpret_cast<const uint8_t*>(row + i));
    if constexpr (sizeof(To) == 1 && HWY_ARCH_ARM_A64) {
      total = hn::Add(total, hn::BitCast(kU32, hn::SumsOf4(hn::BitCast(kI8, bytes))));
    } else if constexpr (sizeof(To) == 1) {
      total = hn::Add(total, hn::BitCast(kU32, hn::SumsOf8(bytes)));
    } else {
      total = hn::Add(total, hn::SumsOf2(hn::BitCast(kU16, hn::Abs(hn::BitCast(kI16, bytes)))));
    }
  }
  return hn::ReduceSum(kU32, total);
}

void SplitWords(std::byte* words, size_t bytes, std::byte* low) {
  for (size_t i = 0; i < bytes; i += kVectorBytes) {
    const I16 whole = hn::BitCast(kI16, hn::Load(kU8, reinterpret_cast<const uint8_t*>(words + i)));
    StoreGroups(hn::ShiftRight<8>(whole), words + i);
    StoreGroups(hn::And(whole, hn::Set(kI16, 255)), low + i);
  }
}

template <typename T, typename To>
constexpr PackKernels kPackKernels = {
    PackRows<Converter<T, To>>, PackPanels<Converter<T, To>>,
    std::is_same_v<To, float> ? nullptr : SumMagnitudes<std::conditional_t<sizeof(To) == 1, uint8_t, int16_t>>,
    SplitWords};

const PackKernels& KernelsOf(ElementType type, ProductForm form) {
  if (form == ProductForm::kFloats) return kPackKernels<float, float>;
  if (form == ProductForm::kBytes) return kPackKernels<uint8_t, uint8_t>;  // Modulo 256 the sign does not matter.
  if (type == ElementType::kInt16) return kPackKernels<int16_t, int16_t>;
  return type == ElementType::kUint8 ? kPackKernels<uint8_t, int16_t> : kPackKernels<int8_t, int16_t>;
}

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY KernelsOf(type, form)
namespace bitlane::highway {

const PackKernels& PackKernelsFor(int64_t target, ElementType type, ProductForm form) { BITLANE_RETURN_TARGETS_ENTRY; }

}  // namespace bitlane::highway
#endif
