#include "graph/ops/resize.h"

#include <cmath>
#include <vector>

#include "graph/ops/checks.h"

namespace bitlane::ops {
namespace {

absl::Status CheckTaps(const std::vector<ResizeTap>& taps, int64_t size) {
  for (const auto& [positions, weights] : taps) {
    for (const size_t i : {0, 1}) {
      if (positions[i] < 0 || positions[i] >= size) {
        return ModelError("samples position ", positions[i], "; expected one of the input's ", size);
      }
      if (!(std::abs(weights[i]) <= 1 << 16)) return ModelError("a sample weighs ", weights[i], "; the limit is 65536");
    }
  }
  return absl::OkStatus();
}

}  // namespace

Inferred Bilinear::Infer(Operands inputs) const {
  using enum ElementType;
  BITLANE_RETURN_IF_ERROR(CheckCount(inputs, 1));
  const Value& input = *inputs[0];
  BITLANE_RETURN_IF_ERROR(CheckRank("input", input, 4));
  const Shape& in = input.type.shape;
  BITLANE_RETURN_IF_ERROR(CheckTaps(rows, in[1]));
  BITLANE_RETURN_IF_ERROR(CheckTaps(columns, in[2]));
  const Shape shape = {in[0], std::ssize(rows), std::ssize(columns), in[3]};
  if (accumulator == kFloat32) {
    BITLANE_RETURN_IF_ERROR(CheckElement("input", input, {kFloat32, kUint8}));
    return OneOutput(input.type.element, shape);
  }
  BITLANE_RETURN_IF_ERROR(CheckElement("input", input, {kInt8, kInt16}));
  BITLANE_RETURN_IF_ERROR(CheckElement("the sum", {.type = {accumulator, shape}}, {kInt32, kInt48, kInt64}));
  if (requantization) BITLANE_RETURN_IF_ERROR(CheckRequantization(*requantization, 1));
  return OneOutput(requantization ? requantization->type : accumulator, shape);
}

}  // namespace bitlane::ops
