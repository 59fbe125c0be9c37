// A service's use of the public API.

#include <atomic>
#include <cstdlib>
#include <future>
#include <mutex>
#include <random>
#include <string_view>
#include <thread>
#include <vector>

#include "bitlane/bitlane.h"
#include "gmock/gmock.h"
#include "test/support/setting.h"

namespace bitlane {
namespace {

// Adds its input to a variable, and gives the sum.
constexpr std::string_view kModel = R"({"version": 3, "buffers": [{}],
  "operator_codes": [{"builtin_code": "VAR_HANDLE"}, {"builtin_code": "READ_VARIABLE"}, {"builtin_code": "ADD"},
                     {"builtin_code": "ASSIGN_VARIABLE"}],
  "subgraphs": [{"inputs": [0], "outputs": [3],
    "tensors": [{"type": "INT32", "shape": [1]}, {"type": "RESOURCE"}, {"type": "INT32", "shape": [1]},
                {"type": "INT32", "shape": [1]}],
    "operators": [{"outputs": [1], "builtin_options_type": "VarHandleOptions", "builtin_options": {"shared_name": "v"}},
                  {"opcode_index": 1, "inputs": [1], "outputs": [2]},
                  {"opcode_index": 2, "inputs": [0, 2], "outputs": [3]}, {"opcode_index": 3, "inputs": [1, 3]}]}]})";

Session Load(const SessionOptions& options = {}) { return Session::LoadFromMemory(kModel, options).value(); }

TensorView ViewOf(const int32_t& number) { return {absl::MakeSpan(&number, 1), {1}}; }

int32_t SumIn(const Answer& answer) { return answer.value()[0].values<int32_t>()[0]; }

