#include "engine/model/carry.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "graph/ops/control.h"

namespace bitlane::internal {
namespace {

// Input names by output name.
using Pairs = std::map<std::string, std::string>;

absl::StatusOr<Pairs> PairsOfSameName(const std::vector<Entry>& entries) {
  Pairs pairs;
  for (const Entry& entry : entries) {
    std::set<std::string> inputs;
    for (const Port& port : entry.inputs.ports) inputs.insert(OwnName(entry, port));
    for (const Port& port : entry.outputs.ports) {
      if (const std::string name = OwnName(entry, port); inputs.contains(name)) pairs[name] = name;
    }
  }
  if (!pairs.empty()) return pairs;
  return InputError(
      "carry pairs outputs and inputs of the same name, but the model has none; expected the names of each pair");
}

// A caller may use any name of a port, but signatures share a pair by their own.
absl::StatusOr<std::string> FindOwnName(const std::vector<const Entry*>& entries, Entry::Side Entry::* side,
                                        const std::string& name) {
  for (const Entry* entry : entries) {
    const Entry::Side& own = entry->*side;
    if (const auto found = own.port_by_name.find(name); found != own.port_by_name.end()) {
      return OwnName(*entry, own.ports[found->second]);
    }
  }
  const Entry& first = *entries.front();
  const auto append = [&](std::string* text, const Port& port) { text->append(Quote(OwnName(first, port))); };
  return InputError("carry names ", Quote(name), "; expected one of the ",
                    side == &Entry::inputs ? "inputs " : "outputs ", absl::StrJoin((first.*side).ports, ", ", append));
}

// Real zeros.
absl::StatusOr<Variable> VariableFor(const std::string& name, const Port& input, Budget& budget) {
  Variable variable = {name, input.type, nullptr, "carried " + name};
  if (!input.quantization || input.quantization->zero_point == 0) return variable;
  BITLANE_RETURN_IF_ERROR(budget.Reserve(input.type.bytes()));
  const auto initial = AllocateBytes(input.type.bytes());
  const TensorRef elements = {input.type.element, input.type.shape, initial.get()};
  const int64_t zero =
      std::clamp(input.quantization->zero_point, Traits(elements.element).min, Traits(elements.element).max);
  for (int64_t i = 0, count = elements.count(); i < count; ++i) elements.SetInteger(i, zero);
  variable.initial = initial;
  return variable;
}

bool Takes(const Port& input, const TensorType& type) {
  const auto fits = [](int64_t declared, int64_t size) { return declared == -1 || declared == size; };
  return input.type == type ||
         (input.type.element == type.element && std::ranges::equal(input.shape_signature, type.shape, fits));
}

// Finds a variable in a model's list, and adds it if it is new.
class VariablePlaces {
 public:
  explicit VariablePlaces(std::vector<Variable>& variables) : variables_(variables) {
    for (const Variable& variable : variables) places_.emplace(variable.key, places_.size());
  }

  int32_t operator()(const Variable& variable) {
    const auto [found, is_new] = places_.try_emplace(variable.key, variables_.size());
    if (is_new) variables_.push_back(variable);
    return found->second;
  }

