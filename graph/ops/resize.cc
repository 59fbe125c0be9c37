#include "graph/ops/resize.h"

#include <vector>

#include "graph/ops/checks.h"

namespace bitlane::ops {
namespace {

absl::Status CheckTaps(const std::vector<ResizeTap>& taps, int64_t size) {
  for (const ResizeTap& tap : taps) {
    for (const int32_t position : tap.positions) {
      if (position < 0 || position >= size) {
        return ModelError("samples position ", position, "; expected one of the input's ", size);
      }
    }
    if (!(tap.fraction > -1 && tap.fraction < 2))
      return ModelError("samples ", tap.fraction, " past a position; expected -1 to 2");
  }
  return absl::OkStatus();
}

}  // namespace

Inferred Bilinear::Infer(Operands inputs) const {
  using enum ElementType;
  BITLANE_RETURN_IF_ERROR(CheckCount(inputs, 1));
  const Value& input = *inputs[0];
  BITLANE_RETURN_IF_ERROR(CheckElement("input", input, {kInt8, kUint8, kInt16, kFloat32}));
  BITLANE_RETURN_IF_ERROR(CheckRank("input", input, 4));
  const Shape& in = input.type.shape;
  BITLANE_RETURN_IF_ERROR(CheckTaps(rows, in[1]));
  BITLANE_RETURN_IF_ERROR(CheckTaps(columns, in[2]));
  return OneOutput(input.type.element, {in[0], std::ssize(rows), std::ssize(columns), in[3]});
}

}  // namespace bitlane::ops
