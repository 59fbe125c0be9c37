#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "bitlane/serving.h"

namespace bitlane::internal {

// Counts what SessionMetrics reports, from any number of threads at once.
class Meter {
 public:
  void Count(const absl::Status& outcome);
  void AddWait(int64_t nanoseconds) { waits_.Add(nanoseconds); }
  void AddRun(size_t batch_size, int64_t nanoseconds);

  // All but the queue's depth.
  SessionMetrics Read() const;

 private:
  // Each bucket's bound is twice the one before, and the last has none.
  struct Buckets {
    static constexpr size_t kMost = 26;

    void Add(int64_t value);
    Histogram Read(double unit) const;

    int64_t first_bound;
    size_t size;
    std::array<std::atomic<int64_t>, kMost> counts = {};
    std::atomic<int64_t> sum = 0;
  };

  std::atomic<int64_t> ok_ = 0, failed_ = 0, overloaded_ = 0, expired_ = 0, cancelled_ = 0;
  Buckets waits_ = {1000, Buckets::kMost}, runs_ = {1000, Buckets::kMost}, sizes_ = {1, 10};
};

}  // namespace bitlane::internal
