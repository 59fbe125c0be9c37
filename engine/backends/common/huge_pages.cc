#include "engine/backends/common/huge_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <new>
#include <utility>

#include "base/aligned_buffer.h"
#include "engine/threads/fork.h"

namespace bitlane {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

// The TLB covers about this much in small pages. It also keeps a half-used huge page from counting for much.
constexpr size_t kBytesInSmallPages = size_t{4} << 20;

// A region is as large as all before it, within these bounds. Its unused end is never touched, and so not resident.
constexpr size_t kLeastRegionBytes = size_t{8} << 20, kMostRegionBytes = size_t{64} << 20;

// Advice may be refused, which costs only speed. It covers the whole pages within the range.
void Advise(std::byte* data, size_t bytes, int advice) {
  const auto page = static_cast<size_t>(getpagesize());
  const size_t before = (page - reinterpret_cast<uintptr_t>(data) % page) % page;
  if (bytes >= before + page) madvise(data + before, (bytes - before) / page * page, advice);
}

// Hands out consecutive pieces of regions. A region lasts as long as any of its pieces.
class HugePagePool {
 public:
  // Null if the weights so far are few.
  std::shared_ptr<std::byte> Take(size_t bytes) const {
    const ForkSafeLock lock(state_->mutex);
    State& s = *state_;
    s.total += bytes;
    if (s.total <= kBytesInSmallPages) return nullptr;
    std::shared_ptr<std::byte> region = s.region.lock();
    if (!region || s.size - s.used < bytes) {
      const size_t size = RoundUp(std::max(bytes, std::clamp(s.total, kLeastRegionBytes, kMostRegionBytes)), kHugePage);
      region = {static_cast<std::byte*>(::operator new(size, std::align_val_t{kHugePage})),
                [](std::byte* data) { ::operator delete(data, std::align_val_t{kHugePage}); }};
      Advise(region.get(), size, MADV_HUGEPAGE);
      s.region = region;
      s.size = size;
      s.used = 0;
    }
    return {region, region.get() + std::exchange(s.used, s.used + bytes)};
  }

 private:
  struct State {
    std::mutex mutex;
    std::weak_ptr<std::byte> region;
    size_t size = 0, used = 0, total = 0;
  };
  std::unique_ptr<State> state_ = std::make_unique<State>();
};

// It keeps the pool in the store, which holds only what somebody uses.
struct WeightMemory {
  WeightMemory(std::shared_ptr<const HugePagePool> from, size_t bytes)
      : pool(std::move(from)), bytes(bytes), piece(pool->Take(bytes)), own(piece ? 0 : bytes) {}
  WeightMemory(const WeightMemory&) = delete;
  WeightMemory& operator=(const WeightMemory&) = delete;

  // The other pieces may keep the region for much longer.
  ~WeightMemory() {
    if (piece) Advise(piece.get(), bytes, MADV_DONTNEED);
  }

  std::shared_ptr<const HugePagePool> pool;
  size_t bytes;
  std::shared_ptr<std::byte> piece;
  AlignedBuffer own;
};

}  // namespace

std::shared_ptr<std::byte> AllocateWeights(WeightStore& store, size_t bytes) {
  const auto memory = std::make_shared<WeightMemory>(
      store.Get<HugePagePool>(store.KeyOf(), [] { return HugePagePool(); }), RoundUp(bytes, kCacheLine));
  return {memory, memory->piece ? memory->piece.get() : memory->own.data()};
}

}  // namespace bitlane
