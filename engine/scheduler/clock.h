#pragma once

#include <cstdint>
#include <functional>
#include <limits>

namespace bitlane::internal {

// Times are in nanoseconds.
inline constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

class Clock {
 public:
  // Its alarms ring on one thread, which sleeps in between.
  static Clock& Steady();

  virtual ~Clock() = default;

  // Never negative.
  virtual int64_t Now() = 0;

  // Comes before an alarm is set. False if none could ring, because there is no thread to be had.
  virtual bool EnableAlarms() = 0;

  // Replaces the owner's one alarm, or removes it if `time` is kNever. It does not call `ring` itself.
  virtual void SetAlarm(const void* owner, int64_t time, std::function<void()> ring) = 0;
};

}  // namespace bitlane::internal
