// What a session must know of every signature before it plans any: the variables, since all signatures share one state,
// and the outputs' types. Finding out takes an import, which packs no weights.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/model/entry.h"
#include "graph/staging.h"

namespace bitlane::internal {

struct Survey {
  std::vector<Variable> variables;                         // In order of first use, entry by entry.
  std::vector<std::vector<size_t>> variables_by_subgraph;  // For each that an entry leads into: those that it uses.
  std::vector<std::string> warnings;
  std::optional<Stage> opened;  // The opened entry's first stage, unless that has a status or needs sizes.
};

// Sets each entry's `status`, `needs_sizes` and the types of its outputs. `fixed_ports` are the inputs of `opened`
// whose shapes the caller chose.
Survey SurveyEntries(const Importer& importer, const ImportOptions& options, size_t opened,
                     std::span<const size_t> fixed_ports, std::vector<Entry>& entries);

}  // namespace bitlane::internal
