#include "graph/ops/elementwise.h"

#include <cmath>

#include "graph/ops/checks.h"

namespace bitlane::ops {
namespace {

using enum ElementType;

absl::Status CheckDomain(UnaryKind kind, const Value& input) {
  if (kind <= UnaryKind::kSign) return CheckNumeric("input", input);
  if (kind == UnaryKind::kNot && input.type.element == kBool) return absl::OkStatus();
  if (kind <= UnaryKind::kCountLeadingZeros) return CheckInteger("input", input);
  return CheckElement("input", input, {kFloat32});
}

absl::Status CheckDomain(BinaryKind kind, const Value& input) {
  if (kind <= BinaryKind::kMinimum) return CheckNumeric("input", input);
  if (IsComparison(kind) || (kind <= BinaryKind::kXor && input.type.element == kBool)) return absl::OkStatus();
  return CheckInteger("input", input);
}

bool Holds(ElementType type, double value) {
  return std::trunc(value) == value && value >= -0x1p63 && value < 0x1p63 && Fits(static_cast<int64_t>(value), type);
}

}  // namespace

Inferred Unary::Infer(Operands inputs) const {
  BITLANE_RETURN_IF_ERROR(CheckCount(inputs, 1));
  BITLANE_RETURN_IF_ERROR(CheckDomain(kind, *inputs[0]));
  return std::vector{inputs[0]->type};
}

Inferred Binary::Infer(Operands inputs) const {
  BITLANE_RETURN_IF_ERROR(CheckCount(inputs, 2));
  const ElementType element = inputs[0]->type.element;
  BITLANE_RETURN_IF_ERROR(CheckDomain(kind, *inputs[0]));
  BITLANE_RETURN_IF_ERROR(CheckElement("second input", *inputs[1], {element}));
  BITLANE_ASSIGN_OR_RETURN(Shape shape, BroadcastShape(inputs));
  return OneOutput(IsComparison(kind) ? kBool : element, std::move(shape));
}

Inferred Select::Infer(Operands inputs) const {
  BITLANE_RETURN_IF_ERROR(CheckCount(inputs, 3));
  BITLANE_RETURN_IF_ERROR(CheckElement("condition", *inputs[0], {kBool}));
  BITLANE_RETURN_IF_ERROR(CheckElement("third input", *inputs[2], {inputs[1]->type.element}));
  BITLANE_ASSIGN_OR_RETURN(Shape shape, BroadcastShape(inputs));
  return OneOutput(inputs[1]->type.element, std::move(shape));
}

Inferred Clamp::Infer(Operands inputs) const {
  BITLANE_RETURN_IF_ERROR(CheckCount(inputs, 1));
  BITLANE_RETURN_IF_ERROR(CheckNumeric("input", *inputs[0]));
  const ElementType element = inputs[0]->type.element;
  if (!(min <= max) || (element != kFloat32 && !(Holds(element, min) && Holds(element, max)))) {
    return ModelError("clamps to [", min, ", ", max, "]; expected a range of ", Traits(element).name, " values");
  }
  return std::vector{inputs[0]->type};
}

Inferred Cast::Infer(Operands inputs) const {
  BITLANE_RETURN_IF_ERROR(CheckCount(inputs, 1));
  return OneOutput(type, inputs[0]->type.shape);
}

Inferred Require::Infer(Operands inputs) const {
  BITLANE_RETURN_IF_ERROR(CheckCount(inputs, 1));
  BITLANE_RETURN_IF_ERROR(CheckElement("condition", *inputs[0], {kBool}));
  return std::vector<TensorType>();
}

}  // namespace bitlane::ops
