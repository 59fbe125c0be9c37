#pragma once

#include <cstddef>
#include <span>

#include "engine/executor/program.h"
#include "graph/builder.h"

namespace bitlane::internal {

// How many requests of a fused graph are worth running as one batch, up to `max_batch`. It is 1 where a batch would
// save little, could change an integer, or cannot be made. `program` runs one request.
size_t LargestBatch(const Graph& graph, std::span<const Variable> variables, const Program& program,
                    const highway::CpuProfile& cpu, size_t max_batch, const BuildContext& context);

}  // namespace bitlane::internal
