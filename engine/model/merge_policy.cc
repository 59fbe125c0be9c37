#include "engine/model/merge_policy.h"

#include <algorithm>

#include "graph/batching/batch.h"
#include "graph/ops/control.h"
#include "graph/ops/lstm.h"
#include "graph/work.h"
#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane::internal {
namespace {

// What a batch does only once: starting steps, and reading weights from beyond the L1 cache.
Effort FixedEffort(const Graph& graph) {
  // Weights that serve one row take about three times as long as their lines alone, since no product shares a load.
  constexpr double kLinesPerByte = 3.0 / kCacheLine, kCallsPerStep = 1.7;
  Effort effort;
  for (const Node& node : graph.nodes) {
    const auto input = [&](size_t i) -> const TensorType& { return graph.values[node.inputs[i]].type; };
    const auto read = [&](size_t i, int64_t times) {
      effort.Add(Task::kNearLine, kLinesPerByte, input(i).bytes(), times);
    };
    if (!node.op.is_view()) effort.Add(Task::kCall, kCallsPerStep);
    if (const auto* scan = node.op.As<ops::Scan>()) {
      effort.Add(FixedEffort(*scan->body), static_cast<double>(input(0).shape[0]));
    } else if (const auto* lstm = node.op.As<ops::IntegerLstm>()) {
      const int64_t steps = input(ops::IntegerLstm::kInput).shape[lstm->time_major ? 0 : 1];
      effort.Add(Task::kCall, kCallsPerStep, steps);
      read(ops::IntegerLstm::kInputWeights, 1);
      read(ops::IntegerLstm::kRecurrentWeights, steps);
    } else if (Macs(graph, node) > 0) {
      for (size_t i = 0; i < node.inputs.size(); ++i) read(i, graph.values[node.inputs[i]].constant ? 1 : 0);
    }
  }
  return effort;
}

// A plan for another batch size may choose other float kernels, whose last bits could change an integer output.
bool RoundsFloatsToIntegers(const Graph& graph) {
  const auto is_float = [&](ValueId id) { return graph.values[id].type.element == ElementType::kFloat32; };
  const auto computes_floats = [&](const Node& node) {
    return !node.op.is_view() && std::ranges::any_of(node.inputs, is_float) &&
           std::ranges::any_of(node.outputs, is_float);
  };
  return std::ranges::any_of(graph.nodes, computes_floats) && !std::ranges::all_of(graph.outputs, is_float);
}

}  // namespace

size_t LargestBatch(const Graph& graph, std::span<const Variable> variables, const Program& program,
                    const highway::CpuProfile& cpu, size_t max_batch, const BuildContext& context) {
  constexpr double kLeastSaving = 0.2;
  constexpr size_t kMostBytes = 4 << 20;  // Past this, what a batch computes no longer stays in the caches.

  double cost = 0;
  for (const PlannedStep& step : program.steps()) cost += step.cost;
  size_t bytes = 1;
  for (const Variable& variable : variables) bytes += variable.type.bytes();
  for (const Value& value : graph.values) bytes = std::max(bytes, value.constant ? 0 : 2 * value.type.bytes());
  const size_t largest = std::min(max_batch, kMostBytes / bytes);
  const bool pays = largest > 1 && cpu.Nanoseconds(FixedEffort(graph)) >= kLeastSaving * cost;
  return pays && !RoundsFloatsToIntegers(graph) && Batch(graph, variables, 2, context).ok() ? largest : 1;
}

}  // namespace bitlane::internal
