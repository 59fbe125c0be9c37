#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"

namespace bitlane {

// Runs tasks in order on up to `size` threads, which start when they are first needed and sleep when idle.
class ThreadPool {
 public:
  explicit ThreadPool(int size) : size_(size) {}
  ~ThreadPool();

  // The pool of all sessions, with a thread for each CPU that the process may use.
  static ThreadPool& Default();

  int size() const { return size_; }
  void Schedule(absl::AnyInvocable<void()> task);

  // A task that is only spinning in the hope of more work should return when this is true.
  bool has_waiting_tasks() const { return waiting_.load(std::memory_order_relaxed) > 0; }

 private:
  void Work();

  const int size_;
  std::atomic<int> waiting_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<absl::AnyInvocable<void()>> tasks_;
  std::vector<std::thread> threads_;
  size_t idle_ = 0;
  bool stopping_ = false;
};

}  // namespace bitlane
