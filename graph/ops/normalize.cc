#include "graph/ops/normalize.h"

#include <initializer_list>

#include "graph/ops/checks.h"

namespace bitlane::ops {
namespace {

using enum ElementType;

// The operands are an input and `tables` tables, each with an entry for every value of the input's type.
Inferred InferRows(Operands inputs, std::initializer_list<ElementType> allowed, size_t tables = 0,
                   ElementType entry = kInt32) {
  BITLANE_RETURN_IF_ERROR(CheckCount(inputs, 1 + tables));
  const Value& input = *inputs[0];
  BITLANE_RETURN_IF_ERROR(CheckElement("input", input, allowed));
  if (input.type.rank() == 0) return ModelError("input is ", Describe(input), "; expected at least one axis");
  for (const Value* table : inputs.subspan(1)) {
    BITLANE_RETURN_IF_ERROR(CheckElement("table", *table, {entry}));
    BITLANE_RETURN_IF_ERROR(CheckShape("table", *table, {int64_t{1} << Traits(input.type.element).bits}));
  }
  return OneOutput(input.type.element, input.type.shape);
}

}  // namespace

Inferred Softmax::Infer(Operands inputs) const { return InferRows(inputs, {kFloat32}); }

Inferred Softmax8::Infer(Operands inputs) const {
  BITLANE_ASSIGN_OR_RETURN(auto outputs, InferRows(inputs, {kInt8, kUint8}, 1));
  outputs[0].element = type;
  BITLANE_RETURN_IF_ERROR(CheckElement("output", {.type = outputs[0]}, {kInt8, kUint8, kInt16}));
  return outputs;
}

Inferred Softmax16::Infer(Operands inputs) const { return InferRows(inputs, {kInt16}, 2, kInt16); }

Inferred LogSoftmax8::Infer(Operands inputs) const { return InferRows(inputs, {kInt8, kUint8}, 1); }

Inferred L2Normalize8::Infer(Operands inputs) const {
  BITLANE_ASSIGN_OR_RETURN(auto outputs, InferRows(inputs, {kInt8, kUint8}));
  BITLANE_RETURN_IF_ERROR(CheckZeroPoint("input", input_zero_point, outputs[0].element));
  return outputs;
}

}  // namespace bitlane::ops
