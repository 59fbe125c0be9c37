#include "engine/scheduler/bulk.h"

#include <algorithm>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <new>
#include <utility>

#include "absl/functional/function_ref.h"

namespace bitlane::internal {
namespace {

// Cuts a range of items into batches, and hands them to whichever threads come.
class Sharing : public std::enable_shared_from_this<Sharing> {
 public:
  using Part = absl::FunctionRef<void(size_t first, size_t count, int threads)>;

  Sharing(const Scheduler& scheduler, size_t count, Part part) : scheduler_(scheduler), count_(count), part_(part) {}

  // Returns when every item is done, without waiting for helpers that have not begun.
  void Run() {
    const size_t threads = std::min<size_t>(scheduler_.threads(), count_);
    for (size_t i = 1; i < threads; ++i) Enlist();
    Work(/*is_helper=*/false);
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [&] { return active_ == 0; });
    if (out_of_memory_) throw std::bad_alloc();
  }

 private:
  void Enlist() {
    Succeeds([&] { scheduler_.pool().Schedule([self = shared_from_this()] { self->Work(/*is_helper=*/true); }); });
  }

  // The scheduler and `part_` exist only while there are items left or threads active.
  void Work(bool is_helper) {
    std::unique_lock lock(mutex_);
    ++active_;
    while (next_ < count_) {
      const size_t threads = scheduler_.threads(), first = next_;
      const size_t count = scheduler_.workload().BatchSize((count_ - first + threads - 1) / threads);
      next_ += count;
      const size_t batches = active_ + count_ - next_;
      lock.unlock();
      const bool done = Succeeds([&] { part_(first, count, std::max(1, static_cast<int>(threads / batches))); });
      const bool makes_way = is_helper && scheduler_.pool().has_waiting_tasks();
      if (makes_way) Enlist();
      lock.lock();
      out_of_memory_ |= !done;
      if (makes_way) break;
    }
    if (--active_ == 0) idle_.notify_one();
  }

  const Scheduler& scheduler_;
  const size_t count_;
  const Part part_;

  std::mutex mutex_;
  std::condition_variable idle_;
  size_t next_ = 0, active_ = 0;
  bool out_of_memory_ = false;
};

void RunJobs(const Scheduler& scheduler, std::span<Job> jobs, int threads) {
  std::vector<Job*> pointers;
  pointers.reserve(jobs.size());
  for (Job& job : jobs) pointers.push_back(&job);
  for (std::span<Job* const> left = pointers; !left.empty();) {
    const size_t size = scheduler.workload().BatchSize(left.size());
    scheduler.Compute(left.first(size), threads);
    left = left.subspan(size);
  }
  for (const Job& job : jobs) scheduler.meter().Count(job.answer.status());
}

}  // namespace

std::vector<Answer> RunBatch(const Scheduler& scheduler, std::span<const std::vector<TensorView>> requests) {
  std::vector<Answer> answers(requests.size());
  const auto run = [&](size_t first, size_t count, int threads) {
    std::vector<Job> jobs(count);
    for (size_t i = 0; i < count; ++i) jobs[i].inputs = requests[first + i];
    RunJobs(scheduler, jobs, threads);
    for (size_t i = 0; i < count; ++i) answers[first + i] = std::move(jobs[i].answer);
  };
  std::make_shared<Sharing>(scheduler, requests.size(), run)->Run();
  return answers;
}

std::vector<std::vector<Answer>> RunSequences(const Scheduler& scheduler,
                                              std::span<const std::vector<std::vector<TensorView>>> sequences,
                                              const std::vector<std::byte>& fresh) {
  std::vector<std::vector<Answer>> answers(sequences.size());
  const auto run = [&](size_t first, size_t count, int threads) {
    std::vector<std::vector<std::byte>> states(count, fresh);
    std::vector<Job> jobs;
    for (size_t frame = 0; frame == 0 || !jobs.empty(); ++frame) {
      jobs.clear();
      for (size_t i = first; i < first + count; ++i) {
        if (frame < sequences[i].size()) jobs.push_back({.inputs = sequences[i][frame], .state = states[i - first]});
      }
      RunJobs(scheduler, jobs, threads);
      for (size_t i = first, job = 0; i < first + count; ++i) {
        if (frame < sequences[i].size()) answers[i].push_back(std::move(jobs[job++].answer));
      }
    }
  };
  std::make_shared<Sharing>(scheduler, sequences.size(), run)->Run();
  return answers;
}

}  // namespace bitlane::internal
