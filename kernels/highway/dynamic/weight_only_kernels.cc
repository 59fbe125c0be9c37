#include "kernels/highway/dynamic/weight_only_kernels.h"

#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/dynamic/weight_only_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/dynamic/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

// The weights at depth `i` of a vector of words, less their zero level.
template <int kBits>
HWY_INLINE Floats WidenField(U32 words, size_t i, I32 zero_level) {
  const size_t byte = i % 4, shift = 8 * byte + i / 4 * kBits;
  U32 field = hn::ShiftRightSame(words, static_cast<int>(shift));
  if (shift + kBits < 32) field = hn::And(field, hn::Set(kU32, (1 << kBits) - 1));
  if constexpr (kBits == 8 && HWY_TARGET <= HWY_AVX2) {
    // One shuffle takes the place of the shift and the mask. An index with its top bit set gives zero.
    const auto index = [&](size_t lane) { return static_cast<uint32_t>(0x80808000 + 4 * lane + byte); };
    const U32 indices = hn::Dup128VecFromValues(kU32, index(0), index(1), index(2), index(3));
    if (byte == 1 || byte == 2) field = hn::TableLookupBytesOr0(words, indices);
  }
  return hn::ConvertTo(kF32, hn::Sub(hn::BitCast(kI32, field), zero_level));
}

HWY_INLINE U32 LoadWords(const std::byte* words) { return hn::BitCast(kU32, LoadWeights(words)); }

// The first channel of panel `i` from `first` on. Past the last panel it is that one's again.
HWY_INLINE size_t PanelStart(const WeightOnlyChannels& channels, size_t first, size_t i) {
  return std::min(first + i * kLanes, (channels.count - 1) / kLanes * kLanes);
}

// Those of a block, or of whole channels.
HWY_INLINE Floats ScalesAt(const WeightOnlyChannels& channels, size_t channel, size_t block) {
  const BitPanels& layout = channels.layout;
  if (layout.runs_per_block == 0) return hn::LoadU(kF32, channels.scales + channel);
  return LoadBlockScales(channels.panels + channel / kLanes * layout.panel_bytes + block * kLanes * sizeof(uint16_t));
}

// kRows rows by all channels, kStreams panels at a time. Those lie far apart, so that each begins a long stream of
// weights for the hardware to prefetch.
template <int kBits, size_t kRows, size_t kStreams>
HWY_NOINLINE void MultiplyInRegisters(const WeightOnlyChannels& channels, const PaddedRows& rows, size_t row) {
  const BitPanels layout = channels.layout;
  const size_t block_runs = layout.runs_per_block == 0 ? layout.runs : layout.runs_per_block;
  const size_t blocks = layout.runs / block_runs, length = DivideUp(channels.count, kStreams * kLanes);
  const size_t depth = layout.runs * kRunDepth;
  for (size_t first = 0; first < length * kLanes; first += kLanes) {
    const std::byte* panels[kStreams];
    HWY_ALIGN int32_t zero_levels[kStreams][kLanes];  // These two stay in memory, to leave the registers to the sums.
    HWY_ALIGN float totals[kStreams][kRows][kLanes];
    Unrolled<kStreams>([&](size_t p) BITLANE_INLINED {
      const size_t channel = PanelStart(channels, first, p * length);
      panels[p] = channels.panels + channel / kLanes * layout.panel_bytes;
      hn::Store(hn::LoadU(kI32, channels.zero_levels + channel), kI32, zero_levels[p]);
      for (float* total : totals[p]) hn::Store(hn::LoadU(kF32, channels.bias + channel), kF32, total);
    });
    const float* input = rows.input + row * depth;
    for (size_t block = 0, at = layout.words_offset; block < blocks; ++block) {
      Floats sums[kStreams * kRows];
      Unrolled<kStreams * kRows>([&](size_t i) BITLANE_INLINED { sums[i] = hn::Zero(kF32); });
      for (const float* end = input + block_runs * kRunDepth; input != end; input += 32 / kBits, at += kVectorBytes) {
        Unrolled<32 / kBits>([&](size_t i) BITLANE_INLINED {
          Floats weights[kStreams];
          Unrolled<kStreams>([&](size_t p) BITLANE_INLINED {
            weights[p] = WidenField<kBits>(LoadWords(panels[p] + at), i, hn::Load(kI32, zero_levels[p]));
          });
          Unrolled<kRows>([&](size_t r) BITLANE_INLINED {
            const Floats x = hn::Set(kF32, input[r * depth + i]);
            Unrolled<kStreams>([&](size_t p) BITLANE_INLINED {
              sums[p * kRows + r] = hn::MulAdd(weights[p], x, sums[p * kRows + r]);
              KeepInRegister(sums[p * kRows + r]);
            });
          });
        });
      }
      Unrolled<kStreams>([&](size_t p) BITLANE_INLINED {
        const Floats scales = ScalesAt(channels, PanelStart(channels, first, p * length), block);
        Unrolled<kRows>([&](size_t r) BITLANE_INLINED {
          hn::Store(hn::MulAdd(sums[p * kRows + r], scales, hn::Load(kF32, totals[p][r])), kF32, totals[p][r]);
        });
      });
    }
    const BoundedStore store(rows.bounds);
    for (size_t p = 0, channel = first; p < kStreams && channel < channels.count; ++p, channel += length * kLanes) {
      for (size_t r = 0; r < kRows; ++r) {
        store(hn::Load(kF32, totals[p][r]), rows.output + (row + r) * rows.output_stride + channel,
              channels.count - channel);
      }
    }
  }
}

