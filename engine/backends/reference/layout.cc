#include "graph/ops/layout.h"

#include <algorithm>
#include <array>
#include <span>

#include "engine/backends/reference/families.h"
#include "engine/dispatch/function_step.h"
#include "graph/ops/update_slice.h"
#include "kernels/reference/layout.h"
#include "kernels/reference/update_slice.h"

namespace bitlane::reference {
namespace {

// The step costs only its slice wherever the memory plan lets it work in place.
Offers OfferUpdateSlice(const Site& site) {
  const auto run = [whole = site.input(0).type, box = site.input(1).type,
                    starts = site.input(2).type](const Call& call) {
    if (call.outputs[0] != call.inputs[0]) std::copy_n(call.inputs[0], whole.bytes(), call.outputs[0]);
    UpdateSlice({box.element, box.shape, call.inputs[1]}, {starts.element, starts.shape, call.inputs[2]},
                {whole.element, whole.shape, call.outputs[0]},
                [&](std::span<std::byte> bytes) { call.context.WillOverwrite(bytes); });
  };
  Offer offer = {
      .kernel = "UpdateSlice",
      .effort = site.CopyOfCallersInput().Add(Task::kCall, 2).Add(Task::kScalar, 2, site.input(1).type.count()),
      .prepare = [run] { return MakeStep(run); }};
  // Writing in place would change another operand that is the same value.
  if (const auto& inputs = site.node().inputs; std::ranges::count(inputs, inputs[0]) == 1) {
    offer.in_place = inputs[0];
    offer.saves_overwritten = true;
  }
  return std::vector{offer};
}

}  // namespace

void AddLayout(Registry& registry) {
  registry.Add<ops::Transpose>(
      [](const ops::Transpose& op, const Tensors& t) { Transpose(op.permutation, t.input(0), t.output()); });
  registry.Add<ops::Pad>([](const ops::Pad& op, const Tensors& t) {
    Fill(t.input(1), t.output());
    Place(op.before, t.input(0), t.output());
  });
  registry.Add<ops::Slice>(
      [](const ops::Slice& op, const Tensors& t) { Slice(op.start, op.step, t.input(0), t.output()); });
  registry.Add<ops::Concat>([](const ops::Concat& op, const Tensors& t) {
    std::array<int64_t, kMaxRank> start = {};
    for (size_t i = 0; i < t.input_count(); ++i) {
      Place(start, t.input(i), t.output());
      start[op.axis] += t.input(i).shape[op.axis];
    }
  });
  registry.Add<ops::Tile>([](const ops::Tile&, const Tensors& t) { Tile(t.input(0), t.output()); });
  registry.Add<ops::Gather>([](const ops::Gather& op, const Tensors& t) {
    if (Gather(op.axis, op.batch_axes, t.input(0), t.input(1), t.output())) return absl::OkStatus();
    return UnpredictableError("an index is out of range; expected 0 to ", t.input(0).shape[op.axis] - 1);
  });
  registry.Add<ops::Scatter>(
      [](const ops::Scatter&, const Tensors& t) {
        return t.Require(Scatter(t.input(0), t.input(1), t.input(2), t.output(), reinterpret_cast<bool*>(t.scratch())),
                         "an index is repeated or out of range");
      },
      [](const Site& site) { return static_cast<size_t>(site.input(0).type.shape[1]); });
  registry.AddOffers<ops::UpdateSlice>(OfferUpdateSlice);
}

}  // namespace bitlane::reference
