#include "graph/ops/reduce.h"

#include "engine/backends/reference/families.h"
#include "kernels/reference/reduce.h"

namespace bitlane::reference {

void AddReduce(Registry& registry) {
  registry.Add<ops::Reduce>([](const ops::Reduce& op, const Tensors& t) {
    return t.Require(Reduce(op.kind, t.input(0), t.output()), "a sum overflows its type");
  });
  registry.Add<ops::ArgMax>([](const ops::ArgMax& op, const Tensors& t) {
    ArgMax(op.axis, op.least, t.input(0), t.output());
    return absl::OkStatus();
  });
}

}  // namespace bitlane::reference
