#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/dispatch/backend.h"
#include "engine/dispatch/dispatcher.h"

namespace bitlane {

// A graph that is ready to run: its steps, and where each value lives. Immutable, and independent of the graph.
class Program {
 public:
  static absl::StatusOr<Program> Compile(const Graph& graph, const PlanOptions& options);

  // How much memory a run needs, a whole number of cache lines.
  size_t memory_bytes() const { return memory_bytes_; }
  const std::vector<PlannedStep>& steps() const { return steps_; }

  // `memory` starts on a cache line. Buffers are aligned for their elements, and no output overlaps another buffer.
  // Allocates nothing unless it fails or is timed.
  absl::Status Run(std::span<const std::byte* const> inputs, std::span<std::byte* const> outputs, std::byte* memory,
                   const RunContext& context) const;

 private:
  // An operand's address is that of a base, plus an offset. A run lists the bases: null for constants, whose offset is
  // their address, then the arena, the state, each input and each output.
  struct Operand {
    size_t base;
    uintptr_t offset;
  };

  // What a run needs to know of a step that is no view, close together since a small step takes less time than a cache
  // miss.
  struct Launch {
    const Step* step;
    size_t first_operand;  // In `operands_`.
    int64_t begin, end;    // Its part of the step's work, which is all of it unless the step is long.
    uint32_t index;        // In `steps_`.
    uint32_t input_count, output_count;
    bool is_shared;  // Whether it is worth sharing among threads.
    bool pauses;     // Whether enough work comes before it for a PauseScope to be called.
  };

  struct Copy {
    Operand from, to;
    size_t bytes;
  };

  Program() = default;

  // Places the steps' operands. It is not inlined, since Compile is on the stack once for each level of subgraphs.
  [[gnu::noinline]] static absl::StatusOr<Program> Link(const Graph& graph, std::vector<PlannedStep> steps,
                                                        const PlanOptions& options);

  std::vector<PlannedStep> steps_;
  std::vector<Launch> launches_;
  std::vector<Operand> operands_;  // Each step's inputs and outputs in turn.
  std::vector<Copy> before_, after_;
  std::vector<SharedBytes> constants_;
  int threads_ = 1;
  bool is_long_ = false;  // Whether a run gives way to short requests.

  // The memory of a run: the arena, every thread's scratch, the bases, and the pointers of the running step.
  size_t scratch_offset_ = 0;
  size_t scratch_stride_ = 0;
  size_t bases_offset_ = 0;
  size_t memory_bytes_ = 0;
};

}  // namespace bitlane
