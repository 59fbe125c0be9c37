// Takes a model through loading and running, and compares every way of running it with the unfused reference kernels.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "bitlane/bitlane.h"

namespace bitlane::fuzz {

struct Outcome {
  bool loaded = false;
  bool compared = false;  // Whether a run succeeded, and had to equal the reference.
  std::string integers;   // The results, if no float arithmetic leads to them.
};

// The options and the inputs follow from the file's bytes. An error is a fault of the library.
absl::StatusOr<Outcome> Exercise(std::string_view file);

// The same from saved state. A state that is accepted must also be saved as it was.
absl::StatusOr<Outcome> ExerciseState(const Session& session, std::string_view saved);

}  // namespace bitlane::fuzz
