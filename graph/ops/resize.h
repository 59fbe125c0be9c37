#pragma once

#include <string_view>

#include "base/resize_params.h"
#include "graph/op.h"

namespace bitlane::ops {

// Of 8 or 16 bits, or float32.
//   input [N, H, W, C]  ->  [N, rows, columns, C]
struct Bilinear : BilinearParams {
  static constexpr std::string_view kName = "Bilinear";
  Inferred Infer(Operands inputs) const;
};

}  // namespace bitlane::ops
