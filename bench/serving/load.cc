// A load generator. It prints one line of JSON: bitlane_load --model M --rate 2000 --seconds 5

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "bitlane/bitlane.h"

ABSL_FLAG(std::string, model, "", "The model's file");
ABSL_FLAG(std::string, shape_of, "", "The name of an input that gets --shape");
ABSL_FLAG(std::vector<std::string>, shape, {}, "Sizes, such as 1,1,512");
ABSL_FLAG(double, rate, 0, "Open loop: requests per second, arriving at random whatever the answers do");
ABSL_FLAG(int, streams, 0, "Closed loop: this many streams, each submitting again when it is answered");
ABSL_FLAG(std::string, lone, "", "One request at a time: run, future or callback");
ABSL_FLAG(int, pause_us, 0, "How long to sleep between lone requests");
ABSL_FLAG(double, seconds, 2, "How long to go on");
ABSL_FLAG(int, threads, 0, "As in SessionOptions");
ABSL_FLAG(int, max_queue, bitlane::SessionOptions().max_queue, "As in SessionOptions");
ABSL_FLAG(int, max_batch, bitlane::SessionOptions().max_batch, "As in SessionOptions");

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Keeps latencies in buckets 1% wide, so that its own memory does not grow with the run.
class Latencies {
 public:
  void Add(Clock::time_point since, const absl::Status& status) {
    if (!status.ok()) return;
    const double nanoseconds = std::max(1.0, Seconds(Clock::now() - since).count() * 1e9);
    const std::scoped_lock lock(mutex_);
    ++counts_[static_cast<size_t>(std::log(nanoseconds) * kBucketsPerFold)];
    ++total_;
  }

  double Microseconds(double quantile) const {
    size_t bucket = 0;
    for (int64_t seen = counts_[0]; static_cast<double>(seen) < quantile * static_cast<double>(total_);) {
      seen += counts_[++bucket];
    }
    return std::exp(static_cast<double>(bucket) / kBucketsPerFold) / 1e3;
  }

 private:
  static constexpr double kBucketsPerFold = 100;
  std::mutex mutex_;
  std::vector<int64_t> counts_ = std::vector<int64_t>(4400);  // Up to 2^63.
  int64_t total_ = 0;
};

class Load {
 public:
  explicit Load(const bitlane::Session& session) : session_(session) {
    for (const bitlane::TensorInfo& info : session.inputs()) {
      bitlane::Tensor& tensor = tensors_.emplace_back(info.type, info.shape);
      std::memset(tensor.data(), 0, tensor.byte_size());
      inputs_.push_back(tensor);
    }
  }

  // Latency counts from when a request was due, so a generator that falls behind does not hide it.
  void Arrive(double rate) {
    std::mt19937 random;
    std::exponential_distribution<double> gap(rate);
    for (auto due = start_; due < end_; due += std::chrono::duration_cast<Clock::duration>(Seconds(gap(random)))) {
      std::this_thread::sleep_until(due);
      session_.Submit(inputs_, {}, [this, due](const bitlane::Answer& answer) { latencies_.Add(due, answer.status()); })
          .IgnoreError();  // The session counts refusals.
    }
  }

  void Circulate(int count) {
    streams_.assign(count, session_.NewStream());
    for (bitlane::Stream& stream : streams_) Feed(stream);
    std::this_thread::sleep_until(end_);
  }

  void OneAtATime(const std::string& call) {
    const std::chrono::microseconds pause(absl::GetFlag(FLAGS_pause_us));
    for (; Clock::now() < end_; std::this_thread::sleep_for(pause)) {
      const Clock::time_point since = Clock::now();
      const auto done = [this, since](const bitlane::Answer& answer) { latencies_.Add(since, answer.status()); };
      if (call == "run") {
        done(session_.Run(inputs_));
      } else if (call == "callback") {
        std::atomic<bool> answered = false;
        const auto tell = [&](const bitlane::Answer& answer) {
          done(answer);
          answered = true;
        };
        for (const bool accepted = session_.Submit(inputs_, {}, tell).ok(); accepted && !answered;) {
          std::this_thread::yield();
        }
      } else if (absl::StatusOr<bitlane::Future> future = session_.Submit(inputs_); future.ok()) {
        done(future->Get());
      }
    }
  }

  void Report() {
    session_.Close();
    const double seconds = Seconds(Clock::now() - start_).count();
    const bitlane::SessionMetrics metrics = session_.Metrics();
    rusage usage = {};
    getrusage(RUSAGE_SELF, &usage);
    absl::PrintF(R"({"per_second": %.1f, "p50_us": %.1f, "p99_us": %.1f, "overloaded": %d, "peak_mb": %.1f})"
                 "\n",
                 static_cast<double>(metrics.ok) / seconds, latencies_.Microseconds(0.5), latencies_.Microseconds(0.99),
                 metrics.overloaded, static_cast<double>(usage.ru_maxrss) / 1024);
  }

 private:
  void Feed(bitlane::Stream& stream) {
    const auto again = [this, &stream, since = Clock::now()](const bitlane::Answer& answer) {
      latencies_.Add(since, answer.status());
      if (Clock::now() < end_) Feed(stream);
    };
    stream.Submit(inputs_, {}, again).IgnoreError();
  }

  const bitlane::Session session_;
  std::vector<bitlane::Tensor> tensors_;
  std::vector<bitlane::TensorView> inputs_;
  std::vector<bitlane::Stream> streams_;
  Latencies latencies_;
  const Clock::time_point start_ = Clock::now();
  const Clock::time_point end_ =
      start_ + std::chrono::duration_cast<Clock::duration>(Seconds(absl::GetFlag(FLAGS_seconds)));
};

absl::Status Generate() {
  bitlane::SessionOptions options = {.threads = absl::GetFlag(FLAGS_threads),
                                     .max_queue = absl::GetFlag(FLAGS_max_queue),
                                     .max_batch = absl::GetFlag(FLAGS_max_batch)};
  for (const std::string& size : absl::GetFlag(FLAGS_shape)) {
    if (!absl::SimpleAtoi(size, &options.shapes[absl::GetFlag(FLAGS_shape_of)].emplace_back())) {
      return absl::InvalidArgumentError("--shape has \"" + size + "\"; expected a size");
    }
  }
  const absl::StatusOr<bitlane::Session> session = bitlane::Session::Load(absl::GetFlag(FLAGS_model), options);
  if (!session.ok()) return session.status();

  Load load(*session);
  if (const double rate = absl::GetFlag(FLAGS_rate); rate > 0) {
    load.Arrive(rate);
  } else if (const int streams = absl::GetFlag(FLAGS_streams); streams > 0) {
    load.Circulate(streams);
  } else if (const std::string call = absl::GetFlag(FLAGS_lone);
             call == "run" || call == "future" || call == "callback") {
    load.OneAtATime(call);
  } else {
    return absl::InvalidArgumentError("expected --rate, --streams, or --lone with run, future or callback");
  }
  load.Report();
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status = Generate();
  if (!status.ok()) absl::FPrintF(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 2;
}
