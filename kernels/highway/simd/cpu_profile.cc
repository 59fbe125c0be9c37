#include "kernels/highway/simd/cpu_profile.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "kernels/highway/simd/targets.h"

namespace bitlane::highway {
namespace {

// The columns of kRates.
enum Family : uint8_t { kSse2, kAvx2, kAvxVnni, kAvx512, kAvx512Vnni, kNeon, kNeonDot, kNeonI8mm, kFamilyCount };

struct TaskRates {
  std::string_view name;
  double nanoseconds[kFamilyCount];
};

// By Task. bench/fit_rates.py prints a column for each instruction set of the CPU that it runs on.
// - sse2 and avx2 were fitted on a Zen 3, and the other x86 columns on a Zen 5. Fits of single layers find their
//   operands in cache, so far_line, and weight_points with AVX-512 VNNI, were raised to suit whole networks.
// - NEON's and the rate of an AMX tile are estimates from the instructions' throughput. The first two NEON
//   columns are for two vector units, as in a Neoverse N1, and that with i8mm for the four of a V1 or V2.
// clang-format off
constexpr TaskRates kRates[kTaskCount] = {
    //                   sse2    avx2    +vnni   avx512  +vnni   neon    +dot    +i8mm
    {"call",            {60,     60,     50,     50,     50,     60,     60,     50}},
    {"scalar",          {0.5,    0.5,    0.35,   0.35,   0.35,   0.5,    0.5,    0.4}},
    {"instruction",     {0.14,   0.14,   0.12,   0.16,   0.16,   0.17,   0.14,   0.1}},
    {"float_product",   {0.25,   0.175,  0.17,   0.18,   0.18,   0.25,   0.20,   0.1}},
    {"gather",          {1.4,    2.8,    2.3,    4.6,    4.6,    1.6,    1.4,    1.2}},
    {"byte_table",      {5.5,    3.7,    4,      5,      2.2,    6.0,    5.5,    4.5}},
    {"near_line",       {0.8,    0.8,    0.9,    0.65,   0.65,   0.9,    0.8,    0.7}},
    {"far_line",        {0.4,    0.6,    0.6,    0.6,    0.6,    1.0,    1.0,    0.8}},
    {"cold_line",       {2.3,    2.3,    0.6,    0.6,    0.6,    2.5,    2.5,    2.5}},
    {"prepare",         {0.85,   1.05,   1.6,    1.3,    1.6,    0.7,    0.6,    0.4}},
    {"gather_run",      {1.2,    1.0,    0.93,   1,      1.1,    1.2,    1.2,    0.9}},
    {"copy",            {0.25,   0.6,    0.22,   0.43,   0.63,   0.4,    0.4,    0.3}},
    {"byte_product",    {0,      0.24,   0.18,   0.19,   0.17,   0,      0.20,   0.058}},
    {"widen_run",       {0,      0.155,  0,      0.12,   0,      0,      0,      0}},
    {"outliers",        {0,      0.1,    0,      0.08,   0,      0,      0,      0}},
    {"word_product",    {0.53,   0.48,   0.36,   0.4,    0.35,   1.6,    1.6,    0.8}},
    {"tile_product",    {0,      0,      0,      0,      6.7,    0,      0,      0}},
    {"row_product",     {0.53,   0.48,   0.5,    0.51,   0.62,   1.4,    0.35,   0.2}},
    {"direct_product",  {0.24,   0.22,   0.16,   0.18,   0.16,   0.8,    0.22,   0.11}},
    {"store_bytes",     {3.5,    1.0,    0.59,   0.84,   1,      3.0,    3.0,    1.5}},
    {"store_wider",     {3.3,    1.35,   0.77,   1.3,    1.1,    3.0,    3.0,    1.5}},
    {"tap_group",       {3.5,    1.4,    1.5,    1.9,    2.7,    5.0,    2.6,    1.3}},
    {"finish_block",    {38,     2.6,    5.2,    2.3,    4.2,    35,     35,     18}},
    {"start_block",     {17,     32,     11,     10,     13,     25,     25,     20}},
    {"slide_line",      {0,      0,      0.85,   0,      1.3,    0,      0,      0}},
    {"slide_block",     {0,      0,      4.9,    0,      4.1,    0,      0,      0}},
    {"band",            {0.66,   0.66,   0.8,    1.3,    1.3,    0.7,    0.7,    0.4}},
    {"band_product",    {0.28,   0.24,   0.26,   0.28,   0.31,   0.8,    0.25,   0.15}},
    {"point_product",   {0.265,  0.21,   0.17,   0.19,   0.17,   0.8,    0.8,    0.4}},
    {"input_points",    {41,     51,     55,     81,     84,     60,     60,     30}},
    {"weight_points",   {118,    37,     25,     33,     48,     45,     45,     23}},
    {"output_points",   {44,     31,     24,     43,     36,     50,     50,     25}},
    {"lstm_cell",       {30,     40,     27,     47,     47,     30,     30,     18}},
    {"library_call",    {1500,   1500,   1500,   2800,   2800,   1500,   1500,   1500}},
    {"library_product", {0.53,   0.40,   0.17,   0.4,    0.17,   1.6,    0.20,   0.058}},
    {"library_tile",    {0,      0,      0,      0,      6.7,    0,      0,      0}},
};
// clang-format on

// The lower limit is that of the oldest server cores, and stands in where the system knows no size. The upper one keeps
// scratch memory small where it reports a cache that many cores share.
size_t CacheBytes(int level, int64_t least, int64_t most) {
#ifdef __aarch64__
  // Only the kernel knows the sizes here. It lists L1's data first, then its instructions, and a size reads "1024K".
  int64_t kibibytes = 0;
  std::ifstream(level == 1 ? "/sys/devices/system/cpu/cpu0/cache/index0/size"
                           : "/sys/devices/system/cpu/cpu0/cache/index2/size") >>
      kibibytes;
  const int64_t bytes = kibibytes << 10;
#else
  const int64_t bytes = sysconf(level == 1 ? _SC_LEVEL1_DCACHE_SIZE : _SC_LEVEL2_CACHE_SIZE);
#endif
  return static_cast<size_t>(std::clamp(bytes, least, most));
}

// Zen 4 runs a 512-bit instruction in two halves, and Intel's servers have lower clocks and half the ports for it. Zen
// 4 and Skylake were measured at about half a Zen 5's speed. That is AMD's first core with VP2INTERSECT.
double Avx512Slowness() {
#ifdef __x86_64__
  if (__builtin_cpu_is("amd") && __builtin_cpu_supports("avx512vp2intersect")) return 1;
#endif
  return 1.8;
}

CpuProfile MakeProfile(Family family, bool has_amx = false) {
  const bool has_vnni = family == kAvxVnni || family == kAvx512Vnni;
  const bool has_sdot = family == kNeonDot || family == kNeonI8mm;
  const bool has_pairs = family == kAvx2 || family == kAvx512;
  CpuProfile profile = {.lanes = family == kAvx512 || family == kAvx512Vnni ? 16U
                                 : family == kAvx2 || family == kAvxVnni    ? 8U
                                                                            : 4U,
                        .byte_products = has_vnni || has_sdot ? ByteProducts::kExactQuads
                                         : has_pairs          ? ByteProducts::kPairs
                                                              : ByteProducts::kNone,
                        .signed_inputs = has_sdot,
                        .fused_words = has_vnni,
                        .has_amx = has_amx,
                        .has_i8mm = family == kNeonI8mm,
                        .l1_bytes = CacheBytes(1, 32 << 10, 64 << 10),
                        .l2_bytes = CacheBytes(2, 256 << 10, 2 << 20),
                        .rates = {}};
  const double slowness = profile.lanes == 16 ? Avx512Slowness() : 1;
  for (size_t task = 0; task < kTaskCount; ++task) profile.rates[task] = slowness * kRates[task].nanoseconds[family];
  return profile;
}

Family FamilyOf(int64_t target) {
  const bool with_dot_products = (target & kWithDotProducts) != 0;
  switch (VectorTarget(target)) {
    case HWY_AVX3_DL:
      return kAvx512Vnni;
    case HWY_AVX3:
      return with_dot_products ? kAvx512Vnni : kAvx512;
    case HWY_AVX2:
      return with_dot_products ? kAvxVnni : kAvx2;
    case HWY_NEON_WITHOUT_AES:
      return (target & kWithI8mm) != 0 ? kNeonI8mm : with_dot_products ? kNeonDot : kNeon;
    default:
      return kSse2;
  }
}

}  // namespace

std::string_view NameOf(Task task) { return kRates[static_cast<size_t>(task)].name; }

// Tensors begin to leave L2 when they take half of it, and none of them stays from one and a half times its size on.
Effort CpuProfile::Traffic(size_t recent, size_t cold) const {
  constexpr double kLinesPerByte = 1.0 / kCacheLine;
  const double beyond = std::clamp(static_cast<double>(recent + cold) / static_cast<double>(l2_bytes) - 0.5, 0.0, 1.0);
  return Effort()
      .Add(Task::kNearLine, recent + cold, kLinesPerByte)
      .Add(Task::kFarLine, beyond, recent, kLinesPerByte)
      .Add(Task::kColdLine, beyond, cold, kLinesPerByte);
}

double CpuProfile::Nanoseconds(const Effort& effort) const {
  double total = 0;
  for (const auto [task, times] : effort.counts()) total += times * rates[static_cast<size_t>(task)];
  return total;
}

const CpuProfile& ProfileOf(int64_t target) {
  static const CpuProfile with_amx = MakeProfile(kAvx512Vnni, /*has_amx=*/true);
  static const auto by_family = [] {
    std::array<CpuProfile, kFamilyCount> profiles = {};
    for (size_t family = 0; family < kFamilyCount; ++family)
      profiles[family] = MakeProfile(static_cast<Family>(family));
    return profiles;
  }();
  return target == kAmxTarget ? with_amx : by_family[FamilyOf(target)];
}

}  // namespace bitlane::highway
