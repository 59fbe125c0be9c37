// A long and a short session on a pool of one thread, under a fake clock that only their runs advance.

#include <deque>
#include <string>
#include <thread>

#include "engine/threads/right_of_way.h"
#include "gtest/gtest.h"
#include "test/scheduler/fakes.h"

namespace bitlane::internal {
namespace {

constexpr int64_t kStepTime = 1'000'000;

// A request's number says how many steps it takes. Each step writes the session's letter to a log.
class Stepper final : public Workload {
 public:
  Stepper(char letter, FakeClock& clock, std::string& log) : letter_(letter), clock_(clock), log_(log) {}

  size_t BatchSize(const Job& /*first*/, size_t /*available*/) const override { return 1; }
  int64_t ExpectedTime(const Job& /*job*/) const override { return kStepTime; }  // As for a loop.
  Merge RunMerged(std::span<Job* const> /*jobs*/, int /*threads*/) const override { return Merge::kDeclined; }

  void RunAlone(Job& job, int threads) const override {
    Adder(1).RunAlone(job, threads);
    for (int64_t step = 0; step < *static_cast<const int64_t*>(job.inputs[0].data()); ++step) {
      if (const absl::Status status = PauseScope::Pause(); !status.ok()) {
        job.answer = status;
        return;
      }
      log_ += letter_;
      clock_.Skip(kStepTime);
    }
  }

 private:
  char letter_;
  FakeClock& clock_;
  std::string& log_;
};

class LendingTest : public testing::Test {
 protected:
  std::shared_ptr<Scheduler> Open(char letter, bool may_be_guest = true) {
    return std::make_shared<Scheduler>(std::make_shared<Stepper>(letter, clock, log), pool, clock,
                                       Scheduler::Limits{.max_queue = 99, .may_be_guest = may_be_guest});
  }

  void Submit(Scheduler& scheduler, int64_t steps, std::shared_ptr<Strand> strand = nullptr) {
    const auto note = [this](const Answer& answer) { sums.push_back(SumIn(answer)); };
    ASSERT_TRUE(scheduler.Submit(NewRequest(steps, std::move(strand), note), kNever).ok());
  }

  void Work() {
    for (; !tasks.empty(); tasks.pop_front()) tasks.front()();
    clock.Pass(0);
  }

  FakeClock clock;
  std::deque<std::function<void()>> tasks;
  std::shared_ptr<ThreadPool> pool =
      std::make_shared<ThreadPool>(1, [this](std::function<void()> task) { tasks.push_back(std::move(task)); });
  std::string log;
  std::vector<int64_t> sums;
};

TEST_F(LendingTest, ShortRequestsWaitForOneStepAndGetHalfOfTheTime) {
  const auto heavy = Open('H'), light = Open('l');
  Submit(*heavy, 5);
  for (int i = 0; i < 6; ++i) Submit(*light, 1);
  Work();
  EXPECT_EQ(log, "HlHlHlHlHll");
  EXPECT_EQ(sums.size(), 7);
}

TEST_F(LendingTest, CallbacksDoNotRunOnALentThread) {
  const auto heavy = Open('H'), light = Open('l');
  Submit(*heavy, 3);
  Submit(*light, 1);
  Work();
  EXPECT_EQ(log, "HlHH");
  EXPECT_EQ(sums, (std::vector<int64_t>{3, 1}));  // The fake clock rings only at the end.
}

TEST_F(LendingTest, AGuestThatTakesTooLongStartsAgainFromTheSameState) {
  const auto first = Open('A'), second = Open('b');
  Submit(*first, 3);
  Submit(*second, 10, NewStrand());
  Work();
  EXPECT_EQ(log, "A" + std::string(8, 'b') + "AA" + std::string(10, 'b'));
  EXPECT_EQ(sums, (std::vector<int64_t>{3, 10}));
  EXPECT_EQ(second->Metrics().cancelled, 0);
}

TEST_F(LendingTest, ALongRequestGetsItsTurnAndDoesNotHoldUpItsSessionsNext) {
  const auto first = Open('A'), second = Open('b');
  Submit(*first, 2000);
  Submit(*second, 200);
  Submit(*second, 1);
  Work();
  EXPECT_EQ(sums, (std::vector<int64_t>{2000, 200, 1}));
  EXPECT_LT(std::count(log.begin(), log.begin() + static_cast<int64_t>(log.rfind('b')), 'A'), 1000);
}

TEST_F(LendingTest, ASessionThatRunsTheCallersCodeWaitsForAThreadOfItsOwn) {
  const auto heavy = Open('H'), light = Open('l', /*may_be_guest=*/false);
  Submit(*heavy, 3);
  Submit(*light, 1);
  Work();
  EXPECT_EQ(log, "HHHl");
}

TEST_F(LendingTest, LongWorkOffersItsCoreOnlyWhileAShortTaskIsAbout) {
  const auto gives_way_after = [&](int64_t nanoseconds) {
    bool gave_way = false;
    std::thread([&] {  // A new thread has not lost its core to anyone.
      pool->Schedule([] {}, nanoseconds);
      gave_way = GiveWay();
    })
        .join();
    return gave_way;
  };
  while (gives_way_after(kLongWork)) continue;  // Until the claims of other tests have run out.
  for (int i = 0; i < 20; ++i) EXPECT_FALSE(gives_way_after(kLongWork));
  // On a busy machine the claim can run out before the thread looks.
  int tries = 0;
  while (tries < 100 && !gives_way_after(kLongWork - 1)) ++tries;
  EXPECT_LT(tries, 100);
  Work();
}

}  // namespace
}  // namespace bitlane::internal
