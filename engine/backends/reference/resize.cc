#include "graph/ops/resize.h"

#include "engine/backends/reference/families.h"
#include "kernels/reference/resize.h"

namespace bitlane::reference {

void AddResize(Registry& registry) {
  registry.Add<ops::Bilinear>([](const ops::Bilinear& op, const Tensors& t) { Bilinear(op, t.input(0), t.output()); });
}

}  // namespace bitlane::reference
