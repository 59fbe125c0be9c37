// The 8-bit normalizations of rows other than the softmax.
#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "base/fixed_point.h"
#include "engine/backends/highway/reduce/offers.h"
#include "engine/dispatch/function_step.h"
#include "graph/ops/normalize.h"
#include "kernels/highway/reduce/byte_row_kernels.h"

namespace bitlane::highway {
namespace {

// An offer whose step calls normalize(call, row) for each row.
template <typename Normalize>
Offers OfferByteRows(const Site& site, const char* name, Normalize normalize) {
  // A row's logarithm or square root is scalar code.
  constexpr int kRowTurns = 100;
  const TensorType& type = site.input(0).type;
  const auto length = static_cast<size_t>(type.shape.back());
  if (length > ByteRowKernels::kLongestRow) return Decline("the rows are too long for 32-bit sums");
  const auto run = [normalize, length, is_uint8 = type.element == ElementType::kUint8](const Call& call) {
    for (int64_t row = call.begin; row < call.end; ++row) {
      normalize(call, ByteRow{call.inputs[0] + row * length, call.outputs[0] + row * length, length, is_uint8});
    }
  };
  const int64_t rows = type.count() / type.shape.back();
  return std::vector<Offer>{{.kernel = name,
                             .effort = site.OnePass().Add(SoftmaxEffort(site)).Add(Task::kScalar, kRowTurns, rows),
                             .prepare = [run] { return MakeStep(run); },
                             .work = rows}};
}

}  // namespace

Offers OfferLogSoftmax8(const Site& site) {
  if (!site.input(1).constant) return Decline("the table is not constant");
  const std::span exponents(site.input(1).constant_ref().As<int32_t>(), 256);
  if (exponents[0] != 0 || std::ranges::max(exponents) > 0) return Decline("the table does not hold exponents");
  std::array<int32_t, 256> terms = {};
  std::ranges::transform(exponents, terms.begin(), [](int32_t exponent) {
    return static_cast<int32_t>(ShiftRoundingAway(fixed_point::Exp(exponent, 5), 12));
  });
  const auto kernel = ByteRowKernelsFor(site.options.target).log_softmax;
  return OfferByteRows(site, "log softmax", [kernel, terms](const Call& call, const ByteRow& row) {
    kernel(row, reinterpret_cast<const int32_t*>(call.inputs[1]), terms.data());
  });
}

Offers OfferL2Normalize8(const Site& site) {
  const ops::L2Normalize8 op = *site.node().op.As<ops::L2Normalize8>();
  if (op.rounding != Rounding::kSingle && op.rounding != Rounding::kDouble) return Decline("it rounds in another way");
  const auto kernel = ByteRowKernelsFor(site.options.target).l2_normalize;
  return OfferByteRows(site, "l2 normalize", [kernel, op](const Call&, const ByteRow& row) {
    kernel(row, op.input_zero_point, op.rounding);
  });
}

}  // namespace bitlane::highway
