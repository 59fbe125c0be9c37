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

  // Gives the owner an alarm that is not set. False if it could not ring, because there is no thread to be had.
  virtual bool AddAlarm(const void* owner, std::function<void()> ring) = 0;
  virtual void RemoveAlarm(const void* owner) = 0;

  // Makes the owner's alarm ring once, at `time`. It needs no memory, and does not call `ring` itself.
  virtual void SetAlarm(const void* owner, int64_t time) = 0;
};

}  // namespace bitlane::internal
