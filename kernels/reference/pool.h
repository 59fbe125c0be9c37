// input [N, H, W, C] and output [N, OH, OW, C] have one type.
#pragma once

#include "base/pool_params.h"
#include "base/tensor_ref.h"

namespace bitlane::reference {

// NaN spreads.
void MaxPool(const PoolWindow& pool, ConstTensorRef input, TensorRef output);

// Sums integers without overflow, and returns whether every sum would have fitted 32 bits.
bool AveragePool(const AveragePoolParams& params, ConstTensorRef input, TensorRef output);

}  // namespace bitlane::reference
