#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>

#include "base/aligned_buffer.h"
#include "test/support/setting.h"

namespace bitlane::test {

// Memory that ends at a page that cannot be touched. Unlike a sanitizer, that also stops a library's assembly code.
class GuardedBuffer {
 public:
  explicit GuardedBuffer(size_t bytes)
      : bytes_(bytes), page_(sysconf(_SC_PAGESIZE)), usable_(RoundUp(bytes + Slack(), page_)) {
    start_ = static_cast<std::byte*>(mmap(nullptr, usable_ + page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(start_, usable_, PROT_READ | PROT_WRITE);
    std::fill_n(start_, usable_, std::byte{0xA5});
  }
  ~GuardedBuffer() { munmap(start_, usable_ + page_); }
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;

  std::byte* begin() const { return end() - bytes_; }
  std::byte* end() const { return start_ + usable_ - Slack(); }

 private:
  // QEMU 7.2 faults on the lanes that an AVX load masks off, which real CPUs do not.
  static size_t Slack() { return Setting("BITLANE_TEST_SLACK", 0); }

  size_t bytes_, page_, usable_;
  std::byte* start_;
};

}  // namespace bitlane::test
