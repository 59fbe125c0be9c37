#include "engine/model/plan_cache.h"

#include <algorithm>
#include <utility>

#include "engine/threads/fork.h"
#include "engine/threads/pause.h"

namespace bitlane::internal {
namespace {

// A service that meets ever new sizes should not grow to its memory limit. These leave room for each length of a text
// model's usual range, and for a few shapes of any model in every batch size.
constexpr size_t kMostPlans = 256, kMostOwnBytes = size_t{32} << 20, kPlansOfAnySize = 16;

}  // namespace

struct PlanCache::Slot {
  explicit Slot(PlanKey key) : key(std::move(key)) {}

  const PlanKey key;
  PerProcess<std::mutex> making;  // In a forked child, whoever held it is gone, and the next caller starts again.

  // Guarded by the cache's mutex. Until the plan is made, it is null and there is no error.
  std::shared_ptr<const Plan> plan;
  absl::Status error;
  size_t added_bytes = 0;  // What it was the first to put in the weight store, such as a table cut to its length.
};

std::shared_ptr<const Plan> PlanCache::Find(absl::FunctionRef<bool(const PlanKey&)> matches) {
  const ForkSafeLock lock(mutex_);
  const auto found = std::ranges::find_if(slots_, [&](const auto& slot) { return matches(slot->key); });
  if (found == slots_.end()) return nullptr;
  slots_.splice(slots_.begin(), slots_, found);
  return slots_.front()->plan;
}

PlanCache::Result PlanCache::Get(const PlanKey& key, absl::FunctionRef<Result()> make) {
  std::shared_ptr<Slot> slot;
  {
    const ForkSafeLock lock(mutex_);
    auto found = std::ranges::find(slots_, key, &Slot::key);
    if (found == slots_.end()) found = slots_.insert(found, std::make_shared<Slot>(key));
    slots_.splice(slots_.begin(), slots_, found);
    slot = slots_.front();
  }
  const std::scoped_lock making(*slot->making);
  {
    const ForkSafeLock lock(mutex_);
    if (!slot->error.ok()) return slot->error;
    if (slot->plan) return slot->plan;
  }
  // Folding constants runs programs. Whatever a pause did there might need this very plan, or be remembered as its
  // failure.
  const PauseScope undisturbed;
  const LongWork planning(LongWork::kPlan);
  const size_t bytes_before = bounds_.other_bytes();
  Result result = make();
  const size_t added_bytes = std::max(bounds_.other_bytes(), bytes_before) - bytes_before;
  {
    const ForkSafeLock lock(mutex_);
    slot->plan = result.value_or(nullptr);
    slot->added_bytes = added_bytes;
    if (!absl::IsInternal(result.status())) slot->error = result.status();  // A lack of memory may pass.
  }
  absl::Status room = MakeRoom(*slot);
  if (room.ok() || !result.ok()) return result;
  // Plans that were dropped may only still be running, so this is not remembered.
  const ForkSafeLock lock(mutex_);
  slot->plan = nullptr;
  return room;
}

absl::Status PlanCache::MakeRoom(const Slot& newest) {
  while (true) {
    const size_t other_bytes = bounds_.other_bytes();
    Slots dropped;  // Freeing a plan takes a while, so it happens after the lock is released.
    bool shrinks = false;
    {
      const ForkSafeLock lock(mutex_);
      size_t own_bytes = 0, added_bytes = 0, run_bytes = bounds_.other_run_bytes;
      for (const auto& slot : slots_) {
        if (!slot->plan) continue;
        own_bytes += slot->plan->own_bytes;
        added_bytes += slot->added_bytes;
        run_bytes = std::max(run_bytes, slot->plan->run_bytes);
      }
      const size_t total = other_bytes + own_bytes + run_bytes;
      const bool too_many =
          slots_.size() > kMostPlans || (slots_.size() > kPlansOfAnySize && own_bytes + added_bytes > kMostOwnBytes);
      if (total <= bounds_.memory_bytes && !too_many) return absl::OkStatus();

      const auto oldest = std::find_if(slots_.rbegin(), slots_.rend(), [&](const auto& slot) {
        return slot.get() != &newest && (too_many || slot->plan);
      });
      if (oldest == slots_.rend()) {
        return PastLimit("memory_bytes", static_cast<int64_t>(bounds_.memory_bytes), "with this plan, the model needs ",
                         total, " bytes of memory");
      }
      shrinks = (*oldest)->plan && (*oldest)->plan->run_bytes == run_bytes;
      dropped.splice(dropped.end(), slots_, std::prev(oldest.base()));
    }
    if (shrinks && bounds_.on_shrink) bounds_.on_shrink();
  }
}

}  // namespace bitlane::internal
