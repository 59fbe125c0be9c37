#include "graph/ops/interpolated_lookup.h"

#include "graph/ops/checks.h"

namespace bitlane::ops {

Inferred InterpolatedLookup::Infer(Operands inputs) const {
  BITLANE_RETURN_IF_ERROR(CheckCount(inputs, 2));
  BITLANE_RETURN_IF_ERROR(CheckElement("input", *inputs[0], {ElementType::kInt16}));
  BITLANE_RETURN_IF_ERROR(CheckElement("table", *inputs[1], {ElementType::kInt16}));
  BITLANE_RETURN_IF_ERROR(CheckShape("table", *inputs[1], {513}));
  return OneOutput(ElementType::kInt32, inputs[0]->type.shape);
}

}  // namespace bitlane::ops
