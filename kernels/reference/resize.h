#pragma once

#include "base/resize_params.h"
#include "base/tensor_ref.h"

namespace bitlane::reference {

// The interpolation of BilinearParams. input [N, H, W, C], output [N, rows, columns, C].
void Bilinear(const BilinearParams& params, ConstTensorRef input, TensorRef output);

}  // namespace bitlane::reference
