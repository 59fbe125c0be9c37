#include "engine/dispatch/isa.h"

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include <vector>

#include "kernels/amx/tile_gemm.h"
#include "kernels/highway/simd/targets.h"

namespace bitlane {
namespace {

// The targets to which this CPU adds dot products (see kWithDotProducts).
int64_t TargetsWithDotProducts() {
#ifdef __x86_64__
  constexpr unsigned kAvx512Vnni = 1U << 11, kAvxVnni = 1U << 4;
  unsigned last_subleaf = 0, eax = 0, ebx = 0, ecx = 0, edx = 0;
  __get_cpuid_count(7, 0, &last_subleaf, &ebx, &ecx, &edx);
  const int64_t wide = (ecx & kAvx512Vnni) != 0 ? HWY_AVX3 : 0;
  if (last_subleaf >= 1) __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx);
  return wide | ((eax & kAvxVnni) != 0 ? HWY_AVX2 : 0);
#elif defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? HWY_NEON_WITHOUT_AES : 0;
#else
  return 0;
#endif
}

bool HasI8mm() {
#ifdef __aarch64__
  constexpr uint64_t kI8mm = 1U << 13;  // HWCAP2_I8MM, which older system headers lack.
  return (getauxval(AT_HWCAP2) & kI8mm) != 0;
#else
  return false;
#endif
}

std::vector<Isa> FindIsas() {
  // Of two with one name, a CPU gets the first that it has.
  constexpr Isa kKnown[] = {{"avx512-vnni", HWY_AVX3_DL},
                            {"avx512-vnni", HWY_AVX3 | highway::kWithDotProducts},
                            {"avx512", HWY_AVX3},
                            {"avx-vnni", HWY_AVX2 | highway::kWithDotProducts},
                            {"avx2", HWY_AVX2},
                            {"sse2", HWY_SSE2},
                            {"neon-i8mm", HWY_NEON_WITHOUT_AES | highway::kWithDotProducts | highway::kWithI8mm},
                            {"neon-dot", HWY_NEON_WITHOUT_AES | highway::kWithDotProducts},
                            {"neon", HWY_NEON_WITHOUT_AES}};
  const int64_t usable = hwy::SupportedTargets() & HWY_TARGETS, with_dot_products = usable & TargetsWithDotProducts();
  std::vector<Isa> isas;
  if ((usable & HWY_AVX3_DL) != 0 && amx::IsAvailable()) isas.push_back({"amx", highway::kAmxTarget});
  for (const Isa& isa : kKnown) {
    if ((isa.target & highway::kWithI8mm) != 0 && !HasI8mm()) continue;
    const int64_t candidates = (isa.target & highway::kWithDotProducts) != 0 ? with_dot_products : usable;
    if ((candidates & highway::VectorTarget(isa.target)) != 0 && (isas.empty() || isas.back().name != isa.name))
      isas.push_back(isa);
  }
  if (isas.empty() || isas.back().target != HWY_STATIC_TARGET) isas.push_back({"baseline", HWY_STATIC_TARGET});
  return isas;
}

}  // namespace

const std::vector<Isa>& AvailableIsas() {
  static const auto* const available = new std::vector(FindIsas());
  return *available;
}

}  // namespace bitlane
