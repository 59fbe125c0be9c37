#include "engine/backends/common/epilogue.h"

#include <cassert>
#include <optional>
#include <utility>
#include <vector>

#include "engine/backends/common/pointwise/group.h"

namespace bitlane::highway {

struct Epilogue::Shared {
  Site layer;  // Valid only while the plan is being made.
  pointwise::Group group;
  std::optional<pointwise::Program> program = {};
};

Epilogue::Epilogue(const Site& layer, Placement placement)
    : shared_(std::make_shared<Shared>(Shared{layer, pointwise::GroupAfter(layer, placement == Placement::kInPlace)})),
      node_count_(shared_->group.node_count),
      channels_(layer.output().type.shape.empty() ? 1 : layer.output().type.shape.back()),
      output_(empty() ? layer.node().outputs[0] : shared_->group.outputs.back()) {}

void Epilogue::AddTo(Offer& offer) const {
  const pointwise::Group& group = shared_->group;
  if (offer.inputs.empty()) offer.inputs = shared_->layer.node().inputs;
  offer.outputs = {output_};
  if (empty()) return;

  const pointwise::Estimate estimate = pointwise::EstimateOf(shared_->layer, group);
  absl::StrAppend(&offer.kernel, " + ", estimate.name);
  offer.effort.Add(estimate.effort);
  for (const ValueId id : group.inputs)
    offer.effort.Add(Task::kFarLine, shared_->layer.cpu().FarLines(shared_->layer.graph.values[id].type.bytes()));
  offer.prepared_bytes += estimate.prepared_bytes;
  offer.node_count += node_count_;
  offer.inputs.insert(offer.inputs.end(), group.inputs.begin(), group.inputs.end());
  assert(offer.prepare);
  offer.prepare = [shared = shared_, prepare = std::move(offer.prepare)]() -> absl::StatusOr<std::unique_ptr<Step>> {
    BITLANE_ASSIGN_OR_RETURN(shared->program, pointwise::Compile(shared->layer, shared->group));
    return prepare();
  };
}

void Epilogue::Apply(const Call& call, Range pixels, Range channels) const {
  const std::optional<pointwise::Program>& program = shared_->program;
  assert(program || empty());
  if (!program) return;
  program->RunRows({call.inputs.last(shared_->group.inputs.size()), call.outputs, call.outputs[0]},
                   pixels.begin * channels_ + channels.begin, pixels.size(), channels.size(), channels_);
}

void Epilogue::Run(const Call& call, size_t first, size_t count, const std::byte* from, std::byte* to) const {
  const std::optional<pointwise::Program>& program = shared_->program;
  assert(program);
  if (program) program->Run({call.inputs.last(shared_->group.inputs.size()), {&to, 1}, from, first}, first, count);
}

}  // namespace bitlane::highway
