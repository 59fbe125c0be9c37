#include "graph/ops/float_math.h"

#include "graph/ops/checks.h"

namespace bitlane::ops {
namespace {

Inferred LikeFloatInputs(Operands inputs, size_t count) {
  BITLANE_RETURN_IF_ERROR(CheckCount(inputs, count));
  for (const Value* input : inputs) {
    BITLANE_RETURN_IF_ERROR(CheckElement("input", *input, {ElementType::kFloat32}));
    BITLANE_RETURN_IF_ERROR(CheckShape("input", *input, inputs[0]->type.shape));
  }
  return std::vector{inputs[0]->type};
}

}  // namespace

Inferred RoundToHalf::Infer(Operands inputs) const { return LikeFloatInputs(inputs, 1); }

Inferred WidenHalf::Infer(Operands inputs) const {
  BITLANE_RETURN_IF_ERROR(CheckCount(inputs, 1));
  BITLANE_RETURN_IF_ERROR(CheckElement("input", *inputs[0], {ElementType::kUint16}));
  return OneOutput(ElementType::kFloat32, inputs[0]->type.shape);
}

Inferred NarrowToHalf::Infer(Operands inputs) const {
  BITLANE_RETURN_IF_ERROR(LikeFloatInputs(inputs, 1).status());
  return OneOutput(ElementType::kUint16, inputs[0]->type.shape);
}

Inferred WidenToDouble::Infer(Operands inputs) const {
  BITLANE_RETURN_IF_ERROR(CheckCount(inputs, 1));
  return OneOutput(ElementType::kInt64, inputs[0]->type.shape);
}

Inferred NarrowDouble::Infer(Operands inputs) const {
  BITLANE_RETURN_IF_ERROR(CheckCount(inputs, 1));
  BITLANE_RETURN_IF_ERROR(CheckElement("input", *inputs[0], {ElementType::kInt64}));
  return OneOutput(type, inputs[0]->type.shape);
}

Inferred Atan2::Infer(Operands inputs) const { return LikeFloatInputs(inputs, 2); }

}  // namespace bitlane::ops
