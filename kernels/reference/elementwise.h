// Operands broadcast to the output's shape. arithmetic.h gives the meaning of each kind.
#pragma once

#include "base/elementwise_kinds.h"
#include "base/tensor_ref.h"

namespace bitlane::reference {

// Returns whether every result was defined.
bool Unary(UnaryKind kind, ConstTensorRef input, TensorRef output);

// With `checked`, returns whether every result was defined.
bool Binary(BinaryKind kind, ConstTensorRef a, ConstTensorRef b, TensorRef output, bool checked);

void Select(ConstTensorRef condition, ConstTensorRef if_true, ConstTensorRef if_false, TensorRef output);

// NaN stays NaN. Integer bounds fit the type.
void Clamp(double min, double max, ConstTensorRef input, TensorRef output);

// Integers wrap. Floats round to nearest, ties to even, and saturate; NaN gives 0. Nonzero is true.
void Cast(ConstTensorRef input, TensorRef output);

// int16 to int32 by a table of 513 int16 entries. Returns whether every slope that it used fitted int16.
bool InterpolatedLookup(ConstTensorRef input, ConstTensorRef table, TensorRef output);

}  // namespace bitlane::reference
