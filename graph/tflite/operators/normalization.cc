// Operators that normalize along the innermost axis. The integer forms take the output's quantization for granted.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "base/fixed_point.h"
#include "graph/ops/normalize.h"
#include "graph/ops/pool.h"
#include "graph/ops/reduce.h"
#include "graph/tflite/lowering.h"
#include "graph/tflite/scaling.h"
#include "graph/tflite/tables.h"

namespace bitlane::tflite {
namespace {

using enum BinaryKind;
using enum ElementType;

Tensor ReduceRows(Operator& op, ReduceKind kind, const Tensor& x) {
  return op.Add(ops::Reduce{kind, {x.rank() - 1}}, {x});
}

// -beta * distance in Q5, for each distance of an 8-bit value from its row's greatest; INT32_MIN where it is
// negligible.
std::vector<int64_t> Exponents(Operator& op, double beta) {
  const Scale scale = FixedPoint(beta * op.AffineOf(op.input(0)).scale * 0x1p26);
  const int64_t radius = (int64_t{31} << 26) >> std::max(31 - scale.shift, 0);
  std::vector<int64_t> exponents(256, INT32_MIN);
  for (int64_t distance = 0; distance <= std::min<int64_t>(radius, 255); ++distance) {
    exponents[distance] = ApplyScale(-distance, scale, op.arithmetic().rounding);
  }
  return exponents;
}

Tensor Softmax8(Operator& op, float beta) {
  std::vector<int64_t> table = Exponents(op, beta);
  for (int64_t& entry : table) entry = entry == INT32_MIN ? 0 : fixed_point::Exp(entry, 5);
  return op.Add(ops::Softmax8{op.output().element()}, {op.input(0), op.Integers(kInt32, table)});
}

template <typename Real>
Tensor Softmax16(Operator& op, float beta) {
  constexpr Real kUnit = Real{2} / 65535;
  const Curve exponential(op.arithmetic(), Real{10} / 65535, INT16_MAX, kUnit, [](Real x) { return std::exp(x); });
  const Curve reciprocal(op.arithmetic(), Real{1} / 65535, INT16_MIN, kUnit, [](Real x) { return 1 / (1 + x); });
  const float in = op.AffineOf(op.input(0)).scale;
  const Scale scale =
      FixedPoint((op.arithmetic().products_in_float64 ? double{in} * beta : in * beta) / (10.0 / 65535));
  std::vector<int64_t> exponentials(65536), reciprocals(65536);
  for (int32_t i = 0; i < 65536; ++i) {
    exponentials[i] = exponential(std::clamp(ApplyScale(-i, scale, op.arithmetic().rounding), -65535, 0) + INT16_MAX);
    reciprocals[i] = reciprocal(i + INT16_MIN);
  }
  return op.Add(ops::Softmax16{}, {op.input(0), op.Integers(kInt16, exponentials), op.Integers(kInt16, reciprocals)});
}

absl::Status Softmax(Operator& op) {
  const float beta = OrDefaults(op.table().builtin_options_as_SoftmaxOptions()).beta();
  const Tensor& x = op.input(0);
  if (x.is_float()) return op.Finish(op.Add(ops::Softmax{beta}, {x}));
  if (!(beta >= 0)) return ModelError("beta is ", beta, "; expected at least 0");
  op.Expect(x, {kInt8, kUint8, kInt16});
  if (x.element() != kInt16) return op.Finish(Softmax8(op, beta));
  return op.Finish(op.arithmetic().softmax_tables_in_float32 ? Softmax16<float>(op, beta)
                                                             : Softmax16<double>(op, beta));
}

absl::Status LogSoftmax(Operator& op) {
  const Tensor& x = op.input(0);
  op.Expect(x, {kInt8, kUint8, kFloat32});
  if (!x.is_float()) return op.Finish(op.Add(ops::LogSoftmax8{}, {x, op.Integers(kInt32, Exponents(op, 1))}));
  const Tensor lowered = op.Binary(kSubtract, x, ReduceRows(op, ReduceKind::kMaximum, x));
  const Tensor total = ReduceRows(op, ReduceKind::kSum, op.Unary(UnaryKind::kExp, lowered));
  return op.Finish(op.Binary(kSubtract, lowered, op.Unary(UnaryKind::kLog, total)));
}

absl::Status L2Normalization(Operator& op) {
  const Tensor& x = op.input(0);
  op.Expect(x, {kInt8, kUint8, kFloat32});
  if (!x.is_float())
    return op.Finish(op.Add(ops::L2Normalize8{op.AffineOf(x).zero_point, op.arithmetic().rounding}, {x}));
  const Tensor length = op.Unary(UnaryKind::kSqrt, ReduceRows(op, ReduceKind::kSum, op.Binary(kMultiply, x, x)));
  return op.Finish(op.Binary(kDivide, x, op.Binary(kMaximum, length, 1e-6)));
}

absl::Status LocalResponseNormalization(Operator& op) {
  const auto& options = OrDefaults(op.table().builtin_options_as_LocalResponseNormalizationOptions());
  const Tensor& x = op.input(0);
  if (!op.Expect(x, {kFloat32}) || x.type.count() == 0) return op.Finish(x);
  // The sums over neighbouring channels are a pool along a row that is padded with zeros. As in the reference
  // kernel, they reach from `radius` channels before to one short of `radius` after.
  const int64_t channels = x.size(-1), radius = std::min<int64_t>(options.radius(), channels);
  const Tensor squares = op.Reshape(op.Binary(kMultiply, x, x), {x.type.count() / channels, 1, channels, 1});
  if (radius == 0) return op.Finish(op.Binary(kMultiply, x, std::pow(options.bias(), -options.beta())));
  const auto width = static_cast<int32_t>(2 * radius);
  const Tensor means = op.Add(ops::AveragePool{{.pool = {.width = width}}}, {op.Pad(squares, 2, radius, radius - 1)});
  const Tensor scaled = op.Binary(kMultiply, op.Reshape(means, x.shape()), double{options.alpha()} * width);
  return op.Finish(
      op.Binary(kMultiply, x, op.Binary(kPower, op.Binary(kAdd, scaled, options.bias()), -options.beta())));
}

constexpr Lowering kNormalizationLowerings[] = {
    {"L2_NORMALIZATION", 1, L2Normalization},
    {"LOCAL_RESPONSE_NORMALIZATION", 1, LocalResponseNormalization},
    {"LOG_SOFTMAX", 1, LogSoftmax},
    {"SOFTMAX", 1, Softmax},
};

}  // namespace

Lowerings NormalizationLowerings() { return kNormalizationLowerings; }

}  // namespace bitlane::tflite
