#include "bitlane/debug.h"

#include <chrono>
#include <set>

#include "engine/api/access.h"
#include "engine/executor/plan_description.h"
#include "engine/executor/step_timer.h"
#include "engine/model/loaded_model.h"
#include "engine/model/staged_run.h"
#include "engine/model/tensor_info.h"
#include "engine/model/trace_graph.h"
#include "engine/support/without_exceptions.h"
#include "graph/ops/control.h"
#include "graph/ops/layout.h"
#include "graph/ops/lstm.h"
#include "graph/work.h"

namespace bitlane {

namespace debug {

using internal::Access;
using internal::LoadedModel;

namespace {

int64_t Nanoseconds(StepTimer::Clock::duration time) { return std::chrono::nanoseconds(time).count(); }

// `outer` is the step that runs the program, if any does. Returns the time of all that it lists.
int64_t ListTimedSteps(const Program& program, StepTimer& timer, const TimedStep* outer,
                       std::vector<TimedStep>& steps) {
  const std::span totals = timer.TotalsOf(program, program.steps().size());
  int64_t nanoseconds = 0;
  for (const auto& [position, sources] : ListSteps(program)) {
    const PlannedStep& planned = program.steps()[position];
    const auto [time, calls] = totals[position];
    if (outer != nullptr && calls == 0) continue;  // A view, or a branch that was not taken.
    TimedStep step = {
        {}, {}, std::string(planned.offer.inner.empty() ? planned.backend : "executor"), planned.offer.kernel};
    for (const Source& source : sources) {
      step.layers.push_back(source.index);
      step.ops.push_back(source.name);
    }
    if (outer != nullptr) {
      step.layers = outer->layers;
      step.depth = outer->depth + 1;
      if (step.ops.empty()) step.ops = outer->ops;  // An importer made the loop, as it does for an LSTM.
    }
    for (const auto& [backend, reason] : planned.declined) {
      if (step.backend == "reference" && calls > 0) step.declined.emplace(backend, reason);
    }
    step.calls = calls;
    step.macs = calls * planned.macs;
    step.nanoseconds = Nanoseconds(time);
    step.estimated_nanoseconds = static_cast<double>(calls) * planned.cost;
    for (const auto [task, times] : planned.offer.effort.counts())
      step.tasks.emplace(highway::NameOf(task), static_cast<double>(calls) * times);
    nanoseconds += step.nanoseconds;

    const size_t place = steps.size();
    steps.push_back(step);
    for (const Program* inner : planned.offer.inner) {
      const int64_t within = ListTimedSteps(*inner, timer, &step, steps);
      steps[place].nanoseconds -= within;
    }
  }
  return nanoseconds;
}

}  // namespace

absl::StatusOr<std::vector<Layer>> Layers(const Session& session) {
  const LoadedModel& loaded = Access::Model(session);
  const internal::Entry& entry = LoadedModel::EntryOf(loaded.opened());
  Staging guesses;
  BITLANE_ASSIGN_OR_RETURN(const Model model, loaded.Import(LoadedModel::KeyFor(entry), guesses));
  const Graph& graph = model.graph;
  const std::vector<ValueId> traced = TracedValues(graph);
  std::vector<TensorInfo> infos;
  for (const ValueId id : traced) infos.push_back(DescribeEntryTensor(graph.values[id], entry));
  std::vector<const TensorInfo*> info_of(graph.values.size());
  for (size_t i = 0; i < traced.size(); ++i) info_of[traced[i]] = &infos[i];

  // An importer may make several nodes of one operator, and they are neighbours.
  std::vector<Layer> layers;
  std::set<ValueId> listed;
  ValueId scanned = -1;
  for (const Node& node : graph.nodes) {
    if (node.sources.empty()) continue;
    if (layers.empty() || layers.back().index != node.sources[0].index) {
      layers.emplace_back().index = node.sources[0].index;
      layers.back().op = node.sources[0].name;
      listed.clear();
    }
    Layer& layer = layers.back();
    for (const ValueId id : node.inputs) {
      if (info_of[id] != nullptr && listed.insert(id).second) layer.reads.push_back(*info_of[id]);
    }
    for (const ValueId id : node.outputs) {
      if (info_of[id] != nullptr && listed.insert(id).second) layer.writes.push_back(*info_of[id]);
    }
    layer.macs += Macs(graph, node);
    if (const auto* lstm = node.op.As<ops::IntegerLstm>()) layer.time_axis = lstm->time_major ? 0 : 1;
    // A scan's result has time first, and is rearranged if the operator's has the batch first.
    const bool swaps = node.op.IsOneOf<ops::Transpose, ops::Reshape>();
    if (swaps && node.inputs[0] == scanned) layer.time_axis = 1;
    if (node.op.As<ops::Scan>()) {
      layer.time_axis = 0;
      scanned = node.outputs[0];
    }
  }
  return layers;
}

absl::StatusOr<std::vector<std::vector<int>>> StepLayers(const Session& session) {
  const LoadedModel& model = Access::Model(session);
  BITLANE_ASSIGN_OR_RETURN(const auto plan, model.PlanFor(LoadedModel::KeyFor(LoadedModel::EntryOf(model.opened()))));
  std::vector<std::vector<int>> steps;
  for (const ListedStep& step : ListSteps(plan->program)) {
    steps.emplace_back();
    for (const Source& source : step.sources) steps.back().push_back(source.index);
  }
  return steps;
}

absl::StatusOr<TimedRun> TimeSteps(const Session& session, absl::Span<const TensorView> inputs) {
  return WithoutExceptions([&]() -> absl::StatusOr<TimedRun> {
    const LoadedModel& model = Access::Model(session);
    const internal::Entry& entry = LoadedModel::EntryOf(model.opened());
    BITLANE_RETURN_IF_ERROR(model.CheckInputs(model.opened(), inputs));
    BITLANE_ASSIGN_OR_RETURN(const auto plan, model.PlanFor(entry, inputs));

    TimedRun timed;
    StepTimer timer;
    StepTimer::Clock::time_point start;
    internal::StagedRun run(model, LoadedModel::KeyFor(entry, inputs), inputs, {.timer = &timer},
                            [&](const internal::Plan& stage) {
                              timed.nanoseconds += Nanoseconds(StepTimer::Clock::now() - start);
                              ListTimedSteps(stage.program, timer, nullptr, timed.steps);
                              timer = {};  // The next stage's plan may get this one's address.
                              start = StepTimer::Clock::now();
                            });
    start = StepTimer::Clock::now();
    BITLANE_RETURN_IF_ERROR(run.Run(plan).status());
    return timed;
  });
}

absl::StatusOr<std::vector<TracedTensor>> Replay(Stream& stream, absl::Span<const TensorView> inputs,
                                                 absl::Span<const int> indices, absl::Span<const TensorView> values) {
  return Access::InTurn(stream, [&](StreamState& state) {
    const LoadedModel& model = Access::Model(stream);
    return model.Trace(model.opened(), inputs, &state, indices, values);
  });
}

}  // namespace debug
}  // namespace bitlane
