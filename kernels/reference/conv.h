#pragma once

#include "base/conv_params.h"
#include "base/tensor_ref.h"

namespace bitlane::reference {

// The convolution of ConvParams. input [N, H, W, C], filter [O, KH, KW, C / groups], bias [O], output [N, OH, OW, O].
// With `checked`, returns whether every partial sum, the bias added last, fitted the bias's type; else true.
bool Conv(const ConvParams& params, ConstTensorRef input, ConstTensorRef filter, ConstTensorRef bias, TensorRef output,
          bool checked);

// The same, but input position i and tap k add to output position i * stride + k - pad_before.
bool TransposeConv(const ConvParams& params, ConstTensorRef input, ConstTensorRef filter, ConstTensorRef bias,
                   TensorRef output, bool checked);

}  // namespace bitlane::reference
