#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <utility>

#include "bitlane/bitlane.h"
#include "engine/loaded_model.h"
#include "engine/plan_description.h"
#include "engine/without_exceptions.h"

namespace bitlane {
namespace {

absl::Status Unreadable(std::error_code error) {
  const bool missing = error == std::errc::no_such_file_or_directory;
  return {missing ? absl::StatusCode::kNotFound : absl::StatusCode::kPermissionDenied, error.message()};
}

absl::StatusOr<ModelFile> ReadFile(const std::string& path) {
  std::error_code error;
  const size_t size = std::filesystem::file_size(path, error);
  if (error) return Unreadable(error);
  const auto data = AllocateBytes(size + 1);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) return Unreadable({errno, std::generic_category()});
  if (std::fread(data.get(), 1, size, file.get()) != size) return Unreadable(std::make_error_code(std::errc::io_error));
  return ModelFile{data, size};
}

}  // namespace

Session::Session(std::shared_ptr<const internal::LoadedModel> model) : model_(std::move(model)) {}

absl::StatusOr<Session> Session::Load(const std::string& path, const SessionOptions& options) {
  auto model = WithoutExceptions([&]() -> absl::StatusOr<std::shared_ptr<const internal::LoadedModel>> {
    BITLANE_ASSIGN_OR_RETURN(const ModelFile file, ReadFile(path));
    return internal::LoadedModel::Load(file, options);
  });
  if (!model.ok()) return At(path, model.status());
  return Session(*std::move(model));
}

absl::StatusOr<Session> Session::LoadFromMemory(std::string_view contents, const SessionOptions& options) {
  BITLANE_ASSIGN_OR_RETURN(
      auto model, WithoutExceptions([&] { return internal::LoadedModel::Load(ModelFile::Copy(contents), options); }));
  return Session(std::move(model));
}

const std::vector<TensorInfo>& Session::inputs() const { return model_->inputs(); }

const std::vector<TensorInfo>& Session::outputs() const { return model_->outputs(); }

const std::vector<std::string>& Session::warnings() const { return model_->model().warnings; }

std::vector<PlanStep> Session::Plan() const { return DescribePlan(model_->runner().program()); }

absl::StatusOr<std::vector<Tensor>> Session::Run(absl::Span<const TensorView> inputs) const {
  return WithoutExceptions([&] { return model_->Run(inputs, {}); });
}

absl::StatusOr<std::vector<TracedTensor>> Session::Trace(absl::Span<const TensorView> inputs) const {
  return WithoutExceptions([&] { return model_->tracer().Trace(inputs, {}); });
}

Stream Session::NewStream() const { return Stream(model_); }

Stream::Stream(std::shared_ptr<const internal::LoadedModel> model) : model_(std::move(model)) { Reset(); }

absl::StatusOr<std::vector<Tensor>> Stream::Run(absl::Span<const TensorView> inputs) {
  return WithoutExceptions([&] { return model_->Run(inputs, state_); });
}

absl::StatusOr<std::vector<TracedTensor>> Stream::Trace(absl::Span<const TensorView> inputs) {
  return WithoutExceptions([&] { return model_->tracer().Trace(inputs, state_); });
}

void Stream::Reset() { state_ = model_->state_layout().fresh; }

}  // namespace bitlane
