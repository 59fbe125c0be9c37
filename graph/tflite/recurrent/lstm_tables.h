#pragma once

#include <cstdint>

#include "graph/tflite/emitter.h"

namespace bitlane::tflite {

// Which pair of functions of sigmoid16.h.
enum class Activations : uint8_t { kInterpolated, kSeries };

// The scale of a gate's argument is 2^kGateExponent.
inline constexpr int kGateExponent = -12;

// Whether there is a tanh for arguments with a scale of 2^exponent.
bool HasTanh(Activations activations, int exponent);

// Each is int16 [65536], indexed from -32768, and is computed once in a process.
Tensor SigmoidTable(Emitter& emitter, Activations activations);
Tensor TanhTable(Emitter& emitter, Activations activations, int exponent);

}  // namespace bitlane::tflite
