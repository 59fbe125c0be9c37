#include <array>
#include <utility>
#include <vector>

#include "base/aligned_buffer.h"
#include "engine/backends/common/epilogue.h"
#include "engine/backends/highway/resize/offers.h"
#include "engine/dispatch/function_step.h"
#include "graph/ops/resize.h"
#include "kernels/highway/resize/bilinear_kernels.h"

namespace bitlane::highway {

Offers OfferBilinear(const Site& site) {
  const ops::Bilinear& op = *site.node().op.As<ops::Bilinear>();
  const auto& [type, in] = site.input(0).type;
  BilinearFn* const kernel = BilinearFor(site.options.target, type, op);

  const size_t height = in[1], channels = in[3], elements = in[2] * channels, element_bytes = Traits(type).bytes;
  const size_t output_elements = op.columns.size() * channels;
  const size_t buffer_bytes = BilinearBufferBytes(op.columns.size(), channels);
  const Epilogue epilogue(site);
  const auto run = [=, &op, owner = site.node().op](const Call& call) {
    std::array<std::byte*, 2> buffers = {call.scratch, call.scratch + buffer_bytes};
    std::array<const std::byte*, 2> held = {};  // The input lines that the buffers were made from.
    for (int64_t line = call.begin; line < call.end; ++line) {
      const ResizeTap& row = op.rows[line % op.rows.size()];
      const auto input = [&](size_t y) {
        return call.inputs[0] + (line / op.rows.size() * height + row.positions[y]) * elements * element_bytes;
      };
      const std::array inputs = {input(0), input(1)};
      if (held[1] == inputs[0]) {
        std::swap(held[0], held[1]);
        std::swap(buffers[0], buffers[1]);
      }
      kernel({.inputs = inputs,
              .row = row,
              .columns = op.columns,
              .input_elements = elements,
              .channels = channels,
              .output = call.outputs[0] + line * output_elements * element_bytes,
              .buffers = buffers,
              .kept = {held[0] == inputs[0], held[1] == inputs[1]}});
      held = inputs;
      epilogue.Apply(call, {line * op.columns.size(), (line + 1) * op.columns.size()}, {0, channels});
    }
  };
  const size_t lanes = site.cpu().lanes;
  const size_t vectors = DivideUp(elements, lanes) + op.columns.size() * DivideUp(channels, lanes);
  const int64_t lines = in[0] * std::ssize(op.rows);
  Offer offer = {.kernel = "bilinear",
                 .effort = Effort().Add(Task::kCall).Add(Task::kInstruction, 10, lines, vectors),
                 .prepare = [run] { return MakeStep(run); },
                 .work = lines,
                 .scratch_bytes = 2 * buffer_bytes};
  epilogue.AddTo(offer);
  return std::vector{std::move(offer)};
}

}  // namespace bitlane::highway
