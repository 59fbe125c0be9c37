// Layers that take and give float32, whose weights may be quantized.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "graph/tflite/emitter.h"

namespace bitlane::tflite {

// Fails unless `weights` has one scale, or one for each of `channels`.
absl::Status CheckScaleCount(const Tensor& weights, int64_t channels);

// Weights of float32, or quantized ones with one scale, as float32.
Tensor RealWeights(Emitter& emitter, const Tensor& weights);

// Dynamic-range arithmetic. Each position along the first `row_axes` axes of `x` is quantized on its own, and
// `multiply` gives the int32 sums of that and the weights. The weights' scales lie along the sums' innermost axis.
Tensor DynamicRange(Emitter& emitter, const Tensor& x, int row_axes, bool asymmetric, const Tensor& weights,
                    absl::FunctionRef<Tensor(const Tensor& x, const Tensor& weights)> multiply);

// x [rows, depth] times the transpose of weights [units, depth], plus a bias [units] that may be absent.
Tensor Dense(Emitter& emitter, const Tensor& x, const Tensor& weights, const Tensor& bias, bool asymmetric);

}  // namespace bitlane::tflite
