#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/budget.h"
#include "graph/tflite/schema_generated.h"
#include "graph/value.h"

namespace bitlane::tflite {

// The segments or the indices of a compressed axis, from the union that holds them.
std::vector<int64_t> SparseIndices(fb::IndexVector type, const void* table);

// Spreads the `stored` elements of a sparse tensor over zeros.
absl::StatusOr<SharedBytes> Densify(const fb::Sparsity& sparsity, const TensorType& type,
                                    std::span<const std::byte> stored, Budget& budget);

}  // namespace bitlane::tflite
