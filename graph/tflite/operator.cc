#include "graph/tflite/operator.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "graph/ops/checks.h"
#include "graph/ops/layout.h"
#include "graph/tflite/scaling.h"
#include "graph/tflite/staged.h"
#include "graph/tflite/wide_types.h"

namespace bitlane::tflite {
namespace {

std::string_view RoleOf(const Tensor& operand) { return operand.present() ? "input" : "output"; }

// An activation that is no clamp has no bounds.
absl::StatusOr<std::pair<float, float>> ActivationBounds(fb::Activation activation) {
  switch (activation) {
    case fb::Activation::NONE:
    case fb::Activation::TANH:
    case fb::Activation::SIGN_BIT:
      return std::pair(-INFINITY, INFINITY);
    case fb::Activation::RELU:
      return std::pair(0.0F, INFINITY);
    case fb::Activation::RELU_N1_TO_1:
      return std::pair(-1.0F, 1.0F);
    case fb::Activation::RELU6:
      return std::pair(0.0F, 6.0F);
  }
  return UnsupportedError("its fused activation is ", static_cast<int>(activation), ", which is unknown");
}

}  // namespace

Operator::Operator(const fb::Operator& table, Subgraph& subgraph, size_t required_inputs, int weights_input)
    : Emitter(subgraph.builder()), table_(table), subgraph_(subgraph) {
  const auto keep = [&](absl::StatusOr<Tensor> tensor) {
    return Check(tensor.status()) ? *std::move(tensor) : Tensor();
  };
  for (const int32_t index : Elements<int32_t>(table.inputs())) {
    const bool later = std::ssize(inputs_) == weights_input;
    inputs_.push_back(index == -1 ? Tensor() : keep(later ? subgraph.Declared(index) : subgraph.Read(index)));
  }
  for (const int32_t index : Elements<int32_t>(table.outputs())) outputs_.push_back(keep(subgraph.Declared(index)));
  for (size_t i = 0; i < required_inputs; ++i) {
    if (input(i).source_index < 0) Check(ModelError("omits input ", i, "; expected the first ", required_inputs));
  }
}

const Tensor& Operator::ReadWeights(size_t i) {
  absl::StatusOr<Tensor> weights = subgraph_.Read(input(i).source_index);
  if (Check(weights.status())) inputs_[i] = *std::move(weights);
  return input(i);
}

fb::TensorType Operator::StoredType(const Tensor& operand) const {
  return operand.source_index < 0 ? fb::TensorType::FLOAT32 : subgraph_.TableOf(operand.source_index).type();
}

void Operator::PackComplexOperands() {
  packs_complex_ = true;
  for (Tensor& input : inputs_) {
    if (input.complex) input = Reinterpret(*this, input, ElementType::kInt64);
  }
  for (Tensor& output : outputs_) {
    if (!std::exchange(output.complex, false)) continue;
    output.type.element = ElementType::kInt64;
    output.type.shape.pop_back();
  }
}

void Operator::InferOutputType() {
  if (outputs_.empty() || StoredType(output()) != fb::TensorType::FLOAT32 || input(0).is_float()) return;
  absl::StatusOr<Tensor> retyped = subgraph_.Retype(output().source_index, input(0).source_index);
  if (Check(retyped.status())) outputs_[0] = *std::move(retyped);
}

absl::Status Operator::Finish(const std::vector<Tensor>& results) {
  BITLANE_RETURN_IF_ERROR(status());
  if (results.size() != outputs_.size())
    return ModelError("has ", outputs_.size(), " outputs; expected ", results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].present()) return ModelError("omits an operand that is not optional");
    const Tensor result = packs_complex_ ? Reinterpret(*this, results[i], ElementType::kFloat32) : results[i];
    BITLANE_RETURN_IF_ERROR(status());
    BITLANE_RETURN_IF_ERROR(subgraph_.Write(outputs_[i].source_index, result));
  }
  return absl::OkStatus();
}

bool Operator::Expect(const Tensor& tensor, std::initializer_list<ElementType> types) {
  if (std::ranges::count(types, tensor.element()) > 0) return status().ok();
  return Check(UnsupportedError("no kernel for ", Traits(tensor.element()).name));
}

