#include "graph/rewrites/optimize.h"

namespace bitlane {

absl::StatusOr<Graph> Optimize(const Graph& graph, const Evaluator& /*evaluate*/) { return graph; }

}  // namespace bitlane
