#include "engine/model/staged_run.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "engine/support/default_float_environment.h"
#include "engine/threads/fork.h"

namespace bitlane::internal {
namespace {

// A loop that asks in every turn has a plan for each. Keeping them all would push every other plan out of the cache,
// and in the end its own first ones, so this is half of what the cache holds.
constexpr size_t kMostKeptStages = 128;

// The model imported with other answers, so it is the data that it cannot take.
absl::Status BlameData(const absl::Status& status) {
  if (!absl::IsFailedPrecondition(status) || IsPastLimit(status)) return status;
  return UnpredictableError("with the sizes that the data gives, ", status.message());
}

}  // namespace

StagedRun::StagedRun(const LoadedModel& model, PlanKey key, std::span<const TensorView> inputs,
                     const Runner::Request& request, std::function<void(const Plan&)> after_stage)
    : model_(model), key_(std::move(key)), inputs_(inputs), request_(request), after_stage_(std::move(after_stage)) {
  request_.spent = &spent_;
}

absl::StatusOr<std::vector<Tensor>> StagedRun::Run(std::shared_ptr<const Plan> plan) {
  BITLANE_ASSIGN_OR_RETURN(plan, RunUpToLast(std::move(plan)));
  return RunStage(*plan);
}

PlanCache::Result StagedRun::RunUpToLast(std::shared_ptr<const Plan> plan) {
  if (plan->asks && request_.state == nullptr && !model_.state_layout().variables().empty()) {
    request_.state = &own_state_.emplace(model_.state_layout().Fresh());
  }
  while (plan->asks) {
    BITLANE_RETURN_IF_ERROR(Advance(*plan).status());
    plan = model_.FindPlan(key_);
    if (!plan) return ImportRest();
  }
  return plan;
}

PlanCache::Result StagedRun::ImportRest() {
  const DefaultFloatEnvironment environment;
  const auto plan_for = [&](Stage stage) {
    return model_.PlanStage(key_, std::move(stage), /*keep=*/stages_run_ < kMostKeptStages);
  };
  // A stage's error must reach the caller as it is, and not as the importer would take it.
  absl::Status failure;
  Staging staging(key_.answers, [&](Stage stage) -> absl::StatusOr<std::string_view> {
    const ForkPermit permit;
    const PlanCache::Result plan = plan_for(std::move(stage));
    absl::StatusOr<std::string_view> answer = plan.ok() ? Advance(**plan) : plan.status();
    failure.Update(answer.status());
    return failure.ok() ? answer : absl::CancelledError();
  });
  const Planner& planner = model_.planner();
  absl::StatusOr<Model> whole =
      planner.Import(model_.entries()[key_.entry], key_.shapes, planner.NewContext(), staging);
  BITLANE_RETURN_IF_ERROR(failure);
  BITLANE_RETURN_IF_ERROR(BlameData(whole.status()));
  if (key_.traced) {
    whole->graph.outputs.insert(whole->graph.outputs.end(), staging.folded().begin(), staging.folded().end());
    return plan_for({*std::move(whole)});
  }
  BITLANE_ASSIGN_OR_RETURN(Stage last, std::move(staging).Finish(*std::move(whole)));
  return plan_for(std::move(last));
}

absl::StatusOr<std::vector<Tensor>> StagedRun::RunStage(const Plan& plan) {
  // Plans from two imports agree, unless a user's operator has given other shapes the second time.
  const auto fits = [](const Tensor& held, const TensorType& type) { return held.byte_size() == type.bytes(); };
  if (!std::ranges::equal(held_, std::span(plan.inputs).subspan(inputs_.size()), fits)) {
    return absl::InternalError("the model has other sizes than it had for the same data before");
  }
  spent_.operations += plan.operations;
  if (const int64_t limit = model_.planner().limits().operations; spent_.operations > static_cast<double>(limit)) {
    return PastLimit("operations", limit, "a run takes ", spent_.operations, " operations");
  }

  std::vector<Tensor> outputs = AllocateOutputs(plan);
  absl::InlinedVector<const std::byte*, 16> input_data;
  for (const TensorView& input : inputs_) input_data.push_back(static_cast<const std::byte*>(input.data()));
  for (const Tensor& held : held_) input_data.push_back(static_cast<const std::byte*>(held.data()));
  absl::InlinedVector<std::byte*, 16> output_data;
  for (Tensor& output : outputs) output_data.push_back(static_cast<std::byte*>(output.data()));
  Runner::Request request = request_;
  request.inputs = input_data;
  request.outputs = output_data;
  BITLANE_RETURN_IF_ERROR(model_.runner().Run(plan.program, request));
  ++stages_run_;
  if (after_stage_) after_stage_(plan);
  return outputs;
}

absl::StatusOr<std::string_view> StagedRun::Advance(const Plan& plan) {
  BITLANE_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, RunStage(plan));
  std::vector<Tensor> held;
  for (const size_t i : plan.kept) held.push_back(std::move(held_[i]));
  for (Tensor& output : std::span(outputs).subspan(1)) held.push_back(std::move(output));
  held_ = std::move(held);
  const size_t start = key_.answers.size();
  key_.answers.append(static_cast<const char*>(outputs[0].data()), outputs[0].byte_size());
  return std::string_view(key_.answers).substr(start);
}

}  // namespace bitlane::internal
