#pragma once

#include <string_view>

#include "base/resize_params.h"
#include "graph/op.h"

namespace bitlane::ops {

// A float32 accumulator takes float32 or uint8 and gives the same. One of 32, 48 or 64 bits takes int8 or int16.
//   input [N, H, W, C]  ->  [N, rows, columns, C]
struct Bilinear : BilinearParams {
  static constexpr std::string_view kName = "Bilinear";
  Inferred Infer(Operands inputs) const;
};

}  // namespace bitlane::ops