template <int kBits>
void MultiplyFewRows(const WeightOnlyChannels& channels, const PaddedRows& rows) {
  size_t row = 0;
  for (; row + 4 <= rows.count; row += 4) MultiplyInRegisters<kBits, 4, 2>(channels, rows, row);
  for (; row + 2 <= rows.count; row += 2) MultiplyInRegisters<kBits, 2, 3>(channels, rows, row);
  if (row < rows.count) MultiplyInRegisters<kBits, 1, 4>(channels, rows, row);
}

// The panels go together, so that the slab is written in order.
template <int kBits>
void WidenSlab(const WeightOnlyChannels& channels, Range runs, float* slab) {
  const BitPanels layout = channels.layout;
  const std::byte* panels[kSlabPanels];
  I32 zero_levels[kSlabPanels];
  Floats scales[kSlabPanels];
  Unrolled<kSlabPanels>([&](size_t p) BITLANE_INLINED {
    const size_t channel = PanelStart(channels, 0, p);
    panels[p] = channels.panels + channel / kLanes * layout.panel_bytes + layout.words_offset;
    zero_levels[p] = hn::LoadU(kI32, channels.zero_levels + channel);
    scales[p] = ScalesAt(channels, channel, 0);
  });
  for (size_t run = runs.begin; run < runs.end; ++run) {
    Unrolled<kSlabPanels>([&](size_t p) BITLANE_INLINED {
      if (layout.runs_per_block > 0)
        scales[p] = ScalesAt(channels, PanelStart(channels, 0, p), run / layout.runs_per_block);
    });
    for (size_t word = run * kBits; word < (run + 1) * kBits; ++word, slab += 32 / kBits * kSlabPanels * kLanes) {
      U32 fields[kSlabPanels];
      Unrolled<kSlabPanels>([&](size_t p) BITLANE_INLINED { fields[p] = LoadWords(panels[p] + word * kVectorBytes); });
      Unrolled<32 / kBits * kSlabPanels>([&](size_t i) BITLANE_INLINED {
        const size_t p = i % kSlabPanels;
        hn::Store(hn::Mul(WidenField<kBits>(fields[p], i / kSlabPanels, zero_levels[p]), scales[p]), kF32,
                  slab + i * kLanes);
      });
    }
  }
}