int64_t Requests() { return test::Setting("BITLANE_TEST_REQUESTS", 50'000); }

TEST(ServingTest, WritesIntoTheCallersBuffersAndChecksThem) {
  const Session session = Load();
  Stream stream = session.NewStream();
  std::vector<int32_t> input = {5}, output(1), too_long(2);
  std::vector<float> floats(1);
  for (int call = 0; call < 2; ++call) ASSERT_TRUE(stream.Run({ViewOf(5)}, {TensorBuffer(output)}).ok());
  EXPECT_EQ(output[0], 10);
  for (const TensorBuffer& wrong : {TensorBuffer(input), TensorBuffer(too_long), TensorBuffer(floats)}) {
    EXPECT_TRUE(absl::IsInvalidArgument(session.Run({ViewOf(input[0])}, {wrong})));
  }
  EXPECT_TRUE(absl::IsInvalidArgument(session.Run({ViewOf(5)}, {})));
}

TEST(ServingTest, RunsOnTheHostsExecutor) {
  std::thread host;
  const auto executor = [&](std::function<void()> task) { host = std::thread(std::move(task)); };
  const Session session = Load({.runtime = Runtime::Create({.threads = 1, .executor = executor}).value()});
  std::thread::id answered_on;
  ASSERT_TRUE(session.Submit({ViewOf(1)}, {}, [&](const Answer&) { answered_on = std::this_thread::get_id(); }).ok());
  const std::thread::id expected = host.get_id();
  host.join();
  EXPECT_EQ(answered_on, expected);
}

TEST(ServingTest, AFutureOutlivesItsSessionAndGivesItsAnswerOnce) {
  Future future = Load().Submit({ViewOf(7)}).value();
  EXPECT_EQ(SumIn(future.Get()), 7);
  EXPECT_TRUE(absl::IsInvalidArgument(future.Get().status()));
}

TEST(ServingTest, ModelsAreSwappedUnderLoadAndReleasedInCallbacks) {
  std::mutex mutex;
  Session current = Load();
  const auto take = [&] {
    const std::scoped_lock lock(mutex);
    return current;
  };
  std::jthread client([&](const std::stop_token& stop) {
    for (int32_t number = 0; !stop.stop_requested(); ++number) {
      EXPECT_EQ(SumIn(take().Submit({ViewOf(number)}).value().Get()), number);
    }
  });
  for (int swap = 0; swap < Requests() / 50; ++swap) {
    // The old session's last request may also end its runtime, on that runtime's own thread.
    Session next = Load({.runtime = Runtime::Create({.threads = 2}).value()});
    std::promise<int32_t> sum;
    std::future<int32_t> answered = sum.get_future();
    auto release = [held = std::optional(take()), sum = std::move(sum)](const Answer& answer) mutable {
      held.reset();
      sum.set_value(SumIn(answer));
    };
    {
      const std::scoped_lock lock(mutex);
      std::swap(current, next);
    }
    ASSERT_TRUE(Session(std::move(next)).Submit({ViewOf(swap)}, {}, std::move(release)).ok());
    ASSERT_EQ(answered.get(), swap);
  }
}

// Makes requests of every kind, and checks each answer.
struct Client {
  void Call(const Session& session) {
    const int32_t number = Below(1000), kind = Below(6);
    const RequestOptions options = {Below(8) == 0 ? absl::Microseconds(Below(50)) : absl::InfiniteDuration()};
    const auto check = [this, number, in_stream = kind == 0](const Answer& answer) {
      if (answer.ok()) {
        EXPECT_EQ(SumIn(answer), in_stream ? sum += number : number);
      } else {
        EXPECT_TRUE(absl::IsCancelled(answer.status()) || absl::IsDeadlineExceeded(answer.status()));
      }
      ++answered;
    };
    if (kind <= 2) {
      const absl::StatusOr<Ticket> ticket = kind == 0 ? stream.Submit({ViewOf(number)}, options, check)
                                                      : session.Submit({ViewOf(number)}, options, check);
      if (Accepted(ticket.status()) && Below(8) == 0) ticket->Cancel();
    } else if (kind == 3) {
      absl::StatusOr<Future> future = session.Submit({ViewOf(number)}, options);
      if (Accepted(future.status())) check(future->Get());
    } else if (kind == 4) {
      ++accepted;
      check(session.Run({ViewOf(number)}));
    } else {
      accepted += 2;
      const auto answers = session.RunBatch({{ViewOf(number)}, {}, {ViewOf(number)}}).value();
      check(answers[0]);
      EXPECT_TRUE(absl::IsInvalidArgument(answers[1].status()));
      check(answers[2]);
    }
  }

  bool Accepted(const absl::Status& status) {
    EXPECT_TRUE(status.ok() || absl::IsResourceExhausted(status));
    accepted += status.ok() ? 1 : 0;
    return status.ok();
  }

  int32_t Below(int limit) { return static_cast<int32_t>(random() % limit); }

  Stream stream;
  std::minstd_rand random;
  int32_t sum = 0;
  int64_t accepted = 0;
  std::atomic<int64_t> answered = 0;
};

TEST(ServingTest, AnswersMixedRequestsFromManyThreadsExactlyOnce) {
  constexpr int kThreads = 16;
  const int64_t requests = Requests();

  const Session session = Load({.max_queue = 64});
  std::vector<std::unique_ptr<Client>> clients;
  std::vector<std::jthread> threads;
  for (int seed = 1; seed <= kThreads; ++seed) {
    Client& client = *clients.emplace_back(new Client{session.NewStream(), std::minstd_rand(seed)});
    threads.emplace_back([&] {
      while (client.accepted < requests / kThreads) client.Call(session);
    });
  }
  threads.clear();
  session.Close();
  int64_t accepted = 0;
  for (const auto& client : clients) {
    EXPECT_EQ(client->answered, client->accepted);
    EXPECT_EQ(SumIn(client->stream.Run({ViewOf(0)})), client->sum);
    accepted += client->accepted;
  }
  const SessionMetrics metrics = session.Metrics();
  EXPECT_EQ(metrics.ok + metrics.expired + metrics.cancelled, accepted + kThreads);
}

}  // namespace
}  // namespace bitlane
