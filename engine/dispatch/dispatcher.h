#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/dispatch/backend.h"

namespace bitlane {

struct PlannedStep {
  std::unique_ptr<Step> step;  // Null for a view, which the memory plan realizes.
  std::string_view backend;
  Offer offer;      // The one taken, with its inputs and outputs filled in.
  double cost = 0;  // Estimated nanoseconds on one core.
  std::vector<Source> sources;
  int64_t macs = 0;  // The multiply-accumulates of one call, outside its subgraphs.
  std::vector<std::pair<std::string_view, std::string>> declined;  // Each other backend, and why it lost.
};

// Covers the graph's nodes with the offers of least total cost, and prepares them.
absl::StatusOr<std::vector<PlannedStep>> Dispatch(const Graph& graph, const PlanOptions& options);

}  // namespace bitlane
