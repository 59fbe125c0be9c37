// Operators that change a tensor's type or quantization.
#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "graph/ops/checks.h"
#include "graph/ops/float_math.h"
#include "graph/ops/quantized.h"
#include "graph/tflite/custom_options.h"
#include "graph/tflite/lowering.h"
#include "graph/tflite/wide_types.h"

namespace bitlane::tflite {
namespace {

using enum BinaryKind;
using enum ElementType;

// The scales and the int64 zero points of a tensor that is quantized by channel, shaped to broadcast over `x`.
absl::StatusOr<std::pair<Tensor, Tensor>> ByChannel(Operator& op, const Tensor& quantized, const Tensor& x) {
  BITLANE_ASSIGN_OR_RETURN(const int axis, ResolveAxis(quantized.quantized_axis, x.rank()));
  if (std::ssize(quantized.scales) != x.size(axis)) {
    return ModelError(Describe(quantized), " has ", quantized.scales.size(), " scales; expected 1 or ", x.size(axis));
  }
  Shape shape(x.rank(), 1);
  shape[axis] = x.size(axis);
  return std::pair(op.Constant({kFloat32, shape}, quantized.scales),
                   op.Constant({kInt64, shape}, quantized.zero_points));
}

absl::Status Quantize(Operator& op) {
  const Tensor &x = op.input(0), &y = op.output();
  if (!op.Expect(y, {kInt4, kInt8, kUint8, kInt16, kInt32})) return op.status();
  if (op.StoredType(y) == fb::TensorType::INT2) return UnsupportedError("no kernel for int2");
  if (x.is_float() && y.scales.size() > 1) {
    BITLANE_ASSIGN_OR_RETURN(const auto channels, ByChannel(op, y, x));
    const Tensor rounded = op.Add(ops::Quantize{.type = kInt32}, {op.Binary(kDivide, x, channels.first)});
    const Tensor shifted = op.Binary(kAdd, op.Cast(rounded, kInt64), channels.second);
    const ElementTraits& limits = Traits(y.element());
    return op.Finish(
        op.Cast(op.Clamp(shifted, static_cast<double>(limits.min), static_cast<double>(limits.max)), y.element()));
  }
  const Affine out = op.AffineOf(y);
  if (x.is_float()) return op.Finish(op.Add(ops::Quantize{y.element(), out.scale, out.zero_point}, {x}));
  const Affine in = op.AffineOf(x);
  return op.Finish(op.Add(
      ops::Rescale{.input_zero_point = in.zero_point, .output = op.ToOutput(double{in.scale} / out.scale)}, {x}));
}

absl::StatusOr<Tensor> Dequantized(Operator& op, const Tensor& x) {
  if (x.is_float()) return x;  // float16 is held as float32.
  if (x.scales.size() > 1) {
    BITLANE_ASSIGN_OR_RETURN(const auto channels, ByChannel(op, x, x));
    const Tensor centred = op.Binary(kSubtract, op.Cast(x, kInt32), op.Cast(channels.second, kInt32));
    return op.Binary(kMultiply, op.Cast(centred, kFloat32), channels.first);
  }
  const Affine in = op.AffineOf(x);
  return op.Add(ops::Dequantize{in.scale, in.zero_point}, {x});
}

absl::Status Dequantize(Operator& op) {
  BITLANE_ASSIGN_OR_RETURN(const Tensor real, Dequantized(op, op.input(0)));
  return op.Finish(real);
}

// The converter's quantization debugger adds it. It gives the error of a quantized tensor against its float32 twin, and
// may fail the run if that is above `tolerance` steps.
absl::Status NumericVerify(Operator& op) {
  constexpr float kLeastTolerance = 0.1F;  // The reference checks no smaller one.
  const Tensor& x = op.input(0);
  CustomOptions options(op);
  BITLANE_RETURN_IF_ERROR(ops::CheckShape("reference", op.input(1), x.shape()));
  BITLANE_ASSIGN_OR_RETURN(const Tensor real, Dequantized(op, x));
  const Tensor errors = op.Binary(kSubtract, real, op.input(1));
  if (options.Integer("log_if_failed", 0) != 0 && options.Float("tolerance") >= kLeastTolerance) {
    const float most = options.Float("tolerance") * x.quantization.value_or(Quantization()).scale;
    op.Require(op.Unary(UnaryKind::kNot, op.Binary(kGreater, op.Unary(UnaryKind::kAbs, errors), most)),
               absl::StrCat(Describe(x), " is off by more than ", most));
  }
  return op.Finish(errors);
}

// Rounds to a grid that is nudged so that it holds 0.
absl::Status FakeQuant(Operator& op) {
  const auto& options = OrDefaults(op.table().builtin_options_as_FakeQuantOptions());
  if (!op.Expect(op.input(0), {kFloat32})) return op.status();
  if (options.num_bits() < 2 || options.num_bits() > 16)
    return ModelError("has ", options.num_bits(), " bits; expected 2 to 16");
  const auto steps = static_cast<float>((1 << options.num_bits()) - (options.narrow_range() ? 2 : 1));
  const float scale = (options.max() - options.min()) / steps;
  if (!std::isnormal(scale) || scale < 0)
    return ModelError("its range is [", options.min(), ", ", options.max(), "]; expected min < max");
  const float zero = std::round(std::clamp(-options.min() / scale, 0.0F, steps)), min = -zero * scale;
  const Tensor above_min = op.Binary(kSubtract, op.Clamp(op.input(0), min, (steps - zero) * scale), min);
  const Tensor level = op.Add(ops::Quantize{.type = kInt32}, {op.Binary(kMultiply, above_min, 1 / scale)});
  return op.Finish(op.Binary(kAdd, op.Add(ops::Dequantize{.scale = scale}, {level}), min));
}

// A complex number gives its real part, and a real one gets an imaginary part of 0.
absl::Status Cast(Operator& op) {
  Tensor x = op.input(0);
  const bool from_double = op.StoredType(x) == fb::TensorType::FLOAT64;
  const bool to_double = op.StoredType(op.output()) == fb::TensorType::FLOAT64;
  if ((x.complex && op.output().complex) || (from_double && to_double)) return op.Finish(x);
  if (x.complex) x = op.Reshape(op.Slice(x, x.rank() - 1, 0, 1), Shape(x.shape().begin(), x.shape().end() - 1));
  if (to_double) return op.Finish(op.Add(ops::WidenToDouble{}, {x}));
  const ElementType type = op.output().element();
  if (from_double) x = op.Add(ops::NarrowDouble{type}, {x});
  const Tensor cast = op.Cast(x.is_float() && IsInteger(type) ? op.Unary(UnaryKind::kTruncate, x) : x, type);
  if (!op.output().complex) return op.Finish(cast);
  Shape shape = x.shape();
  shape.push_back(1);
  return op.Finish(op.Pad(op.Reshape(cast, std::move(shape)), x.rank(), 0, 1));
}

absl::Status Bitcast(Operator& op) {
  const Tensor &x = op.input(0), &y = op.output();
  const int from = Traits(x.element()).bits, to = Traits(y.element()).bits;
  if (from < 8 || to < 8 || x.float_format != FloatFormat::kFloat32 || y.float_format != FloatFormat::kFloat32) {
    return UnsupportedError("it takes only integers of whole bytes and float32");
  }
  return op.Finish(Reinterpret(op, x, y.element()));
}

constexpr Lowering kConversionLowerings[] = {
    {"BITCAST", 1, Bitcast},
    {"CAST", 1, Cast},
    {"DENSIFY", 1, [](Operator& op) { return op.Finish(op.input(0)); }},  // Constants are dense once read.
    {"DEQUANTIZE", 1, Dequantize},
    {"FAKE_QUANT", 1, FakeQuant},
    {"NumericVerify", 2, NumericVerify},
    {"QUANTIZE", 1, Quantize},
};

}  // namespace

Lowerings ConversionLowerings() { return kConversionLowerings; }

}  // namespace bitlane::tflite
