// Operators that combine tensors element by element.
#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "graph/ops/float_math.h"
#include "graph/ops/quantized.h"
#include "graph/tflite/lowering.h"
#include "graph/tflite/scaling.h"

namespace bitlane::tflite {
namespace {

using enum BinaryKind;
using enum ElementType;

// Leaves a value as it is, within the bounds.
Requantization Unscaled(ElementType type, int32_t min, int32_t max) {
  return {.type = type, .rounding = Rounding::kSingle, .scales = {Scale{}}, .min = min, .max = max};
}

// Both inputs, shifted left and divided by `common_scale`.
template <typename Real>
std::array<AddTerm, 2> Terms(Operator& op, int32_t left_shift, Real common_scale) {
  const auto term = [&](const Tensor& x) {
    const auto [scale, zero_point] = op.AffineOf(x);
    return AddTerm{zero_point, left_shift, FixedPoint(scale / common_scale), op.arithmetic().rounding};
  };
  return {term(op.input(0)), term(op.input(1))};
}

float CommonScale(Operator& op) { return 2 * std::max(op.AffineOf(op.input(0)).scale, op.AffineOf(op.input(1)).scale); }

template <typename Real>
QuantizedAddParams AddByScaling(Operator& op, fb::Activation activation) {
  const int32_t left_shift = op.output().element() == kInt16 ? 15 : 20;
  const Real common = CommonScale(op), output = op.AffineOf(op.output()).scale;
  return {.terms = Terms(op, left_shift, common),
          .output = op.ToOutput(common / std::ldexp(output, left_shift), activation)};
}

// Possible when one input has the output's scale, the other's is not coarser, and all are powers of two.
std::optional<QuantizedAddParams> AddByShifting(Operator& op, fb::Activation activation) {
  const auto exponent = [&](const Tensor& x) { return PowerOfTwo(op.AffineOf(x).scale); };
  const std::optional<int> a = exponent(op.input(0)), b = exponent(op.input(1)), output = exponent(op.output());
  if (!a || !b || output != std::max(*a, *b)) return std::nullopt;
  const auto term = [&](int own) {
    return AddTerm{.scale = {.shift = std::min(std::max(*a, *b) - own, 31)}, .rounding = Rounding::kAway};
  };
  return QuantizedAddParams{.terms = {term(*a), term(*b)}, .output = op.ToOutput(1.0, activation)};
}

absl::Status Raw(Operator& op, BinaryKind kind, fb::Activation activation) {
  return op.Finish(op.Activate(op.Binary(kind, op.input(0), op.input(1)), activation));
}

template <BinaryKind kKind>
absl::Status Raw(Operator& op) {
  return op.Finish(op.Binary(kKind, op.input(0), op.input(1)));
}

absl::Status Power(Operator& op) {
  op.Expect(op.input(0), {kInt32, kFloat32});
  return Raw<kPower>(op);
}

absl::Status AddOrSub(Operator& op, BinaryKind kind, const fb::AddOptions* options) {
  op.InferOutputType();
  const fb::Activation activation = OrDefaults(options).fused_activation_function();
  if (!op.output().is_quantized()) return Raw(op, kind, activation);
  std::optional<QuantizedAddParams> params;
  if (op.output().element() == kInt16 && op.arithmetic().adds_by_shifting && options != nullptr &&
      options->pot_scale_int16()) {
    params = AddByShifting(op, activation);
  }
  if (!params) {
    const bool in_float32 = kind == kSubtract && op.arithmetic().sub_in_float32;
    params = in_float32 ? AddByScaling<float>(op, activation) : AddByScaling<double>(op, activation);
  }
  params->subtract = kind == kSubtract;
  return op.Finish(op.Add(ops::QuantizedAdd{*params}, {op.input(0), op.input(1)}));
}

absl::Status Add(Operator& op) { return AddOrSub(op, kAdd, op.table().builtin_options_as_AddOptions()); }

absl::Status Sub(Operator& op) { return AddOrSub(op, kSubtract, op.table().builtin_options_as_SubOptions()); }

// a * b / c, in the precision that the arithmetic has for products.
double ProductFactor(const Operator& op, float a, float b, float c) {
  return op.arithmetic().products_in_float64 ? double{a} * b / c : a * b / c;
}

Tensor QuantizedProduct(Operator& op, fb::Activation activation) {
  const Affine a = op.AffineOf(op.input(0)), b = op.AffineOf(op.input(1));
  const double factor = ProductFactor(op, a.scale, b.scale, op.AffineOf(op.output()).scale);
  return op.Add(ops::QuantizedMul{{{a.zero_point, b.zero_point}, op.ToOutput(factor, activation)}},
                {op.input(0), op.input(1)});
}

absl::Status ComplexProduct(Operator& op) {
  const Tensor &a = op.input(0), &b = op.input(1);
  if (!a.complex || !b.complex) return ModelError("has a complex64 operand; expected all or none");
  const auto term = [&](int64_t of_a, int64_t of_b) {
    return op.Binary(kMultiply, op.Slice(a, a.rank() - 1, of_a, 1), op.Slice(b, b.rank() - 1, of_b, 1));
  };
  const Tensor real = op.Binary(kSubtract, term(0, 0), term(1, 1));
  return op.Finish(op.Concat(real.rank() - 1, {real, op.Binary(kAdd, term(0, 1), term(1, 0))}));
}

absl::Status Mul(Operator& op) {
  if (op.input(0).complex || op.input(1).complex || op.output().complex) return ComplexProduct(op);
  op.InferOutputType();
  const fb::Activation activation = OrDefaults(op.table().builtin_options_as_MulOptions()).fused_activation_function();
  return op.output().is_quantized() ? op.Finish(QuantizedProduct(op, activation)) : Raw(op, kMultiply, activation);
}

absl::Status Div(Operator& op) {
  const fb::Activation activation = OrDefaults(op.table().builtin_options_as_DivOptions()).fused_activation_function();
  if (!op.output().is_quantized()) return Raw(op, kDivide, activation);
  const Affine a = op.AffineOf(op.input(0)), b = op.AffineOf(op.input(1));
  const float out = op.AffineOf(op.output()).scale;
  const double factor =
      op.arithmetic().factors_in_float64 ? a.scale / (double{b.scale} * out) : a.scale / (b.scale * out);
  const Requantization output = op.ToOutput(factor, activation);
  return op.Finish(op.Add(ops::QuantizedDiv{{{a.zero_point, b.zero_point}, output}}, {op.input(0), op.input(1)}));
}

absl::Status Prelu(Operator& op) {
  const Tensor& x = op.input(0);
  if (x.is_float())
    return op.Finish(op.Select(op.Binary(kGreaterEqual, x, 0), x, op.Binary(kMultiply, x, op.input(1))));
  const Affine in = op.AffineOf(x);
  const double factor = ProductFactor(op, in.scale, 1, op.AffineOf(op.output()).scale);
  const Tensor kept = op.Add(ops::Rescale{.input_zero_point = in.zero_point, .output = op.ToOutput(factor)}, {x});
  const Tensor scaled = QuantizedProduct(op, fb::Activation::NONE);
  return op.Finish(op.Select(op.Binary(kGreaterEqual, x, in.zero_point), kept, scaled));
}

absl::Status SquaredDifference(Operator& op) {
  if (!op.output().is_quantized()) {
    const Tensor difference = op.Binary(kSubtract, op.input(0), op.input(1));
    return op.Finish(op.Binary(kMultiply, difference, difference));
  }
  const int32_t left_shift = op.output().element() == kInt16 ? 0 : 7;
  const double common = CommonScale(op);
  const ops::QuantizedAdd subtract = {{Terms(op, left_shift, common), true, Unscaled(kInt32, INT32_MIN, INT32_MAX)}};
  const Tensor difference = op.Add(subtract, {op.input(0), op.input(1)});
  const double factor = common * common / std::ldexp(op.AffineOf(op.output()).scale, 2 * left_shift);
  return op.Finish(op.Add(ops::Rescale{.output = op.ToOutput(factor)}, {op.Binary(kMultiply, difference, difference)}));
}

// Quantized values are compared as real ones with 8 fractional bits.
template <BinaryKind kKind, bool kSwapped = false>
absl::Status Compare(Operator& op) {
  Tensor a = op.input(0), b = op.input(1);
  const bool scales_int16 = (kKind == kEqual || kKind == kNotEqual) && op.arithmetic().equates_int16_by_scale;
  if (a.is_quantized() && (a.element() != kInt16 || scales_int16)) {
    a = op.Add(ops::QuantizedAdd{{Terms(op, 8, 1.0), true, Unscaled(kInt8, -1, 1)}}, {a, b});
    b = op.Scalar(kInt8, 0);
  }
  return op.Finish(kSwapped ? op.Binary(kKind, b, a) : op.Binary(kKind, a, b));
}

absl::Status RightShift(Operator& op) {
  const Tensor shifts = op.Clamp(op.input(1), 0, Traits(op.input(0).element()).bits - 1);
  return op.Finish(op.Binary(kShiftRightArithmetic, op.input(0), shifts));
}

absl::Status SelectV2(Operator& op) { return op.Finish(op.Select(op.input(0), op.input(1), op.input(2))); }

// A condition with one axis chooses along the outermost.
absl::Status Select(Operator& op) {
  Shape shape = op.input(0).shape();
  if (shape.size() == 1) shape.resize(std::max(op.input(1).rank(), 1), 1);
  return op.Finish(op.Select(op.Reshape(op.input(0), std::move(shape)), op.input(1), op.input(2)));
}

absl::Status Atan2(Operator& op) { return op.Finish(op.Add(ops::Atan2{}, {op.input(0), op.input(1)})); }

constexpr Lowering kBinaryLowerings[] = {
    {"ADD", 2, Add},
    {"ATAN2", 2, Atan2},
    {"BITWISE_XOR", 2, Raw<kXor>},
    {"DIV", 2, Div},
    {"EQUAL", 2, Compare<kEqual>},
    {"FLOOR_DIV", 2, Raw<kFloorDivide>},
    {"FLOOR_MOD", 2, Raw<kFloorModulo>},
    {"GREATER", 2, Compare<kGreater>},
    {"GREATER_EQUAL", 2, Compare<kGreaterEqual>},
    {"LESS", 2, Compare<kGreater, true>},
    {"LESS_EQUAL", 2, Compare<kGreaterEqual, true>},
    {"LOGICAL_AND", 2, Raw<kAnd>},
    {"LOGICAL_OR", 2, Raw<kOr>},
    {"MAXIMUM", 2, Raw<kMaximum>},
    {"MINIMUM", 2, Raw<kMinimum>},
    {"MUL", 2, Mul},
    {"NOT_EQUAL", 2, Compare<kNotEqual>},
    {"POW", 2, Power},
    {"PRELU", 2, Prelu},
    {"RIGHT_SHIFT", 2, RightShift},
    {"SELECT", 3, Select},
    {"SELECT_V2", 3, SelectV2},
    {"SQUARED_DIFFERENCE", 2, SquaredDifference},
    {"STABLEHLO_ADD", 2, Raw<kAdd>},
    {"STABLEHLO_AND", 2, Raw<kAnd>},
    {"STABLEHLO_MAXIMUM", 2, Raw<kMaximum>},
    {"STABLEHLO_MINIMUM", 2, Raw<kMinimum>},
    {"STABLEHLO_MULTIPLY", 2, Raw<kMultiply>},
    {"STABLEHLO_SHIFT_LEFT", 2, Raw<kShiftLeft>},
    {"SUB", 2, Sub},
};

}  // namespace

Lowerings BinaryLowerings() { return kBinaryLowerings; }

}  // namespace bitlane::tflite
