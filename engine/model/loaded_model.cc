#include "engine/model/loaded_model.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_join.h"
#include "engine/model/carry.h"
#include "engine/model/custom_operators.h"
#include "engine/model/options.h"
#include "engine/model/request_checks.h"
#include "engine/model/staged_run.h"
#include "engine/model/survey.h"
#include "engine/support/default_float_environment.h"
#include "engine/threads/fork.h"
#include "engine/threads/pause.h"

namespace bitlane::internal {
namespace {

template <typename Outputs>
absl::Status RunOn(const Runner& runner, const Plan& plan, std::span<const TensorView> inputs, Outputs& outputs,
                   Runner::Request request) {
  absl::InlinedVector<const std::byte*, 16> input_data;
  for (const TensorView& input : inputs) input_data.push_back(static_cast<const std::byte*>(input.data()));
  absl::InlinedVector<std::byte*, 16> output_data;
  for (auto& output : outputs) output_data.push_back(static_cast<std::byte*>(output.data()));
  request.inputs = input_data;
  request.outputs = output_data;
  return runner.Run(plan.program, request);
}

// The entry is valid at some sizes, so what goes wrong at others is the caller's fault.
absl::Status BlameSizes(const Entry& entry, const PlanKey& key, const absl::Status& status) {
  const bool is_about_model =
      absl::IsFailedPrecondition(status) || absl::IsUnimplemented(status) || absl::IsOutOfRange(status);
  const bool has_other_sizes = entry.needs_sizes || key.shapes != LoadedModel::KeyFor(entry).shapes;
  if (!entry.status.ok() || !is_about_model || !has_other_sizes || IsPastLimit(status)) return status;
  std::vector<std::string> inputs;
  for (size_t i = 0; i < key.shapes.size(); ++i) {
    inputs.push_back(
        absl::StrCat(Quote(entry.inputs.infos[i].name), " of shape [", absl::StrJoin(key.shapes[i], ", "), "]"));
  }
  return InputError("the model cannot take ", absl::StrJoin(inputs, " with "), ": ", status.message());
}

// Unless the caller asked for it by name, an entry that needs something unsupported does not block the others.
absl::Status CheckOpened(const std::vector<Entry>& entries, const Entry& opened, bool has_shapes) {
  const auto runs = [](const Entry& entry) { return entry.status.ok(); };
  if (!opened.point->key && absl::IsUnimplemented(opened.status) && std::ranges::any_of(entries, runs))
    return absl::OkStatus();
  absl::Status status = opened.status;
  if (has_shapes && absl::IsFailedPrecondition(status) && !IsPastLimit(status))
    status.SetPayload(kShapesPayload, absl::Cord());
  return status;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const LoadedModel>> LoadedModel::Load(FileImage image, const SessionOptions& options,
                                                                     std::shared_ptr<ThreadPool> pool) {
  const DefaultFloatEnvironment environment;
  auto loaded = std::make_shared<LoadedModel>();
  loaded->image_ = std::move(image);
  BITLANE_RETURN_IF_ERROR(loaded->Open(options, std::move(pool)));
  loaded->image_.ReleaseAll();
  return loaded;
}

absl::Status LoadedModel::Open(const SessionOptions& options, std::shared_ptr<ThreadPool> pool) {
  std::optional<ForkDelay> delay(std::in_place);  // Importers have statics.
  BITLANE_ASSIGN_OR_RETURN(ImportOptions import_options, MakeImportOptions(options));
  BITLANE_ASSIGN_OR_RETURN(user_operators_, MakeUserOperators(options.custom_operators));
  import_options.user_operators = user_operators_.get();
  Budget& budget = *import_options.building.budget;
  BITLANE_RETURN_IF_ERROR(budget.Reserve(image_.file().size));
  BITLANE_ASSIGN_OR_RETURN(importer_, Importer::Open(image_.file(), import_options));
  BITLANE_ASSIGN_OR_RETURN(entries_, MakeEntries(*importer_, budget));
  BITLANE_ASSIGN_OR_RETURN(const size_t opened, FindEntry(entries_, options.signature));
  BITLANE_ASSIGN_OR_RETURN(const std::vector<size_t> fixed_ports,
                           ApplyShapes(options.shapes, *importer_, opened, entries_));
  BITLANE_ASSIGN_OR_RETURN(const std::vector<Variable> carried,
                           PairCarriedPorts(options.carry, opened, entries_, budget));
  Survey survey = SurveyEntries(*importer_, import_options, opened, fixed_ports, entries_);
  delay.reset();

  BITLANE_RETURN_IF_ERROR(CheckOpened(entries_, entries_[opened], !options.shapes.empty()));
  BITLANE_RETURN_IF_ERROR(CollectWarnings(std::move(survey.warnings), options.strict));
  ListSignatures(opened);
  LayOutState(std::move(survey.variables), std::move(survey.variables_by_subgraph), carried);
  return StartPlanning(options, import_options, std::move(survey.opened), std::move(pool));
}

absl::Status LoadedModel::CollectWarnings(std::vector<std::string> of_imports, bool strict) {
  warnings_ = std::move(of_imports);
  for (std::string& warning : CarryWarnings(entries_)) {
    if (strict) return InputError(warning);
    warnings_.push_back(std::move(warning));
  }
  return absl::OkStatus();
}

void LoadedModel::ListSignatures(size_t opened) {
  for (Entry& entry : entries_) {
    DescribeSides(entry);
    if (entry.point->key) signatures_.push_back(Signature(&entry));
  }
  opened_ = Signature(&entries_[opened]);
}

void LoadedModel::LayOutState(std::vector<Variable> variables, std::vector<std::vector<size_t>> by_subgraph,
                              const std::vector<Variable>& carried) {
  // A saved state may hold one signature's variables alone, but not where the session carries pairs that it lacks.
  if (!carried.empty()) by_subgraph.clear();
  variables.insert(variables.end(), carried.begin(), carried.end());
  state_layout_ = StateLayout(std::move(variables));
  state_format_ = StateFormat(image_.file().size, image_.Checksum(), state_layout_, std::move(by_subgraph));
}

absl::Status LoadedModel::StartPlanning(const SessionOptions& options, const ImportOptions& import_options,
                                        std::optional<Stage> first_stage, std::shared_ptr<ThreadPool> pool) {
  BITLANE_ASSIGN_OR_RETURN(PlanOptions plan_options, MakePlanOptions(options, pool->size()));
  threads_ = plan_options.threads;
  runner_.emplace(state_layout_, threads_, std::move(pool));
  planner_.emplace(image_, *importer_, state_layout_,
                   Planner::Options{import_options, std::move(plan_options), static_cast<size_t>(options.max_batch)});
  Budget& budget = *import_options.building.budget;
  BITLANE_RETURN_IF_ERROR(budget.Reserve(planner_->fixed_bytes() - image_.file().size));
  if (first_stage) {
    const Entry& entry = EntryOf(opened_);
    BITLANE_ASSIGN_OR_RETURN(first_plan_,
                             planner_->Compile(entry, KeyFor(entry), *std::move(first_stage), import_options.building));
  }
  const size_t own_bytes = planner_->fixed_bytes() + (first_plan_ ? first_plan_->own_bytes : 0);
  plans_.emplace(PlanCache::Bounds{.memory_bytes = static_cast<size_t>(budget.limits().memory_bytes),
                                   .other_bytes = [this, own_bytes] { return own_bytes + planner_->shared_bytes(); },
                                   .other_run_bytes = first_plan_ ? first_plan_->run_bytes : 0,
                                   .on_shrink = [this] { runner_->Shrink(); }});
  return absl::OkStatus();
}

absl::Status LoadedModel::CheckSignature(const Signature& signature) const {
  if (std::less()(signature.entry_, entries_.data()) || std::greater()(signature.entry_, &entries_.back())) {
    return InputError("the signature is of another model; expected one of this session's");
  }
  return absl::OkStatus();
}

absl::Status LoadedModel::CheckInputs(const Signature& signature, std::span<const TensorView> inputs) const {
  BITLANE_RETURN_IF_ERROR(CheckSignature(signature));
  return internal::CheckInputs(*signature.entry_, signature.resizable_, inputs);
}

absl::StatusOr<PlanKey> LoadedModel::CheckShapes(const Signature& signature, std::span<const Shape> shapes) const {
  BITLANE_RETURN_IF_ERROR(CheckSignature(signature));
  BITLANE_RETURN_IF_ERROR(internal::CheckShapes(*signature.entry_, signature.resizable_, shapes));
  return PlanKey{signature.entry_->number, {shapes.begin(), shapes.end()}};
}

PlanKey LoadedModel::KeyFor(const Entry& entry, std::optional<std::span<const TensorView>> inputs) {
  PlanKey key = {.entry = entry.number};
  for (size_t i = 0; i < entry.inputs.infos.size(); ++i) {
    const absl::Span<const int64_t> shape = inputs ? (*inputs)[i].shape() : entry.inputs.infos[i].shape;
    key.shapes.emplace_back(shape.begin(), shape.end());
  }
  return key;
}

absl::StatusOr<Model> LoadedModel::Import(const PlanKey& key, Staging& guesses) const {
  const DefaultFloatEnvironment environment;
  const absl::Cleanup release = [&] { image_.ReleaseAll(); };
  absl::StatusOr<Model> model = planner_->Import(entries_[key.entry], key.shapes, planner_->NewContext(), guesses);
  if (!model.ok()) return BlameSizes(entries_[key.entry], key, model.status());
  if (guesses.has_asked()) return model;
  ReadCarriedInputs(entries_[key.entry], *model);
  BITLANE_RETURN_IF_ERROR(WriteCarriedOutputs(entries_[key.entry], *model));
  return model;
}

PlanCache::Result LoadedModel::PlanFor(const PlanKey& key) const {
  const Entry& entry = entries_[key.entry];
  if (first_plan_ && key == KeyFor(*opened_.entry_)) return first_plan_;
  return plans_->Get(key, [&]() -> PlanCache::Result {
    const DefaultFloatEnvironment environment;
    const absl::Cleanup release = [&] { image_.ReleaseAll(); };
    const BuildContext context = planner_->NewContext();
    Staging guesses;
    absl::StatusOr<Model> model = planner_->Import(entry, key.shapes, context, guesses);
    absl::StatusOr<Stage> stage = model.ok() ? std::move(guesses).Finish(*std::move(model)) : model.status();
    PlanCache::Result plan = stage.ok() ? planner_->Compile(entry, key, *std::move(stage), context) : stage.status();
    if (!plan.ok()) return BlameSizes(entry, key, plan.status());
    return plan;
  });
}

std::shared_ptr<const Plan> LoadedModel::FindPlan(const PlanKey& key) const {
  return plans_->Find([&](const PlanKey& other) { return other.answers == key.answers && other == key; });
}

PlanCache::Result LoadedModel::PlanStage(const PlanKey& key, Stage stage, bool keep) const {
  const auto compile = [&] {
    const absl::Cleanup release = [&] { image_.ReleaseAll(); };
    return planner_->Compile(entries_[key.entry], key, std::move(stage), planner_->NewContext());
  };
  if (keep) return plans_->Get(key, compile);
  const PauseScope undisturbed;
  const LongWork planning(LongWork::kPlan);
  return compile();
}

std::shared_ptr<const Plan> LoadedModel::FindPlan(const Entry& entry, std::span<const TensorView> inputs,
                                                  size_t batch) const {
  const auto shape_of = [](const TensorView& input) { return input.shape(); };
  if (first_plan_ && &entry == opened_.entry_ && batch == 1 &&
      std::ranges::equal(inputs, entry.inputs.infos, std::equal_to(), shape_of, &TensorInfo::shape)) {
    // The model outlives the request, so no count of owners has to pass from core to core.
    return {std::shared_ptr<const Plan>(), first_plan_.get()};
  }
  return plans_->Find([&](const PlanKey& key) {
    return key.entry == entry.number && key.batch == batch && !key.traced && key.answers.empty() &&
           std::ranges::equal(inputs, key.shapes, std::equal_to(), shape_of);
  });
}

PlanCache::Result LoadedModel::PlanFor(const Entry& entry, std::span<const TensorView> inputs, size_t batch) const {
  if (std::shared_ptr<const Plan> plan = FindPlan(entry, inputs, batch)) return plan;
  PlanKey key = KeyFor(entry, inputs);
  key.batch = batch;
  return PlanFor(key);
}

absl::StatusOr<std::vector<Tensor>> LoadedModel::Run(const Signature& signature, std::span<const TensorView> inputs,
                                                     const Runner::Request& request) const {
  BITLANE_RETURN_IF_ERROR(CheckInputs(signature, inputs));
  BITLANE_ASSIGN_OR_RETURN(const std::shared_ptr<const Plan> plan, PlanFor(*signature.entry_, inputs));
  if (plan->asks) return StagedRun(*this, KeyFor(*signature.entry_, inputs), inputs, request).Run(plan);
  std::vector<Tensor> outputs = AllocateOutputs(*plan);
  BITLANE_RETURN_IF_ERROR(RunOn(*runner_, *plan, inputs, outputs, request));
  return outputs;
}

absl::Status LoadedModel::Run(const Signature& signature, std::span<const TensorView> inputs,
                              std::span<const TensorBuffer> outputs, const Runner::Request& request) const {
  BITLANE_RETURN_IF_ERROR(CheckInputs(signature, inputs));
  BITLANE_ASSIGN_OR_RETURN(const std::shared_ptr<const Plan> plan, PlanFor(*signature.entry_, inputs));
  if (plan->asks) {
    StagedRun run(*this, KeyFor(*signature.entry_, inputs), inputs, request);
    BITLANE_ASSIGN_OR_RETURN(const std::shared_ptr<const Plan> last, run.RunUpToLast(plan));
    BITLANE_RETURN_IF_ERROR(CheckOutputs(*signature.entry_, last->outputs, inputs, outputs));
    BITLANE_ASSIGN_OR_RETURN(const std::vector<Tensor> results, run.Run(last));
    for (size_t i = 0; i < results.size(); ++i) {
      std::copy_n(static_cast<const std::byte*>(results[i].data()), results[i].byte_size(),
                  static_cast<std::byte*>(outputs[i].data()));
    }
    return absl::OkStatus();
  }
  BITLANE_RETURN_IF_ERROR(CheckOutputs(*signature.entry_, plan->outputs, inputs, outputs));
  return RunOn(*runner_, *plan, inputs, outputs, request);
}

absl::StatusOr<std::vector<TracedTensor>> LoadedModel::Trace(const Signature& signature,
                                                             std::span<const TensorView> inputs, StreamState* state,
                                                             std::span<const int> replaced,
                                                             std::span<const TensorView> given) const {
  BITLANE_RETURN_IF_ERROR(CheckInputs(signature, inputs));
  if (given.size() != replaced.size()) return InputError("got ", given.size(), " values; expected ", replaced.size());
  PlanKey key = KeyFor(*signature.entry_, inputs);
  key.traced = true;
  key.replaced.assign(replaced.begin(), replaced.end());
  BITLANE_ASSIGN_OR_RETURN(std::shared_ptr<const Plan> plan, PlanFor(key));
  if (plan->asks) {
    // A rehearsal on a copy of the state finds the sizes. With those, the whole model is one plan.
    StreamState copy = state != nullptr ? StreamState(*state) : state_layout_.Fresh();
    BITLANE_ASSIGN_OR_RETURN(plan, StagedRun(*this, key, inputs, {.state = &copy}).RunUpToLast(plan));
  }

  std::vector<TensorView> all_inputs(inputs.begin(), inputs.end());
  for (size_t i = 0; i < given.size(); ++i) {
    const TensorType& type = plan->inputs[all_inputs.size()];
    const bool is_bits = given[i].type() == DataType::kFloat64 || given[i].type() == DataType::kUint64;
    if ((is_bits ? DataType::kInt64 : given[i].type()) != ToDataType(type.element) ||
        given[i].byte_size() != type.bytes()) {
      return InputError("the value given for ", Quote(signature.entry_->names[replaced[i]]),
                        " does not have its type and size");
    }
    all_inputs.push_back(given[i]);
  }
  std::vector<Tensor> values = AllocateOutputs(*plan);
  BITLANE_RETURN_IF_ERROR(RunOn(*runner_, *plan, all_inputs, values, {.state = state}));
  std::vector<TracedTensor> trace;
  for (size_t i = 0; i < values.size(); ++i) trace.push_back({plan->traced[i], std::move(values[i])});
  return trace;
}

std::vector<Tensor> AllocateOutputs(const Plan& plan) {
  std::vector<Tensor> tensors;
  tensors.reserve(plan.outputs.size());
  for (size_t i = 0; i < plan.outputs.size(); ++i) tensors.emplace_back(plan.output_types[i], plan.outputs[i].shape);
  return tensors;
}

}  // namespace bitlane::internal
