#pragma once

#include <array>

#include "base/lstm_params.h"
#include "graph/tflite/recurrent/lstm.h"

namespace bitlane::tflite {

// What the scales of an integer LSTM come to.
struct LstmScaling {
  IntegerLstmParams params;
  std::array<float, kLstmGateCount> gate_scales;  // Of each gate's sum.
  Affine output;                                  // Of the output before any projection.
  int cell_exponent;                              // The cell's scale is about 2 to this power.
  Tensor sigmoid, tanh, cell_tanh;                // The tables.
};

// For an LSTM of int8 with peepholes, a projection, layer normalization or coupled gates, which only TensorFlow Lite
// has. Returns the hidden state's sequence and updates the states.
Tensor EmitExtendedLstm(Operator& op, Lstm& lstm, const LstmScaling& scaling);

}  // namespace bitlane::tflite
