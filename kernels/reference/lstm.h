#pragma once

#include <cstdint>

#include "base/lstm_params.h"
#include "base/tensor_ref.h"

namespace bitlane::reference {

// What an integer LSTM has learned, with the gates' rows stacked, and its activations.
struct LstmLayer {
  const int8_t* input_weights;      // [4 H, I]
  const int8_t* recurrent_weights;  // [4 H, H]
  ConstTensorRef bias;              // [4 H]
  const int16_t* sigmoid_table;     // Each table is [65536], indexed from -32768.
  const int16_t* tanh_table;
  const int16_t* cell_table;
};

// Runs the steps of IntegerLstmParams over `input`, [batch, time, I] or [time, batch, I], and writes every step's h to
// `output`. `hidden` and `cell`, both [batch, H], hold the state before and after.
void IntegerLstm(const IntegerLstmParams& params, const LstmLayer& layer, ConstTensorRef input, TensorRef output,
                 TensorRef hidden, int16_t* cell);

// Input and output are int16 [rows, H], and `weights` and `bias` [H].
void LayerNormalize16(const LayerNormalize16Params& params, ConstTensorRef input, const int16_t* weights,
                      const int32_t* bias, int16_t* output);

}  // namespace bitlane::reference
