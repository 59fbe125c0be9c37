#include "bitlane/interpreter_support.h"

#include <algorithm>

#include "engine/api/access.h"
#include "engine/model/request_checks.h"

namespace bitlane::support {
namespace {

using internal::Access;
using internal::LoadedModel;

// Calls `visit` on each value that stands for a tensor of the file, when the inputs have these shapes.
absl::Status ForEachTensor(const Session& session, const Signature& signature, absl::Span<const Shape> shapes,
                           absl::FunctionRef<void(const Value&, TensorInfo)> visit) {
  return WithoutExceptions([&]() -> absl::Status {
    BITLANE_ASSIGN_OR_RETURN(const internal::PlanKey key, Access::Model(session).CheckShapes(signature, shapes));
    Staging guesses;
    BITLANE_ASSIGN_OR_RETURN(Model model, Access::Model(session).Import(key, guesses));
    for (const ValueId id : guesses.folded()) model.graph.values[id].constant = nullptr;
    for (const Value& value : model.graph.values) {
      if (value.source_index >= 0) visit(value, DescribeEntryTensor(value, LoadedModel::EntryOf(signature)));
    }
    return absl::OkStatus();
  });
}

bool IsStateTensorOf(const Variable& variable, int subgraph) { return subgraph >= 0 && variable.subgraph == subgraph; }

}  // namespace

Signature Opened(const Session& session) { return Access::Model(session).opened(); }

Signature Resizable(const Signature& signature) {
  return LoadedModel::SignatureOf(LoadedModel::EntryOf(signature), true);
}

std::map<std::string, size_t> InputNames(const Signature& signature) {
  const internal::Entry::Side& inputs = LoadedModel::EntryOf(signature).inputs;
  std::map<std::string, size_t> names;
  for (const auto& [name, port] : inputs.port_by_name) {
    const auto found = std::ranges::lower_bound(inputs.visible, port);
    if (found != inputs.visible.end() && *found == port) names[name] = found - inputs.visible.begin();
  }
  return names;
}

bool IsAboutShapes(const absl::Status& status) { return status.GetPayload(internal::kShapesPayload).has_value(); }

absl::StatusOr<std::string> DescribeFile(const Session& session) {
  return WithoutExceptions([&] {
    const LoadedModel& model = Access::Model(session);
    return model.importer().DescribeFile(*model.planner().NewContext().budget);
  });
}

std::string_view FileContents(const Session& session) { return Access::Model(session).importer().binary(); }

absl::StatusOr<std::vector<TracedTensor>> Constants(const Session& session, const Signature& signature,
                                                    absl::Span<const std::vector<int64_t>> shapes) {
  std::vector<TracedTensor> constants;
  BITLANE_RETURN_IF_ERROR(ForEachTensor(session, signature, shapes, [&](const Value& value, TensorInfo info) {
    if (!value.constant) return;
    Tensor copy(info.type, info.shape);
    std::copy_n(value.constant.get(), copy.byte_size(), static_cast<std::byte*>(copy.data()));
    constants.push_back({std::move(info), std::move(copy)});
  }));
  return constants;
}

absl::StatusOr<std::vector<TensorInfo>> Tensors(const Session& session, const Signature& signature,
                                                absl::Span<const std::vector<int64_t>> shapes) {
  std::vector<TensorInfo> infos;
  BITLANE_RETURN_IF_ERROR(ForEachTensor(session, signature, shapes,
                                        [&](const Value&, TensorInfo info) { infos.push_back(std::move(info)); }));
  return infos;
}

std::optional<size_t> FindStateTensor(const Session& session, int subgraph, int tensor) {
  const std::vector<Variable>& variables = Access::Model(session).state_layout().variables();
  const auto found = std::ranges::find_if(variables, [&](const Variable& variable) {
    return IsStateTensorOf(variable, subgraph) && variable.tensor == tensor;
  });
  return found == variables.end() ? std::nullopt : std::optional<size_t>(found - variables.begin());
}

absl::Status SetState(Stream& stream, size_t place, const TensorView& value) {
  return Access::InTurn(stream, [&](StreamState& state) -> absl::Status {
    const StateLayout& layout = Access::Model(stream).state_layout();
    const TensorType& type = layout.variables().at(place).type;
    if (value.type() != ToDataType(type.element) || value.shape() != type.shape) {
      return InputError("got ", DataTypeName(value.type()), "[", absl::StrJoin(value.shape(), ", "), "]; expected ",
                        Describe(type));
    }
    BITLANE_RETURN_IF_ERROR(internal::CheckBytes(value, type.element));
    std::copy_n(static_cast<const std::byte*>(value.data()), type.bytes(),
                state.bytes().data() + layout.offsets()[place]);
    return absl::OkStatus();
  });
}

absl::Status ResetStateTensors(Stream& stream, int subgraph) {
  return Access::InTurn(stream, [&](StreamState& state) {
    const StateLayout& layout = Access::Model(stream).state_layout();
    for (size_t i = 0; i < layout.variables().size(); ++i) {
      const Variable& variable = layout.variables()[i];
      if (IsStateTensorOf(variable, subgraph)) WriteInitial(variable, state.bytes().data() + layout.offsets()[i]);
    }
    return absl::OkStatus();
  });
}

}  // namespace bitlane::support
