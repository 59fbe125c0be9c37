#include "kernels/highway/simd/target_traits.h"

#include "kernels/highway/simd/targets.h"

namespace bitlane::highway {

// A core starts two instructions of 512 bits in a cycle, or three narrower ones.
const TargetTraits& TraitsOf(int64_t target) {
  using enum ByteProducts;
  static constexpr TargetTraits kAvx512Vnni = {16, kExactQuads, 0.2}, kAvx512 = {16, kPairs, 0.2},
                                kAvx2 = {8, kPairs, 0.14}, kOther = {4, kNone, 0.14};
  switch (VectorTarget(target)) {
    case HWY_AVX3_DL:
      return kAvx512Vnni;
    case HWY_AVX3:
      return kAvx512;
    case HWY_AVX2:
      return kAvx2;
    default:
      return kOther;
  }
}

}  // namespace bitlane::highway
