// What the command line needs to explain a model. Unlike bitlane.h, this header may change in any release.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bitlane/bitlane.h"

namespace bitlane::debug {

// An operator of the model's file.
struct Layer {
  int index = 0;  // Its place among the file's operators.
  std::string op;
  std::vector<TensorInfo> reads;  // The traced tensors among its operands.
  std::vector<TensorInfo> writes;
  int64_t macs = 0;              // Multiply-accumulates, outside subgraphs.
  std::optional<int> time_axis;  // Of its output, if it steps through a sequence.
};

// The operators that were not folded away at load, in execution order.
BITLANE_EXPORT absl::StatusOr<std::vector<Layer>> Layers(const Session& session);

// For each step of Session::Plan, the indices of its operators.
BITLANE_EXPORT absl::StatusOr<std::vector<std::vector<int>>> StepLayers(const Session& session);

// A step of a plan, or of a loop or a branch within one, and what it did in a run.
struct TimedStep {
  std::vector<int> layers;       // The indices of its operators. Within a loop or a branch, those of that.
  std::vector<std::string> ops;  // Its own operators.
  std::string backend, kernel;   // A loop or a branch computes nothing itself, so its backend is "executor".
  std::map<std::string, std::string> declined = {};  // As in PlanStep, but only for a step on the reference backend.
  int depth = 0;  // How many loops and branches it is in. It comes after their own steps.

  // Of all its calls together, without the steps within it.
  int64_t calls = 0, macs = 0, nanoseconds = 0;
  double estimated_nanoseconds = 0;          // On one core, as the dispatcher priced it.
  std::map<std::string, double> tasks = {};  // What that estimate is made of: how often it does each kind of work.
};

struct TimedRun {
  std::vector<TimedStep> steps;
  int64_t nanoseconds = 0;  // Of the whole run, with what it does between steps.
};

// Runs once, from fresh state.
BITLANE_EXPORT absl::StatusOr<TimedRun> TimeSteps(const Session& session, absl::Span<const TensorView> inputs);

// As Stream::Trace, but operators read `values` in place of the tensors with these indices. The result holds what was
// computed for those tensors, not what was given.
BITLANE_EXPORT absl::StatusOr<std::vector<TracedTensor>> Replay(Stream& stream, absl::Span<const TensorView> inputs,
                                                                absl::Span<const int> indices,
                                                                absl::Span<const TensorView> values);

}  // namespace bitlane::debug
