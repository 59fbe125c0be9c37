#pragma once

#include "absl/status/statusor.h"
#include "graph/graph.h"
#include "graph/import.h"

namespace bitlane::tosa {

// Reads a TOSA file, binary or JSON, of release 0.50 to 1.1.
absl::StatusOr<Model> Import(const ModelFile& file, const ImportOptions& options);

}  // namespace bitlane::tosa
