#include "engine/scheduler/clock.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "engine/fork.h"
#include "engine/without_exceptions.h"

namespace bitlane::internal {
namespace {

class SteadyClock final : public Clock {
 public:
  int64_t Now() override {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  }

  bool EnableAlarms() override {
    if (alarms_->enabled) return true;
    const std::scoped_lock lock(alarms_->mutex);
    if (!alarms_->enabled) alarms_->enabled = Succeeds([&] { std::thread([this] { Watch(); }).detach(); });
    return alarms_->enabled;
  }

  void SetAlarm(const void* owner, int64_t time, std::function<void()> ring) override {
    const std::scoped_lock lock(alarms_->mutex);
    if (time == kNever) {
      alarms_->by_owner.erase(owner);
    } else {
      alarms_->by_owner[owner] = {time, std::move(ring)};
      alarms_->changed.notify_one();
    }
  }

 private:
  struct Alarm {
    int64_t time = kNever;
    std::function<void()> ring;
  };

  struct Alarms {
    std::atomic<bool> enabled = false;
    std::mutex mutex;
    std::condition_variable changed;
    std::map<const void*, Alarm> by_owner;
  };

  [[noreturn]] void Watch() {
    auto& [enabled, mutex, changed, by_owner] = *alarms_;
    std::unique_lock lock(mutex);
    while (true) {
      const auto next = std::ranges::min_element(by_owner, {}, [](const auto& entry) { return entry.second.time; });
      if (next == by_owner.end()) {
        changed.wait(lock);
      } else if (const int64_t time = next->second.time; time > Now()) {
        changed.wait_until(lock, std::chrono::steady_clock::time_point(std::chrono::nanoseconds(time)));
      } else {
        std::function<void()> ring = std::move(by_owner.extract(next).mapped().ring);
        lock.unlock();
        Succeeds(std::move(ring));
        lock.lock();
      }
    }
  }

  PerProcess<Alarms> alarms_;
};

}  // namespace

Clock& Clock::Steady() {
  const ForkDelay delay;
  static Clock* const clock = new SteadyClock();
  return *clock;
}

}  // namespace bitlane::internal
