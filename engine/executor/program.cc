#include "engine/executor/program.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/aligned_buffer.h"
#include "engine/executor/memory_plan.h"
#include "engine/executor/step_timer.h"
#include "engine/support/without_exceptions.h"
#include "engine/threads/pause.h"
#include "engine/threads/right_of_way.h"
#include "engine/threads/team.h"

namespace bitlane {
namespace {

// Handing a part to another core costs about a microsecond, and several more in cache misses. On a Zen 3, steps of
// 5 to 12 us got slower when they were halved.
constexpr double kLeastPartCost = 3000;

// A pause costs some tens of nanoseconds where it does nothing, so this keeps it below a thousandth of the time.
constexpr double kCostBetweenPauses = 100'000;

// A long step runs in slices of about kSliceCost for each thread, so that a cancellation or a short request need not
// wait for all of it. Each slice reads the step's weights again, which takes a batch of LSTMs half as long again if it
// is cut into single sequences. So a slice has fewer than kLeastSliceUnits only to stay below kLongestSliceCost. The
// count is bounded to keep plans small.
constexpr double kSliceCost = 3e6, kLongestSliceCost = 1e8, kMostSlices = 1024;
constexpr int64_t kLeastSliceUnits = 16;

constexpr size_t kArenaBase = 1, kStateBase = 2, kFirstInputBase = 3;

// The fewest units of work that are worth handing to another thread.
int64_t Grain(const PlannedStep& step) {
  return 1 + static_cast<int64_t>(kLeastPartCost * static_cast<double>(step.offer.work) / (step.cost + 1));
}

bool IsShared(const PlannedStep& step) { return step.offer.work >= 2 * Grain(step); }

// Each slice leaves every thread several units, so that all end at about the same time.
int64_t SliceCount(const PlannedStep& step, int threads) {
  const auto count = [&](double cost, int64_t least_units) {
    const auto wanted = static_cast<int64_t>(std::min(step.cost / (cost * threads), kMostSlices));
    return std::min(wanted, step.offer.work / (least_units * threads));
  };
  return std::max({int64_t{1}, count(kSliceCost, kLeastSliceUnits), count(kLongestSliceCost, threads == 1 ? 1 : 4)});
}

absl::Status RunShared(const PlannedStep& planned, const Call& whole, int threads, size_t scratch_stride) {
  const RunContext alone = {.state = whole.context.state, .cancelled = whole.context.cancelled};
  std::mutex mutex;
  absl::Status failure;
  const int64_t count = whole.end - whole.begin, least_share = std::min(planned.offer.least_share, count / threads);
  whole.context.team->Share(count, std::max(Grain(planned), least_share), [&](int64_t begin, int64_t end, int member) {
    std::byte* scratch = whole.scratch + member * scratch_stride;
    const Call call = {whole.inputs, whole.outputs, scratch, whole.begin + begin, whole.begin + end, alone};
    if (absl::Status status = WithoutExceptions([&] { return planned.step->Run(call); }); !status.ok()) {
      const std::scoped_lock lock(mutex);
      failure.Update(std::move(status));
    }
  });
  return failure;
}

}  // namespace

absl::StatusOr<Program> Program::Compile(const Graph& graph, const PlanOptions& options) {
  BITLANE_ASSIGN_OR_RETURN(std::vector<PlannedStep> steps, Dispatch(graph, options));
  return Link(graph, std::move(steps), options);
}

absl::StatusOr<Program> Program::Link(const Graph& graph, std::vector<PlannedStep> steps, const PlanOptions& options) {
  Program program;
  program.steps_ = std::move(steps);
  MemoryPlan plan = PlanMemory(graph, program.steps_, options.state_offsets);
  const auto operand_at = [&](Place place) -> Operand {
    switch (place.kind) {
      case Place::kConstant:
        return {0, reinterpret_cast<uintptr_t>(plan.constants[place.index].get()) + place.offset};
      case Place::kArena:
        return {kArenaBase, place.offset};
      case Place::kState:
        return {kStateBase, place.offset};
      case Place::kInput:
        return {kFirstInputBase + place.index, place.offset};
      case Place::kOutput:
        return {kFirstInputBase + graph.inputs.size() + place.index, place.offset};
      case Place::kNowhere:
        break;
    }
    return {0, 0};
  };
  for (const auto& [from, to, bytes] : plan.before)
    program.before_.push_back({operand_at(from), operand_at(to), bytes});
  for (const auto& [from, to, bytes] : plan.after) program.after_.push_back({operand_at(from), operand_at(to), bytes});

  size_t unshared_scratch = 0, most_operands = 0;
  double since_pause = kCostBetweenPauses;  // The first step pauses, so that a loop of small steps does too.
  double total_cost = 0;
  for (uint32_t index = 0; index < program.steps_.size(); ++index) {
    const PlannedStep& planned = program.steps_[index];
    const Offer& offer = planned.offer;
    if (!planned.step) continue;
    total_cost += planned.cost;
    const int64_t slices = SliceCount(planned, options.threads);
    for (int64_t slice = 0; slice < slices; ++slice) {
      const bool pauses = since_pause >= kCostBetweenPauses;
      since_pause = (pauses ? 0 : since_pause) + planned.cost / static_cast<double>(slices);
      program.launches_.push_back({.step = planned.step.get(),
                                   .first_operand = program.operands_.size(),
                                   .begin = offer.work * slice / slices,
                                   .end = offer.work * (slice + 1) / slices,
                                   .index = index,
                                   .input_count = static_cast<uint32_t>(offer.inputs.size()),
                                   .output_count = static_cast<uint32_t>(offer.outputs.size()),
                                   .is_shared = IsShared(planned),
                                   .pauses = pauses});
    }
    for (const auto* ids : {&offer.inputs, &offer.outputs}) {
      for (const ValueId id : *ids) program.operands_.push_back(operand_at(plan.places[id]));
    }
    size_t& most = IsShared(planned) ? program.scratch_stride_ : unshared_scratch;
    most = std::max(most, RoundUp(offer.scratch_bytes, kCacheLine));
    most_operands = std::max(most_operands, offer.inputs.size() + offer.outputs.size());
  }
  program.threads_ = options.threads;
  program.is_long_ = total_cost >= kLongWork;
  program.constants_ = std::move(plan.constants);
  program.scratch_offset_ = plan.arena_bytes;
  program.bases_offset_ =
      program.scratch_offset_ + std::max(unshared_scratch, program.scratch_stride_ * options.threads);
  const size_t pointers = kFirstInputBase + graph.inputs.size() + graph.outputs.size() + most_operands;
  program.memory_bytes_ = program.bases_offset_ + RoundUp(pointers * sizeof(std::byte*), kCacheLine);
  return program;
}

absl::Status Program::Run(std::span<const std::byte* const> inputs, std::span<std::byte* const> outputs,
                          std::byte* memory, const RunContext& context) const {
  auto* const bases = reinterpret_cast<uintptr_t*>(memory + bases_offset_);
  uintptr_t* next_base = bases;
  const auto add_base = [&](const std::byte* base) { *next_base++ = reinterpret_cast<uintptr_t>(base); };
  add_base(nullptr);
  add_base(memory);
  add_base(context.state);
  std::ranges::for_each(inputs, add_base);
  std::ranges::for_each(outputs, add_base);
  auto** const pointers = reinterpret_cast<std::byte**>(next_base);
  const auto address = [bases](Operand operand) {
    return reinterpret_cast<std::byte*>(bases[operand.base] + operand.offset);  // NOLINT(performance-no-int-to-ptr)
  };

  for (const auto& [from, to, bytes] : before_) std::copy_n(address(from), bytes, address(to));
  // One step's end is the next one's start, which halves the clock's share in the time of small steps.
  std::span<StepTimer::Total> totals;
  StepTimer::Clock::time_point start;
  if (context.timer != nullptr) {
    totals = context.timer->TotalsOf(*this, steps_.size());
    start = StepTimer::Clock::now();
  }
  for (const Launch& launch : launches_) {
    if (launch.pauses) {
      BITLANE_RETURN_IF_ERROR(PauseScope::Pause());
      if (is_long_) GiveWay();
    }
    if (context.is_cancelled()) return absl::CancelledError("the request was cancelled");
    for (uint32_t i = 0; i < launch.input_count + launch.output_count; ++i)
      pointers[i] = address(operands_[launch.first_operand + i]);

    const Call call = {{pointers, launch.input_count},
                       {pointers + launch.input_count, launch.output_count},
                       memory + scratch_offset_,
                       launch.begin,
                       launch.end,
                       context};
    absl::Status status = context.team != nullptr && launch.is_shared
                              ? RunShared(steps_[launch.index], call, threads_, scratch_stride_)
                              : launch.step->Run(call);
    if (!status.ok()) {
      const std::vector<Source>& sources = steps_[launch.index].sources;
      return sources.empty() ? status : At(Describe(sources.front()), status);
    }
    if (totals.empty()) continue;
    const StepTimer::Clock::time_point end = StepTimer::Clock::now();
    totals[launch.index].time += end - std::exchange(start, end);
    totals[launch.index].calls += launch.begin == 0 ? 1 : 0;
  }
  for (const auto& [from, to, bytes] : after_) std::copy_n(address(from), bytes, address(to));
  return absl::OkStatus();
}

}  // namespace bitlane
