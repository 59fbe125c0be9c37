#include "graph/ops/pool.h"

#include "engine/backends/reference/families.h"
#include "kernels/reference/pool.h"

namespace bitlane::reference {

void AddPool(Registry& registry) {
  registry.Add<ops::MaxPool>([](const ops::MaxPool& op, const Tensors& t) { MaxPool(op, t.input(0), t.output()); });
  registry.Add<ops::AveragePool>([](const ops::AveragePool& op, const Tensors& t) {
    return t.Require(AveragePool(op, t.input(0), t.output()), "a sum overflows its accumulator");
  });
}

}  // namespace bitlane::reference
