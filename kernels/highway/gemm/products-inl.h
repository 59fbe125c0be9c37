// Steps that the microkernels of matrix products share. Included once for each target.
#if defined(BITLANE_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BITLANE_PRODUCTS_INL_H
#undef BITLANE_PRODUCTS_INL_H
#else
#define BITLANE_PRODUCTS_INL_H
#endif

#include <cstring>
#include <type_traits>

#include "kernels/highway/simd/cpu_profile.h"
#include "kernels/highway/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {

template <typename D>
HWY_INLINE hn::Vec<D> BroadcastFourBytes(D d, const void* bytes) {
  int32_t value;
  std::memcpy(&value, bytes, sizeof(value));
  return hn::BitCast(d, hn::Set(kI32, value));
}

// Given sums = sums + addend, GCC adds into another register and moves the result back.
HWY_INLINE void AddInPlace(I32& sums, I32 addend) {
#if HWY_TARGET <= HWY_AVX2
  asm volatile("vpaddd %1, %0, %0" : "+v"(sums.raw) : "v"(addend.raw));
#else
  sums = hn::Add(sums, addend);
#endif
}

// Highway's targets know a dot product only where the CPU has much else too. So the targets below those get a second
// set of microkernels, in which it is assembly. Those are the instantiations with kDots.
inline constexpr bool kHasDots = kByteProducts == ByteProducts::kExactQuads;
inline constexpr bool kMayHaveDots = kHasDots || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 ||
                                     (HWY_TARGET == HWY_NEON_WITHOUT_AES && HWY_ARCH_ARM_A64);

// What the assembler must be told before an sdot. The GNU one knows it only from Armv8.2 on.
#undef BITLANE_ALLOW_SDOT
#ifdef __ARM_FEATURE_DOTPROD
#define BITLANE_ALLOW_SDOT ""
#else
#define BITLANE_ALLOW_SDOT ".arch armv8.2-a+dotprod\n"
#endif

// Returns choose(whether `target` has dot products, as a std::bool_constant).
template <typename Choose>
auto WithDotsOf([[maybe_unused]] int64_t target, Choose choose) {
  if constexpr (kMayHaveDots != kHasDots) {
    if (ProfileOf(target).has_dot_products()) return choose(std::true_type());
  }
  return choose(std::bool_constant<kHasDots>());
}

// sums += the products of each lane's four inputs and weights, modulo 2^32. Only for kDots. The inputs are uint8, or
// int8 where CpuProfile::signed_inputs says so.
HWY_INLINE void AccumulateQuads(I32& sums, U8 inputs, I8 weights) {
#if HWY_TARGET == HWY_AVX2
  asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(inputs.raw), "x"(weights.raw));
#elif HWY_TARGET <= HWY_AVX3
  // With the intrinsic too, GCC would copy the sums before and after.
  asm volatile("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(inputs.raw), "v"(weights.raw));
#elif HWY_ARCH_ARM_A64 && (HWY_TARGET & HWY_ALL_NEON)
  asm(BITLANE_ALLOW_SDOT "sdot %0.4s, %1.16b, %2.16b" : "+w"(sums.raw) : "w"(inputs.raw), "w"(weights.raw));
#else
  sums = hn::SumOfMulQuadAccumulate(kI32, inputs, weights, sums);
#endif
}

// One quad of inputs for all lanes.
class SharedQuad {
 public:
#if HWY_ARCH_ARM_A64 && (HWY_TARGET & HWY_ALL_NEON)
  // sdot can take the quad from one lane, where a broadcast would occupy a vector unit.
  HWY_INLINE explicit SharedQuad(const void* bytes) { std::memcpy(&quad_, bytes, sizeof(quad_)); }

