#pragma once

#include <atomic>
#include <cstddef>
#include <span>

#include "bitlane/serving.h"

namespace bitlane::internal {

inline constexpr size_t kLargestBatch = 256;

// One request, as a model sees it.
struct Job {
  std::span<const TensorView> inputs;
  std::span<std::byte> state = {};  // Empty for fresh state that nobody keeps. Changed only by a run that succeeds.
  const std::atomic<bool>* cancelled = nullptr;
  Answer answer = Answer();
};

// What a scheduler runs. Any number of threads may use it at once.
class Workload {
 public:
  virtual ~Workload() = default;

  // How many of `available` jobs to run at once, from one to kLargestBatch. It is quick.
  virtual size_t BatchSize(size_t available) const = 0;

  // Answers as many jobs as BatchSize gave, each as if it had run alone, on at most `threads`. It does not throw.
  virtual void Run(std::span<Job* const> jobs, int threads) const = 0;
};

}  // namespace bitlane::internal
