#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "graph/import.h"

namespace bitlane {

// Whether the file starts as JSON does and carries no binary format's identifier.
bool IsJson(const ModelFile& file);

// Turns flatc's JSON form of a model, strict or relaxed, into the binary form. Fields that `schema` lacks are skipped.
absl::StatusOr<ModelFile> ParseJsonModel(const ModelFile& json, std::string_view schema);

}  // namespace bitlane
