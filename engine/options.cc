#include "engine/options.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "engine/backends/highway/backend.h"
#include "engine/backends/onednn/backend.h"
#include "engine/backends/reference/backend.h"
#include "engine/backends/xnnpack/backend.h"
#include "engine/isa.h"

namespace bitlane {
namespace {

absl::Status CheckChoice(std::string_view option, const std::string& value, const std::vector<std::string>& choices) {
  if (std::ranges::find(choices, value) != choices.end()) return absl::OkStatus();
  return InputError(option, " is \"", value, "\"; expected one of ", absl::StrJoin(choices, ", "));
}

}  // namespace

std::span<const Backend* const> AllBackends() {
  static constexpr const Backend* kAll[] = {
      &highway::kBackend,
      &onednn::kBackend,
#ifdef BITLANE_HAVE_XNNPACK
      &xnnpack::kBackend,
#endif
      &reference::kBackend,
  };
  return kAll;
}

std::vector<std::string> Isas() {
  std::vector<std::string> names;
  for (const Isa& isa : AvailableIsas()) names.emplace_back(isa.name);
  return names;
}

std::vector<std::string> Backends() {
  std::vector<std::string> names;
  for (const Backend* backend : AllBackends()) names.emplace_back(backend->name);
  return names;
}

absl::StatusOr<ImportOptions> MakeImportOptions(const SessionOptions& options) {
  BITLANE_RETURN_IF_ERROR(
      CheckChoice("arithmetic", options.arithmetic, {"tflite", "litert", "tflite-micro", "cmsis-nn"}));
  BITLANE_RETURN_IF_ERROR(CheckChoice("rounding", options.rounding, {"double", "single"}));
  return ImportOptions{
      .arithmetic = options.arithmetic,
      .single_rounding = options.rounding == "single",
      .strict = options.strict,
      .checked = options.checked,
      .signature = options.signature,
      .shapes = options.shapes,
      .evaluate = [checked = options.checked](const Graph& graph,
                                              const Node& node) { return reference::Evaluate(graph, node, checked); },
  };
}

absl::StatusOr<PlanOptions> MakePlanOptions(const SessionOptions& options, bool checked, int cpu_budget) {
  if (options.threads < 0) return InputError("threads is ", options.threads, "; expected a positive number");
  PlanOptions plan = {.backends = {},
                      .threads = options.threads == 0 ? cpu_budget : std::min(options.threads, cpu_budget),
                      .checked = checked};

  const std::string max_isa = options.max_isa.value_or(Isas().front());
  BITLANE_RETURN_IF_ERROR(CheckChoice("max_isa", max_isa, Isas()));
  plan.target = std::ranges::find(AvailableIsas(), max_isa, &Isa::name)->target;
  plan.isa_capped = max_isa != AvailableIsas().front().name;

  // A backend that this build lacks may be named, so that one program works with every build.
  const std::vector<std::string> allowed = options.backends.value_or(Backends());
  for (const std::string& name : allowed) {
    BITLANE_RETURN_IF_ERROR(CheckChoice("a backend", name, {"highway", "onednn", "xnnpack", "reference"}));
  }
  for (const Backend* backend : AllBackends()) {
    // Only the reference kernels check requirements.
    const bool wanted = !checked && std::ranges::find(allowed, backend->name) != allowed.end();
    if (wanted || backend == &reference::kBackend) plan.backends.push_back(backend);
  }
  return plan;
}

}  // namespace bitlane
