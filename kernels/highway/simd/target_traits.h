#pragma once

#include <cstddef>
#include <cstdint>

namespace bitlane::highway {

// A target is one of Highway's, or one of these three. The first has the vector kernels of AVX-512 with VNNI, and AMX
// tiles for matrix products.
inline constexpr int64_t kAmxTarget = 1 << 4;
// The second is a bit to add to AVX2, AVX-512 or plain NEON, for a CPU that has `vpdpbusd` or `sdot` but not all else
// that Highway's next target needs. Only kernels that ask for a CpuProfile notice it.
inline constexpr int64_t kWithDotProducts = 1;
// The third is one more such bit, for NEON with `sdot` that also has `smmla` and `usdot`.
inline constexpr int64_t kWithI8mm = 2;

// Nanoseconds to read a byte of weights from beyond L1.
inline constexpr double kWeightByteCost = 0.04;

// How an instruction set multiplies unsigned bytes by signed bytes.
enum class ByteProducts : uint8_t {
  kNone,        // Only by widening them first.
  kPairs,       // In pairs, summed in 16 bits with saturation: exact only for small enough operands.
  kExactQuads,  // In fours, summed in 32 bits.
};

// What target-independent code needs to know of a Highway target.
struct TargetTraits {
  size_t lanes;  // Of 32 bits.
  ByteProducts byte_products;
  double instruction_cost;  // Nanoseconds for one vector instruction in a loop that keeps the core busy.
};

const TargetTraits& TraitsOf(int64_t target);

}  // namespace bitlane::highway