absl::StatusOr<std::vector<int64_t>> Operator::KnownIntegers(std::string_view role, const Tensor& tensor) {
  BITLANE_RETURN_IF_ERROR(ops::CheckInteger(role, tensor));
  BITLANE_ASSIGN_OR_RETURN(const Tensor known, Known(*this, role, tensor));
  if (!Reserve(tensor.type.count() * sizeof(int64_t))) return status();
  std::vector<int64_t> values(tensor.type.count());
  for (int64_t i = 0; int64_t& value : values) {
    // No size comes near these bounds, and within them sums and products of two values cannot overflow.
    value = std::clamp<int64_t>(known.constant_ref().Integer(i++), INT32_MIN, INT32_MAX);
  }
  return values;
}

absl::StatusOr<std::vector<int64_t>> Operator::KnownIntegers(std::string_view role, const Tensor& tensor,
                                                             int64_t count) {
  if (tensor.type.count() != count)
    return ModelError(role, " is ", Describe(tensor), "; expected ", count, " elements");
  return KnownIntegers(role, tensor);
}

absl::StatusOr<int> Operator::KnownAxis(const Tensor& tensor, int rank) {
  BITLANE_ASSIGN_OR_RETURN(const std::vector<int64_t> axis, KnownIntegers("axis", tensor, 1));
  return ResolveAxis(axis[0], rank);
}

absl::StatusOr<std::vector<int>> Operator::KnownAxes(const Tensor& tensor, int rank) {
  BITLANE_ASSIGN_OR_RETURN(const std::vector<int64_t> listed, KnownIntegers("axes", tensor));
  std::vector<int> axes;
  for (const int64_t axis : listed) {
    BITLANE_ASSIGN_OR_RETURN(axes.emplace_back(), ResolveAxis(axis, rank));
  }
  return axes;
}

absl::StatusOr<Shape> Operator::Sizes(const Tensor& tensor, const Shape& declared) {
  BITLANE_RETURN_IF_ERROR(ops::CheckInteger("shape", tensor));
  if (tensor.constant || HasOpenShape(*this) || tensor.type.count() != std::ssize(declared)) {
    if (tensor.type.count() > kMaxRank) return PastLimit("rank", kMaxRank, "shape is ", Describe(tensor));
    BITLANE_ASSIGN_OR_RETURN(const Tensor known, Known(*this, "shape", tensor, declared));
    return KnownIntegers("shape", known);
  }
  const Tensor given = Reshape(Cast(tensor, ElementType::kInt64), {std::ssize(declared)});
  const Tensor agrees = Binary(BinaryKind::kEqual, given, Integers(ElementType::kInt64, declared));
  const Tensor left_open = Binary(BinaryKind::kEqual, given, -1);
  const std::string otherwise = absl::StrCat(Describe(tensor), " gives other sizes than the model declares; expected [",
                                             absl::StrJoin(declared, ", "), "]");
  Require(Binary(BinaryKind::kOr, agrees, left_open), otherwise);
  return declared;
}

absl::Status Operator::CheckWindowFits(const Window& window, int64_t height, int64_t width) const {
  const Tensor& x = input(0);
  const bool fits = window.y.OutputSize(x.size(1), height) > 0 && window.x.OutputSize(x.size(2), width) > 0;
  if (fits || x.rank() != 4 || output().type.count() == 0) return absl::OkStatus();
  return ModelError("input ", Describe(x), " is smaller than the window; expected at least ", window.y.Extent(height),
                    " by ", window.x.Extent(width), " pixels");
}

Tensor Operator::OutputZero() {
  return Scalar(output().element(), output().is_quantized() ? AffineOf(output()).zero_point : 0);
}

Affine Operator::AffineOf(const Tensor& tensor) {
  const Affine affine = AffineOfWeights(tensor);
  if (affine.scale > 0) return affine;
  Check(ModelError(RoleOf(tensor), " ", Describe(tensor), " has the scale ", affine.scale,
                   "; expected a positive number"));
  return {};
}

