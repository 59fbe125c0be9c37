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
// - sse2 and avx2 were fitted on a Zen 3. So was avx2 with VNNI, with each dot product replaced by a vpmaddubsw, which
//   has the same throughput but gives other results.
// - The AVX-512 columns are those two, scaled to the peak rates that were measured on a Skylake and on a Zen 4.
// - NEON's and the rate of an AMX tile are estimates from the instructions' throughput. The first two NEON
//   columns are for two vector units, as in a Neoverse N1, and that with i8mm for the four of a V1 or V2.
// clang-format off
constexpr TaskRates kRates[kTaskCount] = {
    //                   sse2    avx2    +vnni   avx512  +vnni   neon    +dot    +i8mm
    {"call",            {60,     60,     60,     90,     60,     60,     60,     50}},
    {"scalar",          {0.5,    0.5,    0.5,    0.7,    0.5,    0.5,    0.5,    0.4}},
    {"instruction",     {0.14,   0.14,   0.14,   0.25,   0.21,   0.17,   0.14,   0.1}},
    {"float_product",   {0.25,   0.175,  0.175,  0.30,   0.29,   0.25,   0.20,   0.1}},
    {"gather",          {1.4,    2.8,    2.8,    7.0,    5.6,    1.6,    1.4,    1.2}},
    {"byte_table",      {5.5,    3.7,    3.7,    6.0,    2.5,    6.0,    5.5,    4.5}},
    {"near_line",       {0.8,    0.8,    0.8,    1.0,    0.8,    0.9,    0.8,    0.7}},
    {"far_line",        {0.4,    0.6,    0.7,    2.0,    1.0,    1.0,    1.0,    0.8}},
    {"cold_line",       {2.3,    2.3,    2.3,    4.5,    3.0,    2.5,    2.5,    2.5}},
    {"prepare",         {0.85,   1.05,   0.8,    2.2,    1.4,    0.7,    0.6,    0.4}},
    {"gather_run",      {1.2,    1.0,    1.0,    1.6,    1.0,    1.2,    1.2,    0.9}},
    {"copy",            {0.25,   0.6,    0.6,    1.3,    1.0,    0.4,    0.4,    0.3}},
    {"byte_product",    {0,      0.24,   0.17,   0.52,   0.32,   0,      0.20,   0.058}},
    {"widen_run",       {0,      0.155,  0,      0.30,   0,      0,      0,      0}},
    {"outliers",        {0,      0.1,    0,      0.22,   0,      0,      0,      0}},
    {"word_product",    {0.53,   0.48,   0.34,   1.05,   0.66,   1.6,    1.6,    0.8}},
    {"tile_product",    {0,      0,      0,      0,      12,     0,      0,      0}},
    {"row_product",     {0.53,   0.48,   0.38,   1.05,   0.72,   1.4,    0.35,   0.2}},
    {"direct_product",  {0.24,   0.22,   0.175,  0.49,   0.35,   0.8,    0.22,   0.11}},
    {"store_bytes",     {3.5,    1.0,    0.85,   2.2,    1.6,    3.0,    3.0,    1.5}},
    {"store_wider",     {3.3,    1.35,   1.25,   2.9,    2.3,    3.0,    3.0,    1.5}},
    {"tap_group",       {3.5,    1.4,    1.65,   3.0,    3.1,    5.0,    2.6,    1.3}},
    {"finish_block",    {38,     2.6,    5.0,    6.0,    6.0,    35,     35,     18}},
    {"start_block",     {17,     32,     32,     48,     32,     25,     25,     20}},
    {"slide_line",      {0,      0,      1.2,    0,      1.6,    0,      0,      0}},
    {"slide_block",     {0,      0,      5.0,    0,      6.0,    0,      0,      0}},
    {"band",            {0.66,   0.66,   0.8,    1.4,    1.8,    0.7,    0.7,    0.4}},
    {"band_product",    {0.28,   0.24,   0.21,   0.52,   0.40,   0.8,    0.25,   0.15}},
    {"point_product",   {0.265,  0.21,   0.165,  0.48,   0.35,   0.8,    0.8,    0.4}},
    {"input_points",    {41,     51,     55,     110,    100,    60,     60,     30}},
    {"weight_points",   {118,    37,     35,     80,     65,     45,     45,     23}},
    {"output_points",   {44,     31,     29,     66,     56,     50,     50,     25}},
    {"lstm_cell",       {30,     40,     40,     70,     60,     30,     30,     18}},
    {"library_call",    {1500,   1500,   1500,   2200,   1500,   1500,   1500,   1500}},
    {"library_product", {0.53,   0.40,   0.17,   0.82,   0.32,   1.6,    0.20,   0.058}},
    {"library_tile",    {0,      0,      0,      0,      12,     0,      0,      0}},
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
  for (size_t task = 0; task < kTaskCount; ++task) profile.rates[task] = kRates[task].nanoseconds[family];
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
