#pragma once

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

// How an instruction set multiplies unsigned bytes by signed bytes.
enum class ByteProducts : uint8_t {
  kNone,        // Only by widening them first.
  kPairs,       // In pairs, summed in 16 bits with saturation: exact only for small enough operands.
  kExactQuads,  // In fours, summed in 32 bits.
};

}  // namespace bitlane::highway
