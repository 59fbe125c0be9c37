#pragma once

#include "base/elementwise_kinds.h"
#include "base/tensor_ref.h"

namespace bitlane::reference {

// Combines the input, in row-major order, over the axes where the output has size 1. NaN spreads, and integers wrap.
// Returns whether every partial sum fitted.
bool Reduce(ReduceKind kind, ConstTensorRef input, TensorRef output);

// The first position along `axis` of a NaN, or else of the greatest (or least) value. That axis is not empty.
void ArgMax(int axis, bool least, ConstTensorRef input, TensorRef output);

}  // namespace bitlane::reference