 private:
  std::vector<Variable>& variables_;
  std::map<std::string, int32_t> places_;
};

}  // namespace

absl::StatusOr<std::vector<Variable>> PairCarriedPorts(const Carry& carry, size_t opened, std::vector<Entry>& entries,
                                                       Budget& budget) {
  std::vector<const Entry*> opened_first = {&entries[opened]};
  for (const Entry& entry : entries) opened_first.push_back(&entry);

  Pairs pairs;
  if (carry.same_names) {
    BITLANE_ASSIGN_OR_RETURN(pairs, PairsOfSameName(entries));
  }
  for (const auto& [output, input] : carry.pairs) {
    BITLANE_ASSIGN_OR_RETURN(const std::string own_output, FindOwnName(opened_first, &Entry::outputs, output));
    BITLANE_ASSIGN_OR_RETURN(pairs[own_output], FindOwnName(opened_first, &Entry::inputs, input));
  }
  std::set<std::string> carried_inputs;
  for (const auto& [output, input] : pairs) carried_inputs.insert(input);

  std::map<std::string, Variable> by_name;
  std::map<std::string, DataType> types;  // As callers know them, since several have one element type in the graph.
  for (const Entry* entry : opened_first) {
    for (const Port& port : entry->inputs.ports) {
      const std::string name = OwnName(*entry, port);
      if (!carried_inputs.contains(name) || by_name.contains(name)) continue;
      BITLANE_ASSIGN_OR_RETURN(by_name[name], VariableFor(name, port, budget));
      types[name] = DataTypeOfPort(port);
    }
  }
  const auto check_encoding = [&](const Entry& entry, const Port& port, const Variable& variable) -> absl::Status {
    const DataType expected = types.at(variable.name);
    if (port.type.element != variable.type.element || DataTypeOfPort(port) == expected) return absl::OkStatus();
    return InputError("carry: ", Quote(OwnName(entry, port)), " is ", DataTypeName(DataTypeOfPort(port)), "; expected ",
                      DataTypeName(expected), ", as the input ", Quote(variable.name), " is");
  };
  for (Entry& entry : entries) {
    for (size_t i = 0; i < entry.inputs.ports.size(); ++i) {
      Port& port = entry.inputs.ports[i];
      const auto found = by_name.find(OwnName(entry, port));
      if (found == by_name.end()) continue;
      const Variable& variable = found->second;
      entry.inputs.carried.push_back({i, variable});
      entry.status.Update(check_encoding(entry, port, variable));
      if (Takes(port, variable.type)) {
        port.type = variable.type;
      } else {
        entry.status.Update(InputError("carry: the input ", Quote(variable.name), " is ", Describe(port.type),
                                       "; expected ", Describe(variable.type), ", as in another signature"));
      }
    }
    std::set<std::string> written;
    for (size_t i = 0; i < entry.outputs.ports.size(); ++i) {
      const auto pair = pairs.find(OwnName(entry, entry.outputs.ports[i]));
      if (pair == pairs.end()) continue;
      if (!written.insert(pair->second).second) {
        return InputError("carry feeds the input ", Quote(pair->second), " from several outputs; expected one");
      }
      entry.outputs.carried.push_back({i, by_name.at(pair->second)});
      entry.status.Update(check_encoding(entry, entry.outputs.ports[i], by_name.at(pair->second)));
    }
  }
  std::vector<Variable> variables;
  for (auto& [name, variable] : by_name) variables.push_back(std::move(variable));
  return variables;
}

std::vector<std::string> CarryWarnings(const std::vector<Entry>& entries) {
  std::map<std::string_view, Quantization> first_seen;
  std::map<std::string_view, std::string> warnings;
  for (const Entry& entry : entries) {
    for (const Entry::Side* side : {&entry.inputs, &entry.outputs}) {
      for (const auto& [port, variable] : side->carried) {
        const Quantization own = side->ports[port].quantization.value_or(Quantization());
        const Quantization& first = first_seen.try_emplace(variable.name, own).first->second;
        if (first.scale == own.scale && first.zero_point == own.zero_point) continue;
        warnings.try_emplace(
            variable.name, absl::StrCat("carry: the bytes of ", Quote(variable.name),
                                        " pass unchanged between a tensor with scale ", first.scale, " and zero point ",
                                        first.zero_point, " and one with ", own.scale, " and ", own.zero_point));
      }
    }
  }
  std::vector<std::string> texts;
  texts.reserve(warnings.size());
  for (auto& [name, text] : warnings) texts.push_back(std::move(text));
  return texts;
}

void ReadCarriedInputs(const Entry& entry, Model& model) {
  Graph& graph = model.graph;
  VariablePlaces place_of(model.variables);
  std::vector<Node> reads;
  for (const auto& [port, variable] : entry.inputs.carried) {
    const ops::ReadVariable read = {place_of(variable), variable.type};
    reads.push_back({read, {}, {std::exchange(graph.inputs[port], -1)}, {}});
  }
  graph.nodes.insert(graph.nodes.begin(), reads.begin(), reads.end());
  std::erase(graph.inputs, -1);
}

absl::Status WriteCarriedOutputs(const Entry& entry, Model& model) {
  Graph& graph = model.graph;
  VariablePlaces place_of(model.variables);
  for (const auto& [port, variable] : entry.outputs.carried) {
    const ValueId output = std::exchange(graph.outputs[port], -1);
    if (const TensorType& type = graph.values[output].type; type != variable.type) {
      return InputError("carry: the output ", Quote(OwnName(entry, entry.outputs.ports[port])), " is ", Describe(type),
                        "; expected ", Describe(variable.type), ", as the input ", Quote(variable.name), " is");
    }
    graph.nodes.push_back({ops::WriteVariable{place_of(variable), variable.type}, {output}, {}, {}});
  }
  std::erase(graph.outputs, -1);
  return absl::OkStatus();
}

}  // namespace bitlane::internal
