#pragma once

#include "graph/import.h"

namespace bitlane::tflite {

// Reads a TFLite model, binary or JSON.
absl::StatusOr<Model> Import(const ModelFile& file, const ImportOptions& options);

}  // namespace bitlane::tflite
