#include "engine/thread_pool.h"

#include <sched.h>

#include <utility>

namespace bitlane {

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

ThreadPool& ThreadPool::Default() {
  static ThreadPool* const pool = [] {
    cpu_set_t allowed;
    return new ThreadPool(sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1);
  }();
  return *pool;
}

void ThreadPool::Schedule(absl::AnyInvocable<void()> task) {
  const std::scoped_lock lock(mutex_);
  if (tasks_.size() >= idle_ && std::ssize(threads_) < size_) threads_.emplace_back([this] { Work(); });
  tasks_.push_back(std::move(task));
  ++waiting_;
  wake_.notify_one();
}

void ThreadPool::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_;
    wake_.wait(lock, [&] { return stopping_ || !tasks_.empty(); });
    --idle_;
    if (tasks_.empty()) return;
    absl::AnyInvocable<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    --waiting_;
    lock.unlock();
    std::exchange(task, nullptr)();
    lock.lock();
  }
}

}  // namespace bitlane
