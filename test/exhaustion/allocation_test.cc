// Makes each allocation fail in turn. It replaces operator new, so it is a program of its own.
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <limits>
#include <new>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "absl/base/config.h"
#include "base/aligned_buffer.h"
#include "bitlane/bitlane.h"
#include "gmock/gmock.h"
#include "test/support/mixed_model.h"
#include "test/support/setting.h"

namespace {

constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

// On all threads together, the allocations from `first_failure` up to `last_failure` fail.
std::atomic<int64_t> allocations = 0, first_failure = kNever, last_failure = kNever;

void* Allocate(size_t bytes, size_t alignment) {
  const int64_t number = allocations++;
  if (number >= first_failure && number <= last_failure) return nullptr;
  return std::aligned_alloc(alignment, bitlane::RoundUp(std::max<size_t>(bytes, 1), alignment));
}

void* OrThrow(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

}  // namespace

void* operator new(size_t bytes) { return OrThrow(Allocate(bytes, 16)); }
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return Allocate(bytes, 16); }
void* operator new(size_t bytes, std::align_val_t unit) { return OrThrow(Allocate(bytes, static_cast<size_t>(unit))); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*unit*/) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/, std::align_val_t /*unit*/) noexcept { std::free(memory); }

namespace bitlane::test {
namespace {

// The parameters are whether the model is large and has state, and whether memory stays short after the first failure.
class AllocationTest : public testing::TestWithParam<std::tuple<bool, bool>> {
 protected:
  // Calls `work` on a new session for each allocation that could fail, and then checks that the session still works.
  void ForEachFailure(const std::function<void(const Session&)>& work) {
    bool failed = true;
    for (int64_t first = 0; failed && !HasFailure(); first += Setting("BITLANE_TEST_STRIDE", 1)) {
      options_.runtime = Runtime::Create({.threads = 2}).value();
      const Session session = Session::LoadFromMemory(model_, options_).value();
      allocations = 0;
      last_failure = std::get<1>(GetParam()) ? kNever : first;
      first_failure = first;
      work(session);
      failed = allocations > first;
      first_failure = kNever;
      EXPECT_TRUE(failed || first > 0);
      EXPECT_EQ(wrong_.exchange(0), 0) << "at allocation " << first;
      EXPECT_TRUE(Check(session.Run(inputs_))) << "after allocation " << first;
    }
  }

  // These tell whether a call succeeded, and count any other outcome than the right one or a lack of memory.
  bool Check(const absl::Status& status) {
    if (!status.ok() && !absl::IsInternal(status)) ++wrong_;
    return status.ok();
  }

  bool Check(const Answer& answer, size_t earlier_calls = 0) {
    if (!Check(answer.status())) return false;
    if (!std::ranges::equal((*answer)[0].values<int8_t>(), wanted_[earlier_calls][0].values<int8_t>())) ++wrong_;
    return true;
  }

  void SetUp() override {
    Stream stream = Session::LoadFromMemory(model_, options_).value().NewStream();
    for (int call = 0; call < 6; ++call) wanted_.push_back(stream.Run(inputs_).value());
  }

  const bool large_ = std::get<0>(GetParam());
  const std::vector<int64_t> shape_ = {1, large_ ? 40'000 : 16};
  const std::string model_ = MixedModel(shape_[1], large_);
  const std::vector<float> values_ = std::vector(shape_[1], 0.25F);
  const std::vector<TensorView> inputs_ = {{absl::MakeSpan(values_), shape_}};
  SessionOptions options_;
  std::vector<std::vector<Tensor>> wanted_;  // By the number of earlier calls to a stream.
  std::atomic<int> wrong_ = 0;
};

INSTANTIATE_TEST_SUITE_P(EveryKind, AllocationTest,
                         testing::Values(std::tuple(false, false), std::tuple(false, true), std::tuple(true, false)));

TEST_P(AllocationTest, Load) {
  ForEachFailure([&](const Session&) {
    const absl::StatusOr<Session> session = Session::LoadFromMemory(model_, options_);
    if (Check(session.status())) Check(session->Run(inputs_));
  });
}

TEST_P(AllocationTest, Bulk) {
  const std::vector requests(4, inputs_);
  const std::vector sequences(2, std::vector(1, inputs_));
  ForEachFailure([&](const Session& session) {
    if (const auto answers = session.RunBatch(requests); Check(answers.status())) {
      for (const Answer& answer : *answers) Check(answer);
    }
    if (const auto answers = session.RunSequences(sequences); Check(answers.status())) Check(answers->back()[0]);
  });
}

TEST_P(AllocationTest, EachQueuedRequestIsAnsweredOnceWithoutHelp) {
  ForEachFailure([&](const Session& session) {
    std::atomic<int> unanswered = 0;
    for (const absl::Duration timeout : {absl::Hours(1), absl::ZeroDuration(), absl::Hours(2), absl::Minutes(1)}) {
      ++unanswered;
      const auto ticket = session.Submit(inputs_, {timeout}, [&](const Answer& answer) {
        if (!absl::IsCancelled(answer.status()) && !absl::IsDeadlineExceeded(answer.status())) Check(answer);
        --unanswered;
      });
      if (!Check(ticket.status())) --unanswered;
      if (ticket.ok() && timeout == absl::Hours(2)) ticket->Cancel();
    }
    while (unanswered > 0) std::this_thread::yield();
    session.Close();
    if (unanswered != 0) ++wrong_;
  });
}

TEST_P(AllocationTest, AStreamsFailedCallsLeaveItsState) {
  ForEachFailure([&](const Session& session) {
    Stream stream = session.NewStream();
    size_t calls = 0;
    calls += Check(stream.Run(inputs_), calls) ? 1 : 0;
    absl::StatusOr<Future> future = stream.Submit(inputs_);
    Stream copy = stream;
    if (Check(future.status())) calls += Check(future->Get(), calls) ? 1 : 0;
    Check(copy.Run(inputs_), calls);
    calls += Check(stream.Trace(inputs_).status()) ? 1 : 0;
    Check(stream.State().status());
    if (const auto saved = stream.Save(); Check(saved.status())) {
      if (auto resumed = session.ResumeStream(*saved); Check(resumed.status())) Check(resumed->Run(inputs_), calls);
    }
    Check(stream.Submit(inputs_).status());
    stream.Reset();
    Check(stream.Run(inputs_));
    session.Close();
  });
}

// It starts as a binary TOSA file does, by parsing a schema, which takes too many allocations to try them all.
TEST(JsonAllocationTest, Load) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  GTEST_SKIP() << "a parser that has thrown is leaked";
#endif
  constexpr char kModel[] = R"({"version": 3, "subgraphs": [{"inputs": [0], "outputs": [0], "tensors": [{}]}]})";
  const SessionOptions options;
  ASSERT_EQ(Session::LoadFromMemory(kModel, options).status(), absl::OkStatus());
  last_failure = kNever;
  absl::Status status = absl::InternalError("");
  for (int64_t first = 0; absl::IsInternal(status); first += 1 + first / 200) {
    allocations = 0;
    first_failure = first;
    status = Session::LoadFromMemory(kModel, options).status();
    first_failure = kNever;
  }
  EXPECT_EQ(status, absl::OkStatus());
}

}  // namespace
}  // namespace bitlane::test
