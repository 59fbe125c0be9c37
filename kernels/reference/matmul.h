#pragma once

#include "base/tensor_ref.h"
#include "kernels/reference/products.h"

namespace bitlane::reference {

// input [..., M, K], weights [..., K, N], output [..., M, N]; the leading axes broadcast. Returns as SumProducts does.
bool MatMul(const Factors& factors, TensorRef output, bool checked);

}  // namespace bitlane::reference
