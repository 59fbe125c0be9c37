#include "engine/model/survey.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "engine/model/options.h"

namespace bitlane::internal {
namespace {

// What holds for all entries into one subgraph.
struct Findings {
  absl::Status status;
  bool needs_sizes = false;
  std::map<int32_t, Value> outputs;  // By tensor.
  std::vector<Variable> variables;
};

std::vector<Shape> ShapesOf(const Entry& entry) {
  std::vector<Shape> shapes;
  for (const Port& port : entry.inputs.ports) shapes.push_back(port.type.shape);
  return shapes;
}

// The inputs' shapes with `size` for those sizes that are still open. A batch stays as it is beside another open size,
// since many files leave it open and cannot bear another.
std::vector<Shape> TrialShapes(const Entry& entry, std::span<const size_t> fixed_ports, int64_t size) {
  std::vector<Shape> shapes = ShapesOf(entry);
  std::vector<bool> is_fixed(shapes.size());
  for (const size_t port : fixed_ports) is_fixed[port] = true;
  for (const Entry::Carried& carried : entry.inputs.carried) is_fixed[carried.port] = true;
  const auto open_from = [&](size_t first_axis) {
    for (size_t port = 0; port < shapes.size(); ++port) {
      const Shape& signature = entry.inputs.ports[port].shape_signature;
      for (size_t axis = first_axis; axis < signature.size() && !is_fixed[port]; ++axis) {
        if (signature[axis] == -1) shapes[port][axis] = size;
      }
    }
  };
  open_from(1);
  if (shapes == ShapesOf(entry)) open_from(0);
  return shapes;
}

class Surveyor {
 public:
  Surveyor(const Importer& importer, const ImportOptions& options)
      : importer_(importer),
        options_(options),
        further_(MakeBuildContext(options.building.budget->limits(), options.checked)) {}

  // The opened entry's import is the first part of its plan, and is on the load's budget. All further imports share
  // another, which bounds the time however many signatures there are.
  Findings Examine(const Entry& entry, bool is_opened, std::span<const size_t> fixed_ports, Survey& survey) {
    Findings findings;
    Staging guesses;
    absl::StatusOr<Model> model = Import(entry, ShapesOf(entry), is_opened ? options_.building : further_, guesses);
    if (model.ok()) {
      for (size_t i = 0; i < entry.outputs.ports.size(); ++i) {
        const Port& port = entry.outputs.ports[i];
        Value& output = findings.outputs[port.source_index] = model->graph.values[model->graph.outputs[i]];
        output.constant = nullptr;
        if (guesses.has_asked()) output.type.shape = port.type.shape;
      }
    } else if (IsPastLimit(model.status())) {
      if (is_opened) findings.status = model.status();  // Another entry is held to the limits when it is planned.
    } else {
      model = TryOtherSizes(entry, fixed_ports, model.status(), findings);
    }
    if (!model.ok()) {
      if (findings.needs_sizes) {
        survey.warnings.push_back(absl::StrCat("the model fits none of the sizes that were tried for its open axes, ",
                                               "and may fit none at all: ", model.status().message()));
      }
      return findings;
    }

    findings.variables = model->variables;
    Learn(model->variables);
    for (const std::string& warning : model->warnings) {
      const bool is_plain = is_opened || !entry.point->key;
      survey.warnings.push_back(is_plain ? warning
                                         : absl::StrCat("signature ", Quote(*entry.point->key), ": ", warning));
    }
    // Only a stage after the first can fail to be cut.
    if (is_opened && !findings.needs_sizes) survey.opened = *std::move(guesses).Finish(*std::move(model));
    return findings;
  }

 private:
  absl::StatusOr<Model> Import(const Entry& entry, const std::vector<Shape>& shapes, const BuildContext& context,
                               Staging& guesses) const {
    BITLANE_RETURN_IF_ERROR(context.budget->status());
    ImportOptions options = options_;
    options.variables = known_;
    options.building = context;
    options.staging = &guesses;
    return importer_.Import(*entry.point, shapes, options);
  }

  // A placeholder size of 1 is often too small for a window or a stride, and no rule gives a size that suits. But a
  // fault of the file gives the same error at any size, whereas an error about sizes quotes them. The trials are a
  // typical image's side, a number with many factors, and a second of audio.
  absl::StatusOr<Model> TryOtherSizes(const Entry& entry, std::span<const size_t> fixed_ports, absl::Status error,
                                      Findings& findings) const {
    bool is_same = true;
    for (const int64_t size : {256, 840, 16000}) {
      const std::vector<Shape> shapes = TrialShapes(entry, fixed_ports, size);
      if (shapes == ShapesOf(entry)) break;
      Staging guesses;
      absl::StatusOr<Model> model = Import(entry, shapes, further_, guesses);
      if (IsPastLimit(model.status())) break;
      findings.needs_sizes = model.ok();
      if (model.ok()) return model;
      is_same = std::exchange(error, model.status()) == model.status();
    }
    findings.needs_sizes = !is_same && !absl::IsUnimplemented(error);
    if (!findings.needs_sizes) findings.status = error;
    return error;
  }

  void Learn(const std::vector<Variable>& variables) {
    known_.insert(known_.end(), variables.begin(), variables.end());
    std::ranges::sort(known_, {}, &Variable::key);
    known_.erase(std::ranges::unique(known_, {}, &Variable::key).begin(), known_.end());
  }

  const Importer& importer_;
  const ImportOptions& options_;
  const BuildContext further_;
  std::vector<Variable> known_;  // In order of key.
};

}  // namespace

Survey SurveyEntries(const Importer& importer, const ImportOptions& options, size_t opened,
                     std::span<const size_t> fixed_ports, std::vector<Entry>& entries) {
  Survey survey;
  Surveyor surveyor(importer, options);
  // The opened entry comes first, so that the caller's shapes decide those of the variables.
  std::map<int32_t, Findings> by_subgraph;
  by_subgraph[entries[opened].point->subgraph] = surveyor.Examine(entries[opened], true, fixed_ports, survey);

  std::set<int32_t> listed;
  std::map<std::string, size_t> places;
  for (Entry& entry : entries) {
    if (entry.number != opened) entry.status.Update(entry.point->status);
    if (!entry.status.ok()) continue;
    const auto [found, is_new] = by_subgraph.try_emplace(entry.point->subgraph);
    if (is_new) found->second = surveyor.Examine(entry, false, {}, survey);
    const Findings& findings = found->second;
    entry.status = findings.status;
    entry.needs_sizes = findings.needs_sizes;
    for (Port& port : entry.outputs.ports) {
      if (const auto output = findings.outputs.find(port.source_index); output != findings.outputs.end()) {
        port.type = output->second.type;
        port.quantization = output->second.quantization;
      }
    }
    if (!entry.status.ok() || !listed.insert(entry.point->subgraph).second) continue;
    auto& lists = survey.variables_by_subgraph;
    const bool is_opened = entry.point->subgraph == entries[opened].point->subgraph;
    std::vector<size_t>& own = *lists.emplace(is_opened ? lists.begin() : lists.end());
    for (const Variable& variable : findings.variables) {
      const auto [place, is_first_use] = places.try_emplace(variable.key, survey.variables.size());
      if (is_first_use) survey.variables.push_back(variable);
      own.push_back(place->second);
    }
  }
  return survey;
}

}  // namespace bitlane::internal
