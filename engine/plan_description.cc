#include "engine/plan_description.h"

#include <algorithm>
#include <set>

namespace bitlane {

std::vector<PlanStep> DescribePlan(const Program& program) {
  std::set<int32_t> listed;
  for (const PlannedStep& planned : program.steps()) {
    if (!planned.step) continue;
    for (const Source& source : planned.sources) listed.insert(source.index);
  }

  std::vector<PlanStep> plan;
  for (const PlannedStep& planned : program.steps()) {
    PlanStep step = {
        .ops = {}, .backend = std::string(planned.backend), .kernel = planned.offer.kernel, .declined = {}};
    for (const Source& source : planned.sources) {
      if (planned.step || listed.insert(source.index).second) step.ops.push_back(source.name);
    }
    if (!planned.step && step.ops.empty()) continue;
    for (const auto& [backend, reason] : planned.declined) step.declined.emplace(backend, reason);
    plan.push_back(std::move(step));
  }
  return plan;
}

}  // namespace bitlane
