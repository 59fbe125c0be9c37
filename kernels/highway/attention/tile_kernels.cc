#include "kernels/highway/attention/tile_kernels.h"

#include <cassert>

#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/attention/tile_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/gemm/products-inl.h"
#include "kernels/highway/simd/partial-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

// With 16 registers, 6 rows of 2 panels leave one each for the panels, the row and a product.
constexpr size_t kTileRows = HWY_REGISTERS >= 32 ? 8 : 6;

// Adds the products of one group of a row.
template <ProductForm kForm, bool kDots, size_t kPanels>
HWY_INLINE void AddProducts(I32 (&sums)[kPanels], const std::byte* group, const I32 (&panels)[kPanels]) {
  if constexpr (kForm == ProductForm::kBytes) {
    const SharedQuad quad(group);
    Unrolled<kPanels>([&](size_t p) BITLANE_INLINED { quad.AccumulateInto(sums[p], hn::BitCast(kI8, panels[p])); });
  } else {
    const I32 row = BroadcastFourBytes(kI32, group);
    Unrolled<kPanels>([&](size_t p) BITLANE_INLINED {
      if constexpr (kForm == ProductForm::kFloats) {
        sums[p] = hn::BitCast(
            kI32, hn::MulAdd(hn::BitCast(kF32, row), hn::BitCast(kF32, panels[p]), hn::BitCast(kF32, sums[p])));
      } else if constexpr (kDots) {
        AccumulatePairs<kDots>(sums[p], hn::BitCast(kI16, row), hn::BitCast(kI16, panels[p]));
      } else {
        sums[p] = AddPairProducts(sums[p], hn::BitCast(kI16, row), hn::BitCast(kI16, panels[p]));
      }
      KeepInRegister(sums[p]);
    });
  }
}

template <ProductForm kForm, bool kDots, size_t kRows, size_t kPanels>
HWY_INLINE void MultiplyTile(const ProductTile& tile, size_t first_row) {
  const std::byte* rows[kRows];
  I32 sums[kRows][kPanels];
  Unrolled<kRows>([&](size_t r) BITLANE_INLINED {
    rows[r] = tile.rows[first_row + r];
    Unrolled<kPanels>([&](size_t p) BITLANE_INLINED {
      sums[r][p] = kForm == ProductForm::kFloats ? hn::Zero(kI32) : hn::LoadU(kI32, tile.initial + p * kLanes);
      if constexpr (kForm == ProductForm::kBytes) {
        sums[r][p] = hn::Add(sums[r][p], hn::Set(kI32, tile.row_initial[first_row + r]));
      }
    });
  });
  size_t offset = 4 * tile.first_group;
  do {
    I32 panels[kPanels];
    Unrolled<kPanels>([&](size_t p) BITLANE_INLINED {
      panels[p] = hn::BitCast(
          kI32, hn::Load(kU8, reinterpret_cast<const uint8_t*>(tile.panels + p * tile.panel_bytes + offset * kLanes)));
    });
    Unrolled<kRows>([&](size_t r) BITLANE_INLINED { AddProducts<kForm, kDots>(sums[r], rows[r] + offset, panels); });
    offset += 4;
  } while (offset < 4 * tile.end_group);
  Unrolled<kRows>([&](size_t r) BITLANE_INLINED {
    Unrolled<kPanels>([&](size_t p) BITLANE_INLINED {
      std::byte* to = tile.sums[first_row + r] + tile.sums_offset + p * tile.sums_panel_bytes;
      if constexpr (kForm == ProductForm::kFloats) {
        StoreUpTo(hn::BitCast(kF32, sums[r][p]), reinterpret_cast<float*>(to),
                  p + 1 < kPanels ? kLanes : tile.columns - p * kLanes);
      } else {
        hn::Store(sums[r][p], kI32, reinterpret_cast<int32_t*>(to));
      }
    });
  });
}

