// Which operators and blocks need which: everything that follows from names alone.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/tosa/file.h"

namespace bitlane::tosa {

struct BlockDependencies {
  std::vector<const Operator*> order;      // The file's order, except that each producer comes before its readers.
  std::vector<std::string_view> captured;  // What it, or a block that it calls, reads from enclosing blocks. Sorted.
};

// By block. Those that the main block never reaches are left empty.
using Dependencies = std::vector<BlockDependencies>;

// Refuses cycles, tensors with two producers, and calls that would take the import past its budget.
absl::StatusOr<Dependencies> FindDependencies(const File& file, Budget& budget);

// The then and else blocks of a COND_IF, the condition and body of a WHILE_LOOP, and none for another operator.
absl::StatusOr<std::vector<size_t>> BlocksCalled(const File& file, const Operator& op);

// Such as "node 3 (ADD)", after the block's name unless that is the main one.
std::string Where(const File& file, const Block& block, const Operator& op);

}  // namespace bitlane::tosa
