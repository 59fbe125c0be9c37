#include "engine/runner.h"

#include <algorithm>
#include <utility>

#include "engine/default_float_environment.h"

namespace bitlane {

absl::Status Runner::Run(const Request& request) const {
  const DefaultFloatEnvironment environment;
  Workspace workspace = TakeWorkspace();
  std::ranges::copy(request.state.empty() ? std::span(state_.fresh) : request.state, workspace.state.begin());
  const RunContext context = {workspace.state.data(), request.cancelled, workspace.team.get()};
  absl::Status status =
      program_.Run(request.inputs, request.outputs, workspace.memory.data(), context, request.nanoseconds);
  if (status.ok() && !request.state.empty()) std::ranges::copy(workspace.state, request.state.begin());

  const std::scoped_lock lock(mutex_);
  spare_.push_back(std::move(workspace));
  return status;
}

Runner::Workspace Runner::TakeWorkspace() const {
  if (const std::scoped_lock lock(mutex_); !spare_.empty()) {
    Workspace workspace = std::move(spare_.back());
    spare_.pop_back();
    return workspace;
  }
  return {AlignedBuffer(program_.memory_bytes()), state_.fresh,
          threads_ > 1 ? std::make_shared<Team>(pool_, threads_) : nullptr};
}

}  // namespace bitlane