template <ProductForm kForm, bool kDots, size_t kPanels>
HWY_NOINLINE void MultiplyPanels(const ProductTile& original) {
  const ProductTile tile = original;  // A copy cannot alias the sums.
  size_t row = 0;
  for (; row + kTileRows <= tile.row_count; row += kTileRows) MultiplyTile<kForm, kDots, kTileRows, kPanels>(tile, row);
  for (; row < tile.row_count; row += 2) MultiplyTile<kForm, kDots, 2, kPanels>(tile, row);
}

template <ProductForm kForm, bool kDots>
void Multiply(const ProductTile& tile) {
  assert(tile.row_count % 2 == 0 && tile.first_group < tile.end_group && tile.columns <= 2 * kLanes);
  tile.columns > kLanes ? MultiplyPanels<kForm, kDots, 2>(tile) : MultiplyPanels<kForm, kDots, 1>(tile);
}

void SumColumns(const std::byte* panel, size_t groups, int32_t* sums) {
  I32 total = hn::Zero(kI32);
  for (size_t group = 0; group < groups; ++group) {
    const I8 bytes = hn::Load(kI8, reinterpret_cast<const int8_t*>(panel) + group * kVectorBytes);
    total = hn::Add(total, hn::SumsOf4(bytes));
  }
  hn::Store(total, kI32, sums);
}

constexpr hn::ScalableTag<int64_t> kI64;
constexpr hn::Half<hn::ScalableTag<int32_t>> kHalfI32;

void AddWide(const int32_t* sums, size_t count, int shift, bool first, int64_t* wide) {
  for (size_t i = 0; i < count; i += kLanes / 2) {
    const auto term = ShiftAll<true>(hn::PromoteTo(kI64, hn::Load(kHalfI32, sums + i)), shift);
    hn::Store(first ? term : hn::Add(term, hn::Load(kI64, wide + i)), kI64, wide + i);
  }
}

void RequantizeWide(const Requantization& requantization, const int64_t* wide, size_t rows, size_t columns,
                    std::byte* output, size_t row_bytes) {
  const Scale scale = requantization.scales[0];
  assert(requantization.rounding == Rounding::kSingle && scale.shift >= 1);
  const VectorClamp clamp(requantization);
  // Only the result's low 32 bits count, so the last shift need not bring in the sign.
  const auto scaled = [&](const int64_t* sums) BITLANE_INLINED {
    const auto product = hn::Mul(hn::Load(kI64, sums), hn::Set(kI64, scale.multiplier));
    const auto halves = hn::Add(hn::ShiftRightSame(product, scale.shift - 1), hn::Set(kI64, 1));
    return hn::BitCast(kI32, hn::ShiftRight<1>(hn::BitCast(kU64, halves)));
  };
  for (size_t row = 0; row < rows; ++row, wide += kLanes, output += row_bytes) {
    const I32 results = hn::ConcatEven(kI32, scaled(wide + kLanes / 2), scaled(wide));
    StoreNarrowed(clamp(results), reinterpret_cast<int16_t*>(output), columns);
  }
}

template <bool kDots>
constexpr auto* MultiplyBytesIfAny() {
  if constexpr (kDots) return &Multiply<ProductForm::kBytes, true>;
  return static_cast<void (*)(const ProductTile&)>(nullptr);
}

template <bool kDots>
constexpr TileKernels kTileKernels = {
    {Multiply<ProductForm::kFloats, false>, Multiply<ProductForm::kWords, kDots>, MultiplyBytesIfAny<kDots>()},
    SumColumns,
    AddWide,
    RequantizeWide};

const TileKernels& ChooseTileKernels(int64_t target) {
  return *WithDotsOf(target, [](auto dots) { return &kTileKernels<dots>; });
}

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY ChooseTileKernels(target)
namespace bitlane::highway {

const TileKernels& TileKernelsFor(int64_t target) { BITLANE_RETURN_TARGETS_ENTRY; }

}  // namespace bitlane::highway
#endif
