#pragma once

#include <cstdint>

#include "base/requantization.h"
#include "base/tensor_ref.h"

// Each kernel normalizes along the innermost axis. The tables and scales are those of graph/ops/normalize.h.
namespace bitlane::reference {

void Softmax(float beta, ConstTensorRef input, TensorRef output);
void Softmax8(ConstTensorRef input, const int32_t* exponentials, TensorRef output);
void Softmax16(ConstTensorRef input, const int16_t* exponentials, const int16_t* reciprocals, TensorRef output);
void LogSoftmax8(ConstTensorRef input, const int32_t* exponents, TensorRef output);
void L2Normalize8(int32_t zero_point, Rounding rounding, ConstTensorRef input, TensorRef output);

}  // namespace bitlane::reference
