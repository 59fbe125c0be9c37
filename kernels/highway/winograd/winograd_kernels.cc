#include "kernels/highway/winograd/winograd_kernels.h"

#include <cassert>

#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/winograd/winograd_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/gemm/products-inl.h"
#include "kernels/highway/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

constexpr size_t kWords = 2 * kLanes;

// Calls store(i, row i of B times d).
template <typename Load, typename Store>
HWY_INLINE void TimesB(Load d, Store store) {
  const I16 d1 = d(1), d2 = d(2), d3 = d(3), d4 = d(4);
  const I16 even = hn::Sub(d4, d2), half_odd = hn::Sub(d3, d1), odd = hn::Add(half_odd, half_odd);
  const I16 even4 = hn::Sub(d4, hn::ShiftLeft<2>(d2)), odd4 = hn::Sub(d3, hn::ShiftLeft<2>(d1));
  store(0, hn::Add(hn::ShiftLeft<2>(hn::Sub(d(0), d2)), even));
  store(1, hn::Add(even4, odd4));
  store(2, hn::Sub(even4, odd4));
  store(3, hn::Add(even, odd));
  store(4, hn::Sub(even, odd));
  store(5, hn::Sub(hn::Sub(d(5), d3), hn::Add(odd, odd)));
}

void TransformInputs(const WinogradInputs& original) {
  const WinogradInputs in = original;  // A copy cannot alias the output.
  assert(in.point_pitch % kWords == 0 && in.channels <= in.point_pitch);
  const size_t point_step = kGroupTiles * in.point_pitch;
  for (size_t first = 0; first < in.channels; first += kWords) {
    // Down the image first. A tile shares its last two columns with the next, so the six go round in an array of eight.
    I16 columns[8][6];
    const int16_t* pixel = in.input + first;
    size_t column = 0;
    for (size_t t = 0; t < in.tiles; ++t) {
      for (; column < kWinogradSide * t + 6; ++column, pixel += in.pixel_pitch) {
        TimesB([&](size_t y) BITLANE_INLINED { return hn::LoadU(kI16, pixel + y * in.line_pitch); },
               [&](size_t y, I16 v) BITLANE_INLINED { columns[column % 8][y] = v; });
      }
      const size_t tile = in.first_tile + t;
      int16_t* to =
          in.points + tile / kGroupTiles * kWinogradPoints * point_step + tile % kGroupTiles * in.point_pitch + first;
      const auto *own = columns + t % 2 * 4, *next = columns + (t + 1) % 2 * 4;
      for (size_t y = 0; y < 6; ++y, to += 6 * point_step) {
        TimesB([&](size_t x) BITLANE_INLINED { return x < 4 ? own[x][y] : next[x - 4][y]; },
               [&](size_t x, I16 v) BITLANE_INLINED { hn::Store(v, kI16, to + x * point_step); });
      }
    }
  }
}

// Calls store(i, row i of G times g).
template <typename Store>
HWY_INLINE void TimesG(I16 g0, I16 g1, I16 g2, Store store) {
  const I16 even = hn::Add(g0, g2), even4 = hn::Add(g0, hn::ShiftLeft<2>(g2)), odd2 = hn::Add(g1, g1);
  store(0, g0);
  store(1, hn::Add(even, g1));
  store(2, hn::Sub(even, g1));
  store(3, hn::Add(even4, odd2));
  store(4, hn::Sub(even4, odd2));
  store(5, g2);
}

// Weights 2 * half and 2 * half + 1 of each quad, widened.
HWY_INLINE I16 PairOfQuads(I8 quads, size_t half) {
  const I8 first_pair = hn::Dup128VecFromValues(kI8, 0, 0, 1, 1, 4, 4, 5, 5, 8, 8, 9, 9, 12, 12, 13, 13);
  const I8 order = hn::Add(first_pair, hn::Set(kI8, static_cast<int8_t>(2 * half)));
  return hn::ShiftRight<8>(hn::BitCast(kI16, hn::TableLookupBytes(quads, order)));
}

void TransformWeights(const WinogradWeights& original) {
  const WinogradWeights w = original;
  const I16 zero_point = hn::Set(kI16, w.zero_point);
  for (size_t pair = 0; pair < 2 * w.quads; ++pair) {
    for (size_t panel = 0; panel < w.panel_count; ++panel) {
      const int8_t* const from = w.panels + panel * w.panel_bytes + pair / 2 * kVectorBytes;
      const auto tap = [&](size_t index) BITLANE_INLINED {
        return hn::Sub(PairOfQuads(hn::Load(kI8, from + index * w.tap_bytes), pair % 2), zero_point);
      };
      I16 lines[6][3];
      Unrolled<3>([&](size_t x) BITLANE_INLINED {
        TimesG(tap(x), tap(3 + x), tap(6 + x), [&](size_t y, I16 v) BITLANE_INLINED {
          lines[y][x] =
              y == 3 || y == 4 ? v : hn::Mul(v, hn::Set(kI16, static_cast<int16_t>(y == 1 || y == 2 ? -4 : 6)));
        });
      });
      int8_t* to = w.points + (pair * kWinogradPanels + panel) * kVectorBytes;
      for (const auto& line : lines) {
        TimesG(line[0], line[1], line[2],
               [&](size_t x, I16 v) BITLANE_INLINED { hn::Store(hn::BitCast(kI8, v), kI8, to + x * w.point_bytes); });
        to += 6 * w.point_bytes;
      }
    }
  }
}

constexpr size_t kPointProducts = kGroupTiles * kWinogradPanels * kLanes;

