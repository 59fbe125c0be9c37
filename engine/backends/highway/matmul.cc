#include "graph/ops/matmul.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "engine/backends/function_step.h"
#include "engine/backends/highway/offers.h"
#include "kernels/highway/conv.h"

namespace bitlane::highway {
namespace {

// For each matrix of `output`, which matrix of an operand it comes from.
std::vector<int64_t> MatrixIndices(const Shape& operand, const Shape& output) {
  std::vector<int64_t> indices = {0};
  int64_t stride = 1;
  for (size_t back = 3; back <= output.size(); ++back) {
    const int64_t own = back <= operand.size() ? operand.end()[-back] : 1;
    const size_t inner = indices.size();
    for (int64_t i = 1; i < output.end()[-back]; ++i) {
      for (size_t j = 0; j < inner; ++j) indices.push_back(indices[j] + (own == 1 ? 0 : i * stride));
    }
    stride *= own;
  }
  return indices;
}

}  // namespace

// Each product is a pointwise convolution whose filter comes at run time.
Offers OfferMatMul(const Site& site) {
  const ops::MatMul& op = *site.node().op.As<ops::MatMul>();
  const TensorType &a = site.input(0).type, &b = site.input(1).type, &output = site.output().type;
  if (Traits(b.element).bits != 8 ||
      (Traits(a.element).bits != 8 && (a.element != ElementType::kInt16 || op.a_zero_point != 0))) {
    return Decline("no kernel for ", Traits(a.element).name, " by ", Traits(b.element).name);
  }
  const int64_t rows = a.shape.end()[-2], depth = a.shape.back(), columns = b.shape.back();
  if (depth > kMostDepth) return Decline("the rows are too long");
  const ConvShape shape = {a.element, b.element, op.accumulator, 1, 1, rows, depth, 1, rows, columns, 1, 1, depth, {}};
  const ConvParams params = {{}, op.a_zero_point, op.b_zero_point, op.requantization};
  const Conv conv(site.options.target, shape, params, /*constant_filter=*/false);
  const int64_t matrices = output.count() / (rows * columns), units = conv.work();

  const auto prepare = [=] {
    const std::vector<int64_t> zeros(columns);
    Conv::Weights weights =
        conv.Pack(nullptr, {op.accumulator, {}, reinterpret_cast<const std::byte*>(zeros.data())}, params);
    return MakeStep([=, weights = std::move(weights), a_indices = MatrixIndices(a.shape, output.shape),
                     b_indices = MatrixIndices(b.shape, output.shape), a_bytes = shape.input_bytes(),
                     output_bytes = output.bytes() / matrices](const Call& call) {
      for (int64_t m = call.begin / units; m * units < call.end; ++m) {
        const WeightMatrix filter = {call.inputs[1] + b_indices[m] * depth * columns, 1, static_cast<size_t>(columns)};
        conv.Run(weights,
                 {call.inputs[0] + a_indices[m] * a_bytes, filter, call.outputs[0] + m * output_bytes, call.scratch,
                  [](Range, Range) {}},
                 std::max<int64_t>(call.begin - m * units, 0), std::min(call.end - m * units, units));
      }
    });
  };
  return std::vector<Offer>{{.kernel = conv.name(),
                             .cost = conv.Cost() * static_cast<double>(matrices),
                             .prepare = prepare,
                             .work = matrices * units,
                             .scratch_bytes = conv.scratch_bytes()}};
}

}  // namespace bitlane::highway
