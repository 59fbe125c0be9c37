#include <memory>
#include <utility>

#include "bitlane/bitlane.h"
#include "engine/api/access.h"
#include "engine/executor/plan_description.h"
#include "engine/model/loaded_model.h"
#include "engine/model/merger.h"
#include "engine/model/options.h"
#include "engine/scheduler/bulk.h"
#include "engine/support/default_float_environment.h"
#include "engine/support/without_exceptions.h"
#include "engine/threads/fork.h"
#include "engine/threads/pause.h"

namespace bitlane {
namespace {

absl::Status CheckServingOptions(const SessionOptions& options) {
  if (options.max_queue < 1) return InputError("max_queue is ", options.max_queue, "; expected at least 1");
  if (options.max_batch < 1 || std::cmp_greater(options.max_batch, internal::kLargestBatch)) {
    return InputError("max_batch is ", options.max_batch, "; expected 1 to ", internal::kLargestBatch);
  }
  if (options.max_delay < absl::ZeroDuration() || options.max_delay == absl::InfiniteDuration()) {
    return InputError("max_delay is ", absl::FormatDuration(options.max_delay), "; expected a finite time, 0 or more");
  }
  return absl::OkStatus();
}

}  // namespace

using internal::LoadedModel;

absl::StatusOr<Session> internal::Access::Open(FileImage image, const SessionOptions& options) {
  const DefaultFloatEnvironment environment;
  const LongWork loading(LongWork::kLoad);
  const PauseScope undisturbed;
  BITLANE_RETURN_IF_ERROR(CheckServingOptions(options));
  const std::shared_ptr<ThreadPool> pool = Pool(options.runtime);
  Session session;
  BITLANE_ASSIGN_OR_RETURN(session.model_, LoadedModel::Load(std::move(image), options, pool));
  session.scheduler_ = std::make_shared<Scheduler>(
      std::make_shared<Merger>(session.model_, options.max_batch), pool, Clock::Steady(),
      Scheduler::Limits{session.model_->threads(), options.max_queue, absl::ToInt64Nanoseconds(options.max_delay),
                        /*may_be_guest=*/options.custom_operators.empty()});
  return session;
}

absl::StatusOr<Session> Session::Load(const std::string& path, const SessionOptions& options) {
  absl::StatusOr<Session> session = WithoutExceptions([&]() -> absl::StatusOr<Session> {
    BITLANE_ASSIGN_OR_RETURN(const ModelLimits limits, MakeLimits(options.limits));
    BITLANE_ASSIGN_OR_RETURN(FileImage image, FileImage::Read(path, limits));
    return internal::Access::Open(std::move(image), options);
  });
  if (session.ok()) return session;
  Succeeds([&] { session = At(path, session.status()); });
  return session;
}

absl::StatusOr<Session> Session::LoadFromMemory(std::string_view contents, const SessionOptions& options) {
  return WithoutExceptions([&]() -> absl::StatusOr<Session> {
    BITLANE_ASSIGN_OR_RETURN(const ModelLimits limits, MakeLimits(options.limits));
    BITLANE_ASSIGN_OR_RETURN(FileImage image, FileImage::Copy(contents, limits));
    return internal::Access::Open(std::move(image), options);
  });
}

std::string_view Signature::key() const { return entry_->point->key ? *entry_->point->key : std::string_view(); }

const std::vector<TensorInfo>& Signature::inputs() const { return entry_->inputs.signature_infos; }

const std::vector<TensorInfo>& Signature::outputs() const { return entry_->outputs.signature_infos; }

const std::vector<TensorInfo>& Session::inputs() const { return LoadedModel::EntryOf(model_->opened()).inputs.infos; }

const std::vector<TensorInfo>& Session::outputs() const { return LoadedModel::EntryOf(model_->opened()).outputs.infos; }

const std::vector<Signature>& Session::signatures() const { return model_->signatures(); }

absl::StatusOr<Signature> Session::FindSignature(std::string_view key) const {
  return WithoutExceptions([&]() -> absl::StatusOr<Signature> {
    BITLANE_ASSIGN_OR_RETURN(const size_t number, FindEntry(model_->entries(), std::string(key)));
    return signatures()[number - 1];
  });
}

absl::StatusOr<std::vector<TensorInfo>> Session::OutputsFor(absl::Span<const std::vector<int64_t>> shapes,
                                                            std::optional<Signature> signature) const {
  return WithoutExceptions([&]() -> absl::StatusOr<std::vector<TensorInfo>> {
    BITLANE_ASSIGN_OR_RETURN(const internal::PlanKey key,
                             model_->CheckShapes(signature.value_or(model_->opened()), shapes));
    BITLANE_ASSIGN_OR_RETURN(const std::shared_ptr<const internal::Plan> plan, model_->PlanFor(key));
    const internal::Entry::Side& side = model_->entries()[key.entry].outputs;
    std::vector<TensorInfo> outputs = signature ? side.signature_infos : side.infos;
    for (size_t i = 0; i < outputs.size() && !plan->asks; ++i) outputs[i].shape = plan->outputs[i].shape;
    return outputs;
  });
}

const std::vector<std::string>& Session::warnings() const { return model_->warnings(); }

std::vector<PlanStep> Session::Plan() const {
  const auto plan = model_->PlanFor(LoadedModel::KeyFor(LoadedModel::EntryOf(model_->opened())));
  return plan.ok() ? DescribePlan((*plan)->program) : std::vector<PlanStep>();
}

absl::StatusOr<std::vector<Tensor>> Session::Run(const Signature& signature,
                                                 absl::Span<const TensorView> inputs) const {
  return scheduler_->Measure([&] { return model_->Run(signature, inputs, {}); });
}

absl::Status Session::Run(const Signature& signature, absl::Span<const TensorView> inputs,
                          absl::Span<const TensorBuffer> outputs) const {
  return scheduler_->Measure([&] { return model_->Run(signature, inputs, outputs, {}); });
}

absl::StatusOr<Future> Session::Submit(const Signature& signature, absl::Span<const TensorView> inputs,
                                       const RequestOptions& options) const {
  return internal::Access::Submit(*model_, *scheduler_, nullptr, signature, inputs, options, nullptr);
}

absl::StatusOr<Ticket> Session::Submit(const Signature& signature, absl::Span<const TensorView> inputs,
                                       const RequestOptions& options, Callback done) const {
  return internal::Access::Submit(*model_, *scheduler_, nullptr, signature, inputs, options, std::move(done));
}

absl::StatusOr<std::vector<Answer>> Session::RunBatch(const Signature& signature,
                                                      absl::Span<const std::vector<TensorView>> requests) const {
  return WithoutExceptions([&]() -> absl::StatusOr<std::vector<Answer>> {
    BITLANE_RETURN_IF_ERROR(model_->CheckSignature(signature));
    return internal::RunBatch(*scheduler_, signature, requests);
  });
}

absl::StatusOr<std::vector<std::vector<Answer>>> Session::RunSequences(
    const Signature& signature, absl::Span<const std::vector<std::vector<TensorView>>> sequences) const {
  return WithoutExceptions([&]() -> absl::StatusOr<std::vector<std::vector<Answer>>> {
    BITLANE_RETURN_IF_ERROR(model_->CheckSignature(signature));
    return internal::RunSequences(*scheduler_, signature, sequences, model_->state_layout().Fresh());
  });
}

absl::StatusOr<std::vector<TracedTensor>> Session::Trace(const Signature& signature,
                                                         absl::Span<const TensorView> inputs) const {
  return WithoutExceptions([&] { return model_->Trace(signature, inputs, nullptr); });
}

absl::StatusOr<std::vector<Tensor>> Session::Run(absl::Span<const TensorView> inputs) const {
  return Run(model_->opened(), inputs);
}

absl::Status Session::Run(absl::Span<const TensorView> inputs, absl::Span<const TensorBuffer> outputs) const {
  return Run(model_->opened(), inputs, outputs);
}

absl::StatusOr<Future> Session::Submit(absl::Span<const TensorView> inputs, const RequestOptions& options) const {
  return Submit(model_->opened(), inputs, options);
}

absl::StatusOr<Ticket> Session::Submit(absl::Span<const TensorView> inputs, const RequestOptions& options,
                                       Callback done) const {
  return Submit(model_->opened(), inputs, options, std::move(done));
}

absl::StatusOr<std::vector<Answer>> Session::RunBatch(absl::Span<const std::vector<TensorView>> requests) const {
  return RunBatch(model_->opened(), requests);
}

absl::StatusOr<std::vector<std::vector<Answer>>> Session::RunSequences(
    absl::Span<const std::vector<std::vector<TensorView>>> sequences) const {
  return RunSequences(model_->opened(), sequences);
}

absl::StatusOr<std::vector<TracedTensor>> Session::Trace(absl::Span<const TensorView> inputs) const {
  return Trace(model_->opened(), inputs);
}

Stream Session::NewStream() const {
  Stream stream(model_, scheduler_);
  Succeeds([&] { stream.strand_ = std::make_shared<internal::Strand>(model_->state_layout().Fresh()); });
  return stream;
}

absl::StatusOr<Stream> Session::ResumeStream(std::string_view saved) const {
  return WithoutExceptions([&]() -> absl::StatusOr<Stream> {
    BITLANE_ASSIGN_OR_RETURN(StreamState state, model_->state_format().Read(saved));
    Stream stream(model_, scheduler_);
    stream.strand_ = std::make_shared<internal::Strand>(std::move(state));
    return stream;
  });
}

SessionMetrics Session::Metrics() const { return scheduler_->Metrics(); }

void Session::Close(Pending pending) const {
  Succeeds([&] { scheduler_->Close(pending); });
}

}  // namespace bitlane
