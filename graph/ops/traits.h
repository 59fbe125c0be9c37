// Questions about ops that both rewrites and backends ask.
#pragma once

#include "graph/op.h"

namespace bitlane::ops {

// Whether the op's second input is a table.
bool IsLookup(const Op& op);

// Whether each output element depends only on the inputs' elements at its position. A table aside.
bool IsPointwise(const Op& op);

// Whether it is also the same function at every position, as a Rescale with a scale for each channel is not.
bool IsUniformPointwise(const Op& op);

// Whether it is the clamp to [-FLT_MAX, FLT_MAX] with which TFLite ends its float arithmetic.
bool IsFiniteClamp(const Op& op);

bool IsMatMul(const Op& op);   // Strided or not.
bool IsSoftmax(const Op& op);  // Of any element type.

}  // namespace bitlane::ops