Affine Operator::AffineOfWeights(const Tensor& tensor) {
  const std::string_view role = RoleOf(tensor);
  if (!tensor.quantization) {
    Check(ModelError(role, " ", Describe(tensor), " has ", tensor.scales.size(), " scales; expected 1"));
    return {};
  }
  const auto [scale, zero_point] = *tensor.quantization;
  // A zero point of 128 is a slip that the references accept; for an output it is merely added.
  const bool slipped = !tensor.present() && tensor.element() == ElementType::kInt8 && zero_point == 128;
  if (!slipped) Check(ops::CheckZeroPoint(absl::StrCat(role, " ", Describe(tensor)), zero_point, tensor.element()));
  return status().ok() ? Affine{scale, static_cast<int32_t>(zero_point)} : Affine{};
}

Requantization Operator::ToOutput(Scale scale, fb::Activation activation) {
  const Affine affine = AffineOf(output());
  const auto bounds = ActivationBounds(activation);
  const auto [min, max] = Check(bounds.status()) ? *bounds : std::pair<float, float>();
  return {.type = output().element(),
          .rounding = arithmetic().rounding,
          .scales = {scale},
          .zero_point = affine.zero_point,
          .min = QuantizeBound(min, affine, output().element()),
          .max = QuantizeBound(max, affine, output().element())};
}

Requantization Operator::ToOutput(double factor, fb::Activation activation) {
  return ToOutput(FixedPoint(factor), activation);
}

Tensor Operator::Activate(const Tensor& x, fb::Activation activation) {
  const auto bounds = ActivationBounds(activation);
  if (!Check(bounds.status())) return {};
  const auto [min, max] = *bounds;
  if (x.is_float()) return Clamp(x, std::max(min, -FLT_MAX), std::min(max, FLT_MAX));
  if (std::isinf(min)) return x;
  if (!output().is_quantized()) {
    const Tensor raised = Binary(BinaryKind::kMaximum, x, QuantizeBound(min, {}, x.element()));
    return std::isinf(max) ? raised : Binary(BinaryKind::kMinimum, raised, max);
  }
  const Affine affine = AffineOf(output());
  return Clamp(x, QuantizeBound(min, affine, x.element()), QuantizeBound(max, affine, x.element()));
}

Tensor ActivateFloats(Emitter& emitter, const Tensor& x, fb::Activation activation) {
  if (activation == fb::Activation::NONE) return x;
  if (activation == fb::Activation::TANH) return emitter.Unary(UnaryKind::kTanh, x);
  if (activation == fb::Activation::SIGN_BIT) {
    const Tensor bits = emitter.Add(ops::Reshape{x.shape(), ElementType::kInt32}, {x});
    return emitter.Cast(emitter.Binary(BinaryKind::kShiftRightLogical, bits, 31), ElementType::kFloat32);
  }
  const auto bounds = ActivationBounds(activation);
  return emitter.Check(bounds.status()) ? emitter.Clamp(x, bounds->first, bounds->second) : Tensor();
}

absl::StatusOr<int> ResolveAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) return ModelError("axis is ", axis, "; expected one of ", rank, " axes");
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

absl::StatusOr<WindowAxis> SlidingWindow(fb::Padding padding, int64_t size, int64_t taps, int32_t stride,
                                         int32_t dilation) {
  WindowAxis axis = {.stride = stride, .dilation = dilation};
  BITLANE_RETURN_IF_ERROR(ops::CheckWindowAxis(axis));
  if (taps < 1 || axis.Extent(taps) > INT32_MAX) {
    return ModelError("the window covers ", axis.Extent(taps), " positions; expected 1 to ", INT32_MAX);
  }
  if (padding == fb::Padding::VALID) return axis;
  if (padding != fb::Padding::SAME)
    return ModelError("padding is ", static_cast<int>(padding), "; expected SAME or VALID");
  const int64_t outputs = (size + stride - 1) / stride;
  const auto total = static_cast<int32_t>(std::max<int64_t>((outputs - 1) * stride + axis.Extent(taps) - size, 0));
  axis.pad_before = total / 2;
  axis.pad_after = total - total / 2;
  return axis;
}

int32_t QuantizeBound(float bound, const Affine& affine, ElementType type) {
  const auto least = static_cast<double>(std::max<int64_t>(Traits(type).min, INT32_MIN));
  const auto greatest = static_cast<double>(std::min<int64_t>(Traits(type).max, INT32_MAX));
  return static_cast<int32_t>(
      std::clamp(affine.zero_point + double{std::round(bound / affine.scale)}, least, greatest));
}

}  // namespace bitlane::tflite