// Does the rows from `row` on: kRows at a time while they last, then the rest in smaller groups.
template <size_t kRows>
HWY_INLINE void MultiplySlabRows(const SlabProduct& product, size_t row) {
  const auto count = [&](size_t p)
                         BITLANE_INLINED { return product.channels - std::min(product.channels, p * kLanes); };
  const size_t share = RoundUp(DivideUp(product.upcoming_bytes, product.rows), kCacheLine);
  // Two rows alone have too few sums to hide the latency of a multiply-add, so eight go as two fours.
  const size_t end = kRows == 6 && product.rows % 6 == 2 && product.rows > 2 ? product.rows - 8 : product.rows;
  for (; row + kRows <= end; row += kRows) {
    float* const output = product.output + row * product.output_stride;
    Floats sums[kRows][kSlabPanels];
    Unrolled<kRows * kSlabPanels>([&](size_t i) BITLANE_INLINED {
      const size_t r = i / kSlabPanels, p = i % kSlabPanels;
      const float* from = product.bias != nullptr ? product.bias : output + r * product.output_stride;
      sums[r][p] = HWY_LIKELY(count(p) >= kLanes) ? hn::LoadU(kF32, from + p * kLanes)
                   : count(p) > 0                 ? hn::LoadN(kF32, from + p * kLanes, count(p))
                                                  : hn::Zero(kF32);
    });
    const float* input = product.input + row * product.input_stride;
    // Each tile asks for a share of the next slab's weights, which then arrive while the multiply-adds go on.
    for (size_t at = row * share; at < std::min((row + kRows) * share, product.upcoming_bytes); at += kCacheLine) {
      Unrolled<kSlabPanels>([&](size_t p) BITLANE_INLINED {
        PrefetchAhead<1>(product.weights, (kSlabPanels + p) * product.panel_bytes + at);
      });
    }
    const float* slab = product.slab;
    _Pragma("GCC unroll 4") for (size_t k = 0; k < product.depth; ++k, slab += kSlabPanels * kLanes) {
      Floats weights[kSlabPanels];
      Unrolled<kSlabPanels>([&](size_t p) BITLANE_INLINED { weights[p] = hn::Load(kF32, slab + p * kLanes); });
      Unrolled<kRows>([&](size_t r) BITLANE_INLINED {
        const Floats x = hn::Set(kF32, input[r * product.input_stride + k]);
        Unrolled<kSlabPanels>([&](size_t p) BITLANE_INLINED { sums[r][p] = hn::MulAdd(x, weights[p], sums[r][p]); });
      });
    }
    const BoundedStore store(product.bounds);
    Unrolled<kRows * kSlabPanels>([&](size_t i) BITLANE_INLINED {
      const size_t r = i / kSlabPanels, p = i % kSlabPanels;
      if (count(p) > 0) store(sums[r][p], output + r * product.output_stride + p * kLanes, count(p));
    });
  }
  if constexpr (kRows > 1) MultiplySlabRows<(kRows > 4 ? 4 : kRows / 2)>(product, row);
}

void MultiplySlab(const SlabProduct& original) {
  const SlabProduct product = original;  // A copy cannot alias the output.
  MultiplySlabRows<(HWY_REGISTERS >= 32 ? 8 : 6)>(product, 0);
}

constexpr WeightOnlyKernels kWeightOnlyKernels = {.bytes = {MultiplyFewRows<8>, WidenSlab<8>},
                                                  .four_bits = {MultiplyFewRows<4>, WidenSlab<4>},
                                                  .two_bits = {MultiplyFewRows<2>, WidenSlab<2>},
                                                  .multiply_slab = MultiplySlab};

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY kWeightOnlyKernels
namespace bitlane::highway {

const WeightOnlyKernels& WeightOnlyKernelsFor(int64_t target) { BITLANE_RETURN_TARGETS_ENTRY; }

}  // namespace bitlane::highway
#endif
