#pragma once

#include <cstddef>
#include <span>

#include "absl/status/statusor.h"
#include "graph/budget.h"
#include "graph/tflite/schema_generated.h"
#include "graph/value.h"

namespace bitlane::tflite {

// Spreads the `stored` elements of a sparse tensor over zeros.
absl::StatusOr<SharedBytes> Densify(const fb::Sparsity& sparsity, const TensorType& type,
                                    std::span<const std::byte> stored, Budget& budget);

}  // namespace bitlane::tflite
