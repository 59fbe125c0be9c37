// Prints a hash of each model's integer results, which must be the same in every build and on every CPU.
// Each model runs again while the thread rounds another way and flushes subnormals.
#include <cfenv>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <span>
#include <string>

#include "absl/crc/crc32c.h"
#include "test/fuzz/exercise.h"

namespace {

void FlushSubnormals() {
#if defined(__x86_64__)
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined(__aarch64__)
  uint64_t control;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  asm volatile("msr fpcr, %0" : : "r"(control | 1 << 24));
#endif
}

}  // namespace

int main(int argc, char** argv) {
  constexpr int kRoundings[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
  int faults = 0;
  for (const char* path : std::span(argv + 1, argc - 1)) {
    std::ifstream stream(path, std::ios::binary);
    const std::string file(std::istreambuf_iterator<char>(stream), {});
    absl::StatusOr<bitlane::fuzz::Outcome> outcome = bitlane::fuzz::Exercise(file);
    std::fesetround(kRoundings[file.size() / 8 % 3]);
    FlushSubnormals();
    const absl::StatusOr<bitlane::fuzz::Outcome> again = bitlane::fuzz::Exercise(file);
    std::fesetenv(FE_DFL_ENV);
    if (!stream) outcome = absl::NotFoundError("it cannot be read");
    if (outcome.ok() && (!again.ok() || again->integers != outcome->integers)) {
      outcome = absl::InternalError("the result depends on the thread's floating-point mode");
    }
    if (!outcome.ok()) {
      std::fprintf(stderr, "%s: %s\n", path, outcome.status().ToString().c_str());
      ++faults;
    } else if (!outcome->integers.empty()) {
      std::printf("%08x %s\n", static_cast<uint32_t>(absl::ComputeCrc32c(outcome->integers)), path);
    }
  }
  return faults == 0 ? 0 : 1;
}
