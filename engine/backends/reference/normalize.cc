#include "graph/ops/normalize.h"

#include <cstdint>

#include "engine/backends/reference/families.h"
#include "kernels/reference/normalize.h"

namespace bitlane::reference {

void AddNormalize(Registry& registry) {
  registry.Add<ops::Softmax>(
      [](const ops::Softmax& op, const Tensors& t) { Softmax(op.beta, t.input(0), t.output()); });
  registry.Add<ops::Softmax8>(
      [](const ops::Softmax8&, const Tensors& t) { Softmax8(t.input(0), t.input(1).As<int32_t>(), t.output()); });
  registry.Add<ops::Softmax16>([](const ops::Softmax16&, const Tensors& t) {
    Softmax16(t.input(0), t.input(1).As<int16_t>(), t.input(2).As<int16_t>(), t.output());
  });
  registry.Add<ops::LogSoftmax8>(
      [](const ops::LogSoftmax8&, const Tensors& t) { LogSoftmax8(t.input(0), t.input(1).As<int32_t>(), t.output()); });
  registry.Add<ops::L2Normalize8>([](const ops::L2Normalize8& op, const Tensors& t) {
    L2Normalize8(op.input_zero_point, op.rounding, t.input(0), t.output());
  });
}

}  // namespace bitlane::reference
