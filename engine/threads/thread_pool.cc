#include "engine/threads/thread_pool.h"

#include <algorithm>
#include <exception>
#include <thread>
#include <utility>

#include "engine/support/without_exceptions.h"
#include "engine/threads/right_of_way.h"
#include "engine/threads/spin.h"

namespace bitlane::internal {

ThreadPool::~ThreadPool() {
  // A forked child may lack the memory for a queue, but then has no threads to stop.
  Succeeds([&] {
    const std::scoped_lock lock(queue().mutex);
    queue().stopping = true;
    for (; queue().asleep > 0; --queue().asleep) sem_post(&queue().wake);
  });
}

void ThreadPool::Schedule(Task task, int64_t nanoseconds) {
  if (nanoseconds < kLongWork) ClaimRightOfWay();
  Queue& queue = this->queue();
  std::unique_lock lock(queue.mutex);
  queue.tasks.push_back({std::move(task), nanoseconds});
  const int waiting = ++queue.waiting;
  if (waiting <= queue.free || queue.threads == size_) {
    const bool is_seen = queue.spinning && waiting == 1;
    const bool wakes = !is_seen && queue.asleep > 0;
    if (wakes) --queue.asleep;
    lock.unlock();
    if (wakes) sem_post(&queue.wake);
    return;
  }

  ++queue.threads;
  ++queue.free;
  lock.unlock();
  if (Succeeds([&] { StartThread(); })) return;
  lock.lock();
  if (queue.threads > 1) {
    --queue.threads;
    --queue.free;
    return;
  }
  lock.unlock();
  queue.Work(/*borrowed=*/true);
}

ThreadPool::Task ThreadPool::TakeShortTask(int64_t nanoseconds) {
  Queue& queue = this->queue();
  const std::scoped_lock lock(queue.mutex);
  if (queue.waiting <= queue.free) return nullptr;
  const auto is_short = [&](const Waiting& waiting) { return waiting.nanoseconds <= nanoseconds; };
  const auto found = std::ranges::find_if(queue.tasks, is_short);
  if (found == queue.tasks.end()) return nullptr;
  Task task = std::move(found->task);
  queue.tasks.erase(found);
  --queue.waiting;
  return task;
}

void ThreadPool::StartThread() {
  if (executor_) return executor_([queue = shared_->queue] { queue->Work(/*borrowed=*/true); });
  std::thread([queue = shared_->queue] { queue->Work(/*borrowed=*/false); }).detach();
}

void ThreadPool::Queue::Work(bool borrowed) {
  // In a library that was loaded late, a thread's first exception allocates, and glibc aborts if that fails.
  [[maybe_unused]] const std::exception_ptr early = std::current_exception();
  std::unique_lock lock(mutex);
  while (true) {
    if (tasks.empty() && !borrowed) {
      if (!std::exchange(spinning, true)) {
        lock.unlock();
        SpinUntil([&] { return waiting.load(std::memory_order_relaxed) > 0; });
        lock.lock();
        spinning = false;
      }
      while (tasks.empty() && !stopping) {
        ++asleep;
        lock.unlock();
        while (sem_wait(&wake) != 0) continue;  // A signal's handler has run.
        lock.lock();
      }
    }
    --free;
    if (tasks.empty()) break;
    Task task = std::move(tasks.front().task);
    tasks.pop_front();
    --waiting;
    lock.unlock();
    Succeeds(std::exchange(task, nullptr));
    lock.lock();
    ++free;
  }
  --threads;
}

}  // namespace bitlane::internal
