// What the recurrent operators share. A sequence is [time, batch, depth] if it is time-major, else [batch, time,
// depth].
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/tflite/inner_graph.h"
#include "graph/tflite/operator.h"

namespace bitlane::tflite {

// An operand that holds state, under `shape`.
Tensor ReadState(Operator& op, size_t input, const Shape& shape);
void WriteState(Operator& op, size_t input, const Tensor& value);

// The requantized product of x [rows, depth] and weights [size, depth], plus an optional int32 bias.
Tensor IntegerDense(Emitter& emitter, const Tensor& x, int32_t zero_point, const Tensor& weights, const Tensor& bias,
                    Requantization output);

// Every step of a sequence as rows: [time * batch, depth].
Tensor TimeMajorRows(Emitter& emitter, const Tensor& sequence, bool time_major);

// Gives the next states from one step's rows, [batch, depth], and the present states.
using Cell = absl::FunctionRef<std::vector<Tensor>(InnerGraph& graph, const Tensor& rows, std::vector<Tensor> states)>;

// Runs `cell` over TimeMajorRows, and updates `states`, each [batch, size]. Returns the sequence of the first state.
Tensor Recur(Operator& op, const Tensor& rows, bool time_major, std::vector<Tensor>& states, Cell cell);

}  // namespace bitlane::tflite
