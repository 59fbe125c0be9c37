#include "kernels/reference/matmul.h"

#include "kernels/reference/broadcast.h"

namespace bitlane::reference {

bool MatMul(const Factors& factors, TensorRef output, bool checked) {
  if (output.count() == 0) return true;
  const auto batch_of = [](std::span<const int64_t> shape) { return shape.first(shape.size() - 2); };
  const int64_t rows = output.shape.end()[-2], depth = factors.input.shape.back(), columns = output.shape.back();
  TensorRef matrix = {output.element, output.shape.last(2), output.data};
  bool fitted = true;
  const auto multiply = [&](int64_t /*index*/, int64_t left, int64_t right) {
    fitted &= SumProducts(factors, matrix, checked, [&](int64_t index, auto add) {
      const int64_t row = (left * rows + index / columns) * depth, column = right * depth * columns + index % columns;
      for (int64_t k = 0; k < depth; ++k) add(row + k, column + k * columns);
    });
    matrix.data += matrix.bytes();
  };
  ForEachBroadcast(batch_of(output.shape), multiply, batch_of(factors.input.shape), batch_of(factors.weights.shape));
  return fitted;
}

}  // namespace bitlane::reference
