#include "graph/ops/conv.h"

#include "engine/backends/reference/families.h"
#include "graph/ops/transpose_conv.h"
#include "kernels/reference/conv.h"

namespace bitlane::reference {

void AddConv(Registry& registry) {
  registry.Add<ops::Conv>([](const ops::Conv& op, const Tensors& t) {
    return t.Require(Conv(op, t.input(0), t.input(1), t.input(2), t.output(), t.checked()),
                     "a sum overflows its accumulator");
  });
  registry.Add<ops::TransposeConv>([](const ops::TransposeConv& op, const Tensors& t) {
    return t.Require(TransposeConv(op, t.input(0), t.input(1), t.input(2), t.output(), t.checked()),
                     "a sum overflows its accumulator");
  });
}

}  // namespace bitlane::reference
