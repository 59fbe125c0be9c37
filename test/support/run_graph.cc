#include "test/support/run_graph.h"

#include <algorithm>
#include <deque>
#include <memory>

#include "engine/backends/reference/backend.h"
#include "engine/dispatch/weight_store.h"
#include "engine/executor/program.h"
#include "engine/model/options.h"
#include "engine/threads/team.h"
#include "gtest/gtest.h"
#include "kernels/highway/simd/targets.h"
#include "test/support/guarded_buffer.h"
#include "test/support/setting.h"

namespace bitlane::test {
namespace {

// The reference backend, for what no other takes.
Offers LastResort(const Site& site) {
  BITLANE_ASSIGN_OR_RETURN(std::vector<Offer> offers, reference::kBackend.offer(site));
  for (Offer& offer : offers)
    offer.effort = Effort().Add(Task::kScalar, offer.prepare ? 1e12 : 0);  // A view is no step.
  return offers;
}

// A backend is a plain function, so Preferring finds its arguments here.
thread_local const Backend* preferred_backend = nullptr;
thread_local std::string_view preferred_kernel;

Offers Preferring(const Site& site) {
  BITLANE_ASSIGN_OR_RETURN(std::vector<Offer> offers, preferred_backend->offer(site));
  for (Offer& offer : offers) offer.effort.Add(Task::kScalar, offer.kernel.starts_with(preferred_kernel) ? 0 : 1e10);
  return offers;
}

}  // namespace

std::vector<Isa> TestedIsas() {
  if (Setting("BITLANE_TEST_AVX_VNNI", 0) != 0) return {{"avx-vnni", HWY_AVX2 | highway::kWithDotProducts}};
  std::vector<Isa> isas;
  for (const Isa& isa : AvailableIsas()) {
    isas.push_back(isa);
    if (isa.target == HWY_AVX3_DL) isas.push_back({"avx512-vnni without VBMI", HWY_AVX3 | highway::kWithDotProducts});
  }
  return isas;
}

bool HasBackend(std::string_view name) {
  if (name == "onednn" && AvailableIsas().front().name == "sse2") return false;
  return std::ranges::count(AllBackends(), name, &Backend::name) > 0;
}

GraphRun RunGraph(const Graph& graph, const std::vector<Bytes>& inputs, std::string_view backend, const Isa& isa,
                  int threads, std::string_view kernel) {
  static const auto pool = std::make_shared<internal::ThreadPool>(2);
  preferred_backend = *std::ranges::find(AllBackends(), backend, &Backend::name);
  preferred_kernel = kernel;
  const Backend preferring = {preferred_backend->name, Preferring}, last_resort = {"reference", LastResort};
  WeightStore weights;
  const PlanOptions options = {
      .backends = {&preferring, &last_resort}, .target = isa.target, .threads = threads, .weights = &weights};
  const Program program = Program::Compile(graph, options).value();

  std::deque<GuardedBuffer> input_buffers, output_buffers;
  std::vector<const std::byte*> input_data;
  for (const Bytes& input : inputs) {
    std::ranges::copy(input, input_buffers.emplace_back(input.size()).begin());
    input_data.push_back(input_buffers.back().begin());
  }
  std::vector<std::byte*> output_data;
  output_data.reserve(graph.outputs.size());
  for (const ValueId id : graph.outputs) {
    output_data.push_back(output_buffers.emplace_back(graph.values[id].type.bytes()).begin());
  }
  const GuardedBuffer memory(program.memory_bytes());
  const auto team = threads > 1 ? std::make_shared<Team>(pool, threads) : nullptr;
  EXPECT_EQ(program.Run(input_data, output_data, memory.begin(), {.team = team.get()}), absl::OkStatus());

  GraphRun run;
  for (const GuardedBuffer& output : output_buffers) run.outputs.emplace_back(output.begin(), output.end());
  for (const PlannedStep& step : program.steps()) {
    if (!step.step) continue;  // A view needs no kernel.
    run.backends.push_back(step.backend);
    run.kernels.push_back(step.offer.kernel);
  }
  return run;
}

}  // namespace bitlane::test
