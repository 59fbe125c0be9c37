#include "graph/ops/elementwise.h"

#include <algorithm>
#include <span>

#include "engine/backends/reference/families.h"
#include "graph/ops/interpolated_lookup.h"
#include "kernels/reference/elementwise.h"

namespace bitlane::reference {

void AddElementwise(Registry& registry) {
  registry.Add<ops::Unary>([](const ops::Unary& op, const Tensors& t) {
    return t.Require(Unary(op.kind, t.input(0), t.output()), "a result overflows its type");
  });
  registry.Add<ops::Binary>([](const ops::Binary& op, const Tensors& t) {
    return t.Require(Binary(op.kind, t.input(0), t.input(1), t.output(), t.checked()),
                     "a result overflows its type, or a divisor is 0");
  });
  registry.Add<ops::Select>(
      [](const ops::Select&, const Tensors& t) { Select(t.input(0), t.input(1), t.input(2), t.output()); });
  registry.Add<ops::Clamp>(
      [](const ops::Clamp& op, const Tensors& t) { Clamp(op.min, op.max, t.input(0), t.output()); });
  registry.Add<ops::Cast>([](const ops::Cast&, const Tensors& t) { Cast(t.input(0), t.output()); });
  registry.Add<ops::InterpolatedLookup>([](const ops::InterpolatedLookup&, const Tensors& t) {
    return t.Require(InterpolatedLookup(t.input(0), t.input(1), t.output()), "the table's slope overflows int16");
  });
  registry.Add<ops::Require>([](const ops::Require& op, const Tensors& t) {
    const std::span flags(t.input(0).data, t.input(0).bytes());
    return std::ranges::count(flags, std::byte{0}) == 0 ? absl::OkStatus() : UnpredictableError(op.otherwise);
  });
}

}  // namespace bitlane::reference
