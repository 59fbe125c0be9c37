#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/effort.h"
#include "engine/dispatch/step.h"
#include "graph/budget.h"
#include "graph/graph.h"
#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane {

struct Backend;
class Program;
class WeightStore;

// What a plan is made for.
struct PlanOptions {
  std::vector<const Backend*> backends;  // The reference backend is among them.
  int64_t target = 0;                    // The best Highway target that may be used.
  bool isa_capped = false;               // Whether the CPU has a better one.
  int threads = 1;
  bool checked = false;
  std::vector<size_t> state_offsets = {};  // By variable of the graph: its place in a stream's state.
  WeightStore* weights = nullptr;
  std::shared_ptr<Budget> budget = std::make_shared<Budget>();
};

// The node that a backend is asked about.
struct Site {
  const Graph& graph;
  size_t index;
  const std::vector<int32_t>& last_reader;  // By value: a node's index; past the last node for a graph output; or -1.
  const PlanOptions& options;

  const Node& node() const { return graph.nodes[index]; }
  const Value& input(size_t i) const { return graph.values[node().inputs[i]]; }
  const Value& output(size_t i = 0) const { return graph.values[node().outputs[i]]; }

  Site At(size_t other) const { return {graph, other, last_reader, options}; }
  Site Next() const { return At(index + 1); }

  // Whether there is a next node, and it alone needs this one's first output.
  bool FeedsOnlyNext() const {
    return index + 1 < graph.nodes.size() && std::cmp_equal(last_reader[node().outputs[0]], index + 1);
  }

  const highway::CpuProfile& cpu() const { return highway::ProfileOf(options.target); }

  // Entering a step, and going once through the node's first input and its first output.
  Effort OnePass() const { return cpu().Traffic(input(0).type.bytes(), output().type.bytes()).Add(Task::kCall); }

  // What a step that would change its first input in place must add, if that is the caller's and so gets copied.
  Effort CopyOfCallersInput() const {
    return std::ranges::count(graph.inputs, node().inputs[0]) > 0 ? OnePass() : Effort();
  }
};

// A backend's way to run the nodes from a site onwards, with exactly the reference's integer results.
struct Offer {
  std::string kernel;
  Effort effort = {};  // With typical data. The CPU's profile turns it into a cost.

  // Does the costly part, such as packing weights. Only the winning offer's is called, while the site still exists.
  // It may still decline.
  std::function<absl::StatusOr<std::unique_ptr<Step>>()> prepare;

  int64_t work = 1;         // How many independent parts threads can share.
  int64_t least_share = 1;  // How many of them repay what each call does anew, such as transforming weights.
  size_t scratch_bytes = 0;
  size_t prepared_bytes = 0;         // About the most that `prepare` allocates, if that grows with the operands.
  bool reads_past_operands = false;  // If so, a cache line past each one but a constant is made readable.

  // An offer for several consecutive nodes lists the values that it exchanges with the rest of the graph. One for a
  // single node gets that node's own, unless it lists outputs.
  size_t node_count = 1;
  std::vector<ValueId> inputs = {};
  std::vector<ValueId> outputs = {};

  // Constants among the inputs that only `prepare` reads, such as weights that it packs. The plan lets go of them, and
  // the step must not use their pointers.
  std::vector<ValueId> packed = {};

  // The rest let data stay where it is. The memory plan grants each only where nothing else needs that memory.

  // An offer without `prepare` is a view: its output is its first input's bytes, from this offset on.
  size_t view_offset = 0;

  // By input, where its bytes go in the first output, in one run, as in a concatenation. An input may then be computed
  // in that place, and the step need not copy one that it finds there.
  std::vector<size_t> input_offsets = {};

  // The first output may be given the memory of this input, which has its size. The step sees that by the two pointers
  // being equal. It is given a stream's state only if it promises to call RunContext::WillOverwrite.
  std::optional<ValueId> in_place = {};
  bool saves_overwritten = false;

  std::vector<const Program*> inner = {};  // The subgraphs that the step runs, for profiles.
};

// The message of an error is the reason for declining.
using Offers = absl::StatusOr<std::vector<Offer>>;

// For an op that is none of one's business, which needs no reason.
inline Offers NoOffers() { return std::vector<Offer>(); }

template <typename... Pieces>
absl::Status Decline(const Pieces&... reason) {
  return UnsupportedError(reason...);
}

struct Backend {
  std::string_view name;
  Offers (*offer)(const Site& site);
};

}  // namespace bitlane
