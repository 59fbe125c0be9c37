// Whole models, named on the command line after Google Benchmark's own flags, on every instruction set.
#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "bitlane/bitlane.h"

namespace bitlane {
namespace {

// Seeded noise: all bit patterns for integers, and [-1, 1] for floats.
Tensor Noise(const TensorInfo& info) {
  std::minstd_rand random(1);
  Tensor tensor(info.type, info.shape);
  if (info.type == DataType::kFloat32) {
    std::generate_n(static_cast<float*>(tensor.data()), tensor.byte_size() / sizeof(float),
                    [&] { return std::uniform_real_distribution(-1.0F, 1.0F)(random); });
  } else {
    std::generate_n(static_cast<uint8_t*>(tensor.data()), tensor.byte_size(),
                    [&] { return static_cast<uint8_t>(random() >> 8); });
  }
  return tensor;
}

void RunModel(benchmark::State& state, const std::string& path, const SessionOptions& options) {
  const absl::StatusOr<Session> session = Session::Load(path, options);
  if (!session.ok()) return state.SkipWithError(session.status().ToString());
  std::vector<Tensor> inputs;
  for (const TensorInfo& info : session->inputs()) inputs.push_back(Noise(info));
  const std::vector<TensorView> views(inputs.begin(), inputs.end());
  while (state.KeepRunning()) {
    if (const auto outputs = session->Run(views); !outputs.ok()) state.SkipWithError(outputs.status().ToString());
  }
}

}  // namespace
}  // namespace bitlane

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  for (const std::string& path : std::vector<std::string>(argv + 1, argv + argc)) {
    for (const std::string& isa : bitlane::Isas()) {
      benchmark::RegisterBenchmark(absl::StrCat("model/", path, "/", isa), bitlane::RunModel, path,
                                   bitlane::SessionOptions{.threads = 1, .max_isa = isa})
          ->Unit(benchmark::kMicrosecond);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
}