  HWY_INLINE void AccumulateInto(I32& sums, I8 weights) const {
    // Unless it is volatile, GCC loads all of a step's quads first and runs out of registers.
    asm volatile(BITLANE_ALLOW_SDOT "sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(sums.raw) : "w"(weights.raw), "w"(quad_));
  }

 private:
  float quad_;
#else
  HWY_INLINE explicit SharedQuad(const void* bytes) : quad_(BroadcastFourBytes(kU8, bytes)) { KeepInRegister(quad_); }

  HWY_INLINE void AccumulateInto(I32& sums, I8 weights) const { AccumulateQuads(sums, quad_, weights); }

 private:
  U8 quad_;
#endif
};

// sums += the products of adjacent pairs, modulo 2^32.
template <bool kDots = kHasDots>
HWY_INLINE void AccumulatePairs(I32& sums, I16 a, I16 b) {
#if HWY_TARGET == HWY_AVX2
  if constexpr (kDots) {
    asm volatile("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums.raw) : "x"(a.raw), "x"(b.raw));
    return;
  }
#elif HWY_TARGET <= HWY_AVX3
  if constexpr (kDots) {
    asm volatile("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
    return;
  }
#endif
  AddInPlace(sums, hn::WidenMulPairwiseAdd(kI32, a, b));
  if constexpr (kByteProducts == ByteProducts::kNone) KeepInRegister(sums);
}

// The next quad of unsigned fields from a word of BitPanels, which then moves on by one.
template <int kBits>
HWY_INLINE U8 TakeField(U8& word) {
  const U8 fields = hn::And(word, hn::Set(kU8, (1 << kBits) - 1));
  word = hn::BitCast(kU8, hn::ShiftRight<kBits>(hn::BitCast(kU16, word)));
  return fields;
}

// Asks for the kBytes that lie `ahead` of `weights`, which may be past their end.
template <size_t kBytes>
HWY_INLINE void PrefetchAhead(const void* weights, size_t ahead) {
  Unrolled<(kBytes + 63) / 64>([&](size_t line) BITLANE_INLINED {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(weights) + ahead + 64 * line), 0, 2);
  });
}

// A tile of sums in registers: kRows rows by kPanels panels. Six rows by two panels, with their weights, one input and
// one product, fill the 16 registers of AVX2.
template <size_t kRows, size_t kPanels, bool kDots>
struct SumTile {
  // Multiplies `units` units of 32 bits from each row by as many vectors of weights from each panel, and moves
  // `weights` past them. A unit is two int16, or with kBytes a quad for AccumulateQuads.
  template <bool kBytes>
  HWY_INLINE void Add(const std::byte* const (&rows)[kRows], size_t offset, size_t units, const int8_t*& weights,
                      size_t unit_bytes) {
    for (const size_t end = offset + 4 * units; offset != end; offset += 4, weights += unit_bytes) {
      I8 vectors[kPanels];
      Unrolled<kPanels>([&](size_t p) BITLANE_INLINED { vectors[p] = hn::Load(kI8, weights + p * kVectorBytes); });
      Unrolled<kRows>([&](size_t r) BITLANE_INLINED {
        if constexpr (kBytes) {
          const SharedQuad quad(rows[r] + offset);
          Unrolled<kPanels>([&](size_t p) BITLANE_INLINED { quad.AccumulateInto(sums[r][p], vectors[p]); });
        } else {
          I16 pair = BroadcastFourBytes(kI16, rows[r] + offset);
          KeepInRegister(pair);
          Unrolled<kPanels>([&](size_t p) BITLANE_INLINED {
            AccumulatePairs<kDots>(sums[r][p], pair, hn::BitCast(kI16, vectors[p]));
          });
        }
      });
    }
  }

  // Calls visit(row, panel, its sums).
  template <typename Visit>
  HWY_INLINE void ForEach(Visit visit) {
    Unrolled<kRows * kPanels>([&](size_t i)
                                  BITLANE_INLINED { visit(i / kPanels, i % kPanels, sums[i / kPanels][i % kPanels]); });
  }

  I32 sums[kRows][kPanels];
};

// Widens a panel's vector of quads: weights 0 and 2 of each quad go into `even`, and weights 1 and 3 into `odd`.
HWY_INLINE void WidenQuads(I8 quads, I16& even, I16& odd) {
  I16 packed = hn::BitCast(kI16, quads);
  KeepInRegister(packed);
  // Multiplying by 1 and 0 is one instruction, but AVX2 has fewer multipliers than shifters to spare.
  if constexpr (HWY_TARGET <= HWY_AVX3) {
    even = hn::SatWidenMulPairwiseAdd(kI16, hn::BitCast(kU8, hn::Set(kI16, 1)), hn::BitCast(kI8, packed));
  } else {
    even = hn::ShiftRight<8>(hn::ShiftLeft<8>(packed));
  }
  odd = hn::ShiftRight<8>(packed);
}

}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
