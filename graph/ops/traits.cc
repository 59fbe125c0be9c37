#include "graph/ops/traits.h"

#include <cfloat>

#include "graph/ops/elementwise.h"
#include "graph/ops/interpolated_lookup.h"
#include "graph/ops/matmul.h"
#include "graph/ops/normalize.h"
#include "graph/ops/quantized.h"
#include "graph/ops/strided_matmul.h"

namespace bitlane::ops {

bool IsLookup(const Op& op) { return op.IsOneOf<Lookup, InterpolatedLookup>(); }

bool IsPointwise(const Op& op) {
  return op.IsOneOf<Binary, Clamp, Unary, Select, Cast, QuantizedAdd, QuantizedMul, QuantizedDiv, Rescale, Quantize,
                    Dequantize>() ||
         IsLookup(op);
}

bool IsUniformPointwise(const Op& op) {
  const auto* rescale = op.As<Rescale>();
  return rescale != nullptr ? rescale->output.scales.size() == 1 : IsPointwise(op);
}

bool IsFiniteClamp(const Op& op) {
  const auto* clamp = op.As<Clamp>();
  return clamp != nullptr && clamp->min == -FLT_MAX && clamp->max == FLT_MAX;
}

bool IsMatMul(const Op& op) { return op.IsOneOf<MatMul, StridedMatMul>(); }

bool IsSoftmax(const Op& op) { return op.IsOneOf<Softmax, Softmax8, Softmax16>(); }

}  // namespace bitlane::ops
