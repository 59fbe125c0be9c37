#include "kernels/highway/pointwise/kernels.h"
#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/pointwise/table_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/pointwise/blocks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

using enum ElementType;
using pointwise::ByteTable;

ByteTable LayOutTable(const uint8_t* entries) {
  ByteTable table;
  for (size_t i = 0; i < 256; ++i) {
    // On AVX2 each row of 16 holds its XOR with the row before it in the same half.
    table.bytes[i] = entries[i] ^ (HWY_TARGET == HWY_AVX2 && i % 128 >= 16 ? entries[i - 16] : 0);
  }
  return table;
}

#if HWY_TARGET <= HWY_AVX2

HWY_INLINE U8 LookUp(const ByteTable& table, U8 indices) {
  const auto upper_half = hn::IsNegative(hn::BitCast(kI8, indices));
#if HWY_TARGET <= HWY_AVX3_DL
  const auto look = [&](size_t half) BITLANE_INLINED {
    return hn::TwoTablesLookupLanes(kU8, hn::Load(kU8, table.bytes + 128 * half),
                                    hn::Load(kU8, table.bytes + 128 * half + 64),
                                    hn::IndicesFromVec(kU8, hn::And(indices, hn::Set(kU8, 127))));
  };
#elif HWY_TARGET == HWY_AVX3
  // Only words can be permuted: each index fetches two entries, and its lowest bit picks one.
  const auto words = hn::BitCast(kU16, indices);
  const auto even = hn::IndicesFromVec(kU16, hn::And(hn::ShiftRight<1>(words), hn::Set(kU16, 63)));
  const auto odd = hn::IndicesFromVec(kU16, hn::And(hn::ShiftRight<9>(words), hn::Set(kU16, 63)));
  const U8 picks = hn::Or(hn::And(indices, hn::Set(kU8, 1)), hn::And(hn::Iota(kU8, 0), hn::Set(kU8, 14)));
  const auto look = [&](size_t half) BITLANE_INLINED {
    const auto first = hn::BitCast(kU16, hn::Load(kU8, table.bytes + 128 * half));
    const auto second = hn::BitCast(kU16, hn::Load(kU8, table.bytes + 128 * half + 64));
    const auto fetch = [&](auto which) BITLANE_INLINED {
      return hn::TableLookupBytes(hn::TwoTablesLookupLanes(kU16, first, second, which), picks);
    };
    return hn::OddEven(fetch(odd), fetch(even));
  };
#else
  // An index that has become negative fetches zero, so the XOR of the rows up to its own is its entry.
  U8 rest = hn::And(indices, hn::Set(kU8, 127)), halves[2] = {hn::Zero(kU8), hn::Zero(kU8)};
  Unrolled<8>([&](size_t row) BITLANE_INLINED {
    Unrolled<2>([&](size_t half) BITLANE_INLINED {
      halves[half] = hn::Xor(halves[half],
                             hn::TableLookupBytesOr0(hn::LoadDup128(kU8, table.bytes + 128 * half + 16 * row), rest));
      KeepInRegister(halves[half]);
    });
    rest = hn::Sub(rest, hn::Set(kU8, 16));
    KeepInRegister(rest);  // Or each row gets a constant of its own, and loads become the limit.
  });
  const auto look = [&](size_t half) BITLANE_INLINED { return halves[half]; };
#endif
  return hn::IfThenElse(hn::RebindMask(kU8, upper_half), look(1), look(0));
}

void LookUpBytes(const Arguments& arguments) {
  const ByteTable table = arguments.Parameters<ByteTable>();  // A copy cannot alias the output.
  MapVectors<uint8_t, uint8_t>(arguments, [&](U8 indices) BITLANE_INLINED { return LookUp(table, indices); });
}

#endif

// Loads are as fast as gathers on most CPUs, and far faster on those whose microcode guards gathers.
template <typename Entry, typename Index>
void LookUpEach(const Arguments& arguments) {
  const Entry* const table = &arguments.Parameters<Entry>() - hwy::LimitsMin<Index>();
  ForEachBlock<Entry, Index>(arguments, [&](Entry* output, const Index* input) BITLANE_INLINED {
    for (size_t i = 0; i < kVectorBytes; i += 8)
      Unrolled<8>([&](size_t j) BITLANE_INLINED { output[i + j] = table[input[i + j]]; });
  });
}

template <typename Entry>
Kernel* LookUpBy(ElementType index) {
  return index == kInt8    ? &LookUpEach<Entry, int8_t>
         : index == kUint8 ? &LookUpEach<Entry, uint8_t>
         : index == kInt16 ? &LookUpEach<Entry, int16_t>
                           : &LookUpEach<Entry, uint16_t>;
}

// entry * 128 + (next - entry) * fraction = entry * (128 - fraction) + next * fraction
void Interpolate(const Arguments& arguments) {
  const int32_t* const pairs = &arguments.Parameters<int32_t>();
  MapVectors<int32_t, int16_t>(arguments, [&](auto x) BITLANE_INLINED {
    const I32 position = hn::Add(hn::PromoteTo(kI32, x), hn::Set(kI32, 32768));
    const I32 fraction = hn::And(position, hn::Set(kI32, 127));
    const I32 weights = hn::Or(hn::ShiftLeft<16>(fraction), hn::Sub(hn::Set(kI32, 128), fraction));
    const I32 entries = hn::GatherIndex(kI32, pairs, hn::ShiftRight<7>(position));
    return hn::WidenMulPairwiseAdd(kI32, hn::BitCast(kI16, entries), hn::BitCast(kI16, weights));
  });
}

constexpr pointwise::TableKernels kTableKernels = {
    .lay_out = LayOutTable,
#if HWY_TARGET <= HWY_AVX2
    .look_up_bytes = LookUpBytes,
#else
    .look_up_bytes = LookUpEach<uint8_t, uint8_t>,
#endif
    .look_up =
        [](ElementType index, size_t entry_bytes) {
          return entry_bytes == 1   ? LookUpBy<uint8_t>(index)
                 : entry_bytes == 2 ? LookUpBy<uint16_t>(index)
                 : entry_bytes == 4 ? LookUpBy<uint32_t>(index)
                                    : LookUpBy<uint64_t>(index);
        },
    .interpolate = Interpolate,
};

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY kTableKernels
namespace bitlane::highway::pointwise {

const TableKernels& TableKernelsFor(int64_t target) { BITLANE_RETURN_TARGETS_ENTRY; }

}  // namespace bitlane::highway::pointwise
#endif
