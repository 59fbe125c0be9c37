// complex64, float64 and uint64, for which the graph has no element types. A complex tensor is float32 with an
// innermost axis more, and the other two are their bits, as int64. So only the operators that know this may see them.
#pragma once

#include <string_view>

#include "graph/tflite/operator.h"

namespace bitlane::tflite {

// Fails if the operator has an operand of these types that it would misread. An operator that only moves elements gets
// its complex operands packed.
absl::Status AdmitWideOperands(std::string_view name, Operator& op);

// The same bytes as another type of whole bytes. The parts of a wider element lie along the narrower tensor's innermost
// axis, lowest first.
Tensor Reinterpret(Emitter& emitter, const Tensor& x, ElementType element);

}  // namespace bitlane::tflite
