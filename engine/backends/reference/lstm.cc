#include "graph/ops/lstm.h"

#include <algorithm>

#include "engine/backends/reference/families.h"
#include "kernels/reference/lstm.h"

namespace bitlane::reference {

void AddLstm(Registry& registry) {
  registry.Add<ops::IntegerLstm>([](const ops::IntegerLstm& op, const Tensors& t) {
    using enum ops::IntegerLstm::Operand;
    const TensorRef hidden = t.output(1), cell = t.output(2);
    std::copy_n(t.input(kHidden).data, hidden.bytes(), hidden.data);
    std::copy_n(t.input(kCell).data, cell.bytes(), cell.data);
    const LstmLayer layer = {.input_weights = t.input(kInputWeights).As<int8_t>(),
                             .recurrent_weights = t.input(kRecurrentWeights).As<int8_t>(),
                             .bias = t.input(kBias),
                             .sigmoid_table = t.input(kSigmoidTable).As<int16_t>(),
                             .tanh_table = t.input(kTanhTable).As<int16_t>(),
                             .cell_table = t.input(kCellTable).As<int16_t>()};
    IntegerLstm(op, layer, t.input(kInput), t.output(), hidden, cell.As<int16_t>());
  });
  registry.Add<ops::LayerNormalize16>([](const ops::LayerNormalize16& op, const Tensors& t) {
    LayerNormalize16(op, t.input(0), t.input(1).As<int16_t>(), t.input(2).As<int32_t>(), t.output().As<int16_t>());
  });
}

}  // namespace bitlane::reference
