#include "graph/ops/layout.h"

#include <array>

#include "engine/backends/reference/families.h"
#include "kernels/reference/layout.h"

namespace bitlane::reference {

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
}

}  // namespace bitlane::reference
