// What concurrent requests need beside a Session. bitlane/bitlane.h includes it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "bitlane/tensor.h"

namespace bitlane {

namespace internal {
class Access;
class ThreadPool;
struct Request;
}  // namespace internal

struct RuntimeOptions {
  // 0 is the CPU budget: the CPUs that the process may run on, or its control group's quota if that is less.
  int threads = 0;
  // If set, the runtime starts no workers. It hands this function up to `threads` tasks at a time, each to be run soon
  // on another thread, and each returns when there is no more work. Any thread may call the function.
  std::function<void(std::function<void()>)> executor = {};
};

// A cheap handle to the threads that some sessions share. They start when needed, and end after the last session.
class BITLANE_EXPORT Runtime {
 public:
  static absl::StatusOr<Runtime> Create(RuntimeOptions options = {});

  int threads() const;

 private:
  friend class internal::Access;
  Runtime() = default;

  std::shared_ptr<internal::ThreadPool> pool_;
};

struct RequestOptions {
  // Once it has passed, the request is not started, or is stopped, and fails with kDeadlineExceeded.
  absl::Duration timeout = absl::InfiniteDuration();
};

// A request's outputs.
using Answer = absl::StatusOr<std::vector<Tensor>>;

// It runs on one of bitlane's threads or inside any call to the session, its streams or its tickets, even Submit, and
// holds up other requests meanwhile. It may submit, close or release the session.
using Callback = absl::AnyInvocable<void(Answer) &&>;

// Stands for a submitted request, which goes on whether or not the ticket is kept.
class BITLANE_EXPORT Ticket {
 public:
  // True if the answer is, or will be, kCancelled. A request that is running stops at its next step or turn of a loop.
  bool Cancel() const;

 private:
  friend class Future;
  explicit Ticket(std::weak_ptr<internal::Request> request) : request_(std::move(request)) {}

  std::weak_ptr<internal::Request> request_;
};

// A ticket that also gives the answer.
class BITLANE_EXPORT Future : public Ticket {
 public:
  Future(Future&&) = default;
  Future& operator=(Future&&) = default;

  bool ready() const;

  // Waits for the answer and hands it over, which works once. A request that has not started may run on this thread.
  Answer Get();

 private:
  friend class internal::Access;
  explicit Future(std::shared_ptr<internal::Request> request) : Ticket(request), held_(std::move(request)) {}

  std::shared_ptr<internal::Request> held_;
};

// What closing a session does with requests that are not yet answered.
enum class Pending : uint8_t { kDrain, kCancel };

struct Histogram {
  std::vector<double> bounds;   // Ascending; the last is infinity.
  std::vector<int64_t> counts;  // How many values were at most that bound, and above the one before.
  double sum = 0;
};

// Since the session was loaded or the process forked. They cover its streams, and every way to run but Trace.
struct SessionMetrics {
  int64_t ok = 0, failed = 0, overloaded = 0, expired = 0, cancelled = 0;  // Requests, by outcome.
  int64_t queue_depth = 0;                                                 // Submitted requests that wait now.
  Histogram queue_seconds;                                                 // By submitted request that started.
  Histogram batch_size, compute_seconds;                                   // By run, of one request or several merged.
};

}  // namespace bitlane
