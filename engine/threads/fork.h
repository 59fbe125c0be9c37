// A forked child has only the thread that forked. Whatever the others had locked stays locked, perhaps half changed.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

namespace bitlane {

// Greater in a forked child than in its parent.
uint64_t ForkCount();

// A T for each process. A child abandons its parent's and starts on a new one.
template <typename T>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    if (slot_.load()->forks == ForkCount()) delete slot_.load();
  }

  T* operator->() const { return &**this; }
  T& operator*() const {
    Slot* slot = slot_.load(std::memory_order_acquire);
    if (slot->forks == ForkCount()) return slot->value;
    auto own = std::make_unique<Slot>();
    return slot_.compare_exchange_strong(slot, own.get()) ? own.release()->value : slot->value;
  }

 private:
  struct Slot {
    uint64_t forks = ForkCount();
    T value = {};
  };

  mutable std::atomic<Slot*> slot_ = new Slot();
};

// While one lives, fork() waits. It is for work whose result a child needs, and comes before that work's locks.
// Several threads may hold one, and one thread several.
class ForkDelay {
 public:
  ForkDelay();
  ~ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
};

// Holds a mutex that a forked child needs too, and so must not inherit while it is locked.
class ForkSafeLock {
 public:
  explicit ForkSafeLock(std::mutex& mutex) : lock_(mutex) {}

 private:
  ForkDelay delay_;
  std::scoped_lock<std::mutex> lock_;
};

// Marks a load or the making of a plan, within which a ForkDelay may last for seconds.
class LongWork {
 public:
  // While a fork is being prepared, a load waits for it. A plan waits only for a moment, since a request needs it.
  enum Kind : uint8_t { kLoad, kPlan };

  explicit LongWork(Kind kind);
  ~LongWork();
  LongWork(const LongWork&) = delete;
  LongWork& operator=(const LongWork&) = delete;
};

// Waits until no LongWork is under way, and holds more back until the next fork, if that comes at once. A host that
// must hold a lock of its own to fork, as Python does, calls it before it takes that lock.
void PrepareToFork();

// While one lives, its thread's ForkDelays are lifted. It is for long or foreign work in the middle of theirs, at a
// point where no lock is held.
class ForkPermit {
 public:
  ForkPermit();
  ~ForkPermit();
  ForkPermit(const ForkPermit&) = delete;
  ForkPermit& operator=(const ForkPermit&) = delete;

 private:
  int lifted_;
};

}  // namespace bitlane
