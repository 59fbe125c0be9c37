#include "engine/loaded_model.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_join.h"
#include "engine/default_float_environment.h"
#include "engine/options.h"
#include "engine/tensor_info.h"
#include "graph/rewrites/optimize.h"

namespace bitlane::internal {
namespace {

std::string Describe(DataType type, absl::Span<const int64_t> shape) {
  return absl::StrCat(DataTypeName(type), "[", absl::StrJoin(shape, ", "), "]");
}

absl::Status CheckInput(const TensorView& given, const TensorInfo& expected, const TensorType& type) {
  if (given.type() != expected.type || given.shape() != expected.shape) {
    return InputError("got ", Describe(given.type(), given.shape()), "; expected ",
                      Describe(expected.type, expected.shape));
  }
  if (given.byte_size() != type.bytes() || (given.data() == nullptr && type.bytes() > 0)) {
    return InputError("got ", given.data() == nullptr ? 0 : given.byte_size(), " bytes; expected ", type.bytes(),
                      " for ", Describe(expected.type, expected.shape));
  }
  const ElementTraits& traits = Traits(type.element);
  if (reinterpret_cast<uintptr_t>(given.data()) % traits.bytes != 0) {
    return InputError("got misaligned data; expected an address that is a multiple of ", traits.bytes);
  }
  if (static_cast<size_t>(traits.bits) == 8 * traits.bytes) return absl::OkStatus();
  const ConstTensorRef elements = {type.element, type.shape, static_cast<const std::byte*>(given.data())};
  for (int64_t i = 0, count = type.count(); i < count; ++i) {
    if (Fits(elements.Integer(i), type.element)) continue;
    return InputError("element ", i, " is ", elements.Integer(i), "; expected ", traits.min, " to ", traits.max,
                      " for ", traits.name);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const LoadedModel>> LoadedModel::Load(const ModelFile& file,
                                                                     const SessionOptions& options) {
  const DefaultFloatEnvironment environment;
  const auto loaded = std::make_shared<LoadedModel>();
  BITLANE_ASSIGN_OR_RETURN(const ImportOptions import_options, MakeImportOptions(options));
  BITLANE_ASSIGN_OR_RETURN(loaded->model_, Import(file, import_options));
  const Model& model = loaded->model_;
  loaded->state_layout_ = StateLayout(model.variables);
  loaded->inputs_ = DescribeTensors(model.graph, model.graph.inputs);
  loaded->outputs_ = DescribeTensors(model.graph, model.graph.outputs);

  BITLANE_ASSIGN_OR_RETURN(loaded->plan_options_,
                           MakePlanOptions(options, model.checked, ThreadPool::Default().size()));
  loaded->plan_options_.state = &loaded->state_layout_;
  loaded->plan_options_.weights = &loaded->weights_;
  // Fusion would hide the values that a checked model must check.
  BITLANE_ASSIGN_OR_RETURN(const Graph fused,
                           model.checked ? model.graph : Optimize(model.graph, import_options.evaluate));
  BITLANE_ASSIGN_OR_RETURN(loaded->runner_, loaded->Compile(fused));
  return loaded;
}

absl::StatusOr<std::unique_ptr<Runner>> LoadedModel::Compile(const Graph& graph) const {
  const DefaultFloatEnvironment environment;
  const std::scoped_lock lock(compile_mutex_);
  BITLANE_ASSIGN_OR_RETURN(Program program, Program::Compile(graph, plan_options_));
  return std::make_unique<Runner>(std::move(program), plan_options_, ThreadPool::Default());
}

absl::Status LoadedModel::CheckInputs(std::span<const TensorView> inputs) const {
  if (inputs.size() != inputs_.size()) {
    const auto append = [](std::string* text, const TensorInfo& info) {
      absl::StrAppend(text, "\"", info.name, "\" ", Describe(info.type, info.shape));
    };
    return InputError("got ", inputs.size(), " inputs; expected ", inputs_.size(), ": ",
                      absl::StrJoin(inputs_, ", ", append));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const absl::Status status = CheckInput(inputs[i], inputs_[i], model_.graph.values[model_.graph.inputs[i]].type);
    if (!status.ok()) return At(absl::StrCat("input ", i, " \"", inputs_[i].name, "\""), status);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> LoadedModel::Run(std::span<const TensorView> inputs, std::span<std::byte> state,
                                                     std::span<int64_t> nanoseconds) const {
  BITLANE_RETURN_IF_ERROR(CheckInputs(inputs));
  absl::InlinedVector<const std::byte*, 8> input_data;
  for (const TensorView& input : inputs) input_data.push_back(static_cast<const std::byte*>(input.data()));

  std::vector<Tensor> outputs;
  outputs.reserve(outputs_.size());
  absl::InlinedVector<std::byte*, 8> output_data;
  for (const TensorInfo& info : outputs_) {
    output_data.push_back(static_cast<std::byte*>(outputs.emplace_back(info.type, info.shape).data()));
  }
  BITLANE_RETURN_IF_ERROR(runner_->Run({input_data, output_data, state, nullptr, nanoseconds}));
  return outputs;
}

}  // namespace bitlane::internal