template <size_t kTiles, size_t kPanels, bool kDots>
HWY_NOINLINE void MultiplyPoints(const WinogradProduct& original) {
  const WinogradProduct product = original;
  const std::byte* rows[kTiles];
  Unrolled<kTiles>([&](size_t t) BITLANE_INLINED {
    rows[t] = reinterpret_cast<const std::byte*>(product.inputs + t * product.point_pitch);
  });
  for (size_t point = 0; point < kWinogradPoints; ++point) {
    for (size_t line = 0; line < product.point_lines; ++line)
      PrefetchAhead<64>(product.upcoming, 64 * (point * product.point_lines + line));
    SumTile<kTiles, kPanels, kDots> tile;
    tile.ForEach([](size_t, size_t, I32& sums) BITLANE_INLINED { sums = hn::Zero(kI32); });
    const int8_t* weights = product.weights + point * product.point_bytes;
    tile.template Add<false>(rows, point * kGroupTiles * product.point_pitch * sizeof(int16_t), 2 * product.quads,
                             weights, kWinogradPanels * kVectorBytes);
    int32_t* const to = product.products + point * kPointProducts;
    tile.ForEach([&](size_t t, size_t p, I32& sums)
                     BITLANE_INLINED { hn::Store(sums, kI32, to + (t * kWinogradPanels + p) * kLanes); });
  }
}

// Applies A along both axes to one tile of one panel, divides by 576, and calls store(y, x, the sums).
template <typename Store>
HWY_INLINE void TransformProducts(const int32_t* products, Store store) {
  I32 lines[kWinogradSide][6];
  for (size_t x = 0; x < 6; ++x) {
    const auto m = [&](size_t y) BITLANE_INLINED { return hn::Load(kI32, products + (6 * y + x) * kPointProducts); };
    const I32 even1 = hn::Add(m(1), m(2)), odd1 = hn::Sub(m(1), m(2));
    const I32 even2 = hn::Add(m(3), m(4)), half_odd2 = hn::Sub(m(3), m(4)), odd2 = hn::Add(half_odd2, half_odd2);
    lines[0][x] = hn::Add(hn::Add(m(0), even1), even2);
    lines[1][x] = hn::Add(odd1, odd2);
    lines[2][x] = hn::Add(even1, hn::ShiftLeft<2>(even2));
    lines[3][x] = hn::Add(odd1, hn::ShiftLeft<2>(hn::Add(odd2, m(5))));
  }
  // `sums` times `factor` is a row of A times m.
  const auto divide = [](I32 sums, uint32_t factor) BITLANE_INLINED {
    constexpr uint32_t kInverseOf9 = 0x38E38E39;
    static_assert(kInverseOf9 * 9 == 1);
    return hn::ShiftRight<6>(hn::Mul(sums, hn::Set(kI32, static_cast<int32_t>(factor * kInverseOf9))));
  };
  for (size_t y = 0; y < kWinogradSide; ++y) {
    const I32(&m)[6] = lines[y];
    const I32 even1 = hn::Add(m[1], m[2]), odd1 = hn::Sub(m[1], m[2]);
    const I32 even2 = hn::Add(m[3], m[4]), odd2 = hn::Sub(m[3], m[4]), six = hn::Set(kI32, 6);
    const I32 odd = hn::Sub(odd2, odd1);
    store(y, 0, divide(hn::Add(hn::Mul(m[0], six), hn::Sub(even2, hn::ShiftLeft<2>(even1))), 1));
    store(y, 1, divide(hn::Sub(odd, odd1), 2));
    store(y, 2, divide(hn::Sub(even2, even1), 4));
    store(y, 3, divide(hn::Add(hn::Mul(m[5], six), hn::Add(odd, odd2)), 4));
  }
}

template <size_t kPanels, bool kDots>
HWY_INLINE void MultiplyTiles(const WinogradProduct& product) {
  if (product.tiles > 4) return MultiplyPoints<kGroupTiles, kPanels, kDots>(product);
  product.tiles > 2 ? MultiplyPoints<4, kPanels, kDots>(product) : MultiplyPoints<2, kPanels, kDots>(product);
}

template <bool kDots>
void Multiply(const WinogradProduct& original) {
  const WinogradProduct product = original;
  assert(product.tiles <= kGroupTiles && product.panels >= 1 && product.panels <= kWinogradPanels);
  product.panels == 1 ? MultiplyTiles<1, kDots>(product) : MultiplyTiles<kWinogradPanels, kDots>(product);
  for (size_t t = 0; t < product.tiles; ++t) {
    for (size_t p = 0; p < product.panels; ++p) {
      int32_t* const tile = product.sums + p * kWinogradSide * product.line_sums + t * kWinogradSide * kLanes;
      TransformProducts(
          product.products + (t * kWinogradPanels + p) * kLanes, [&](size_t y, size_t x, I32 sums) BITLANE_INLINED {
            int32_t* const to = tile + y * product.line_sums + x * kLanes;
            hn::Store(hn::Add(sums, hn::LoadU(kI32, product.initial ? product.initial + p * kLanes : to)), kI32, to);
          });
    }
  }
}

template <bool kDots>
constexpr WinogradKernels kKernels = {TransformInputs, TransformWeights, Multiply<kDots>};

const WinogradKernels& Choose(int64_t target) {
  return *WithDotsOf(target, [](auto dots) { return &kKernels<dots>; });
}

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY Choose(target)
namespace bitlane::highway {

const WinogradKernels& WinogradKernelsFor(int64_t target) { BITLANE_RETURN_TARGETS_ENTRY; }

}  // namespace bitlane::highway
#endif
