#pragma once

#include <cstdint>
#include <vector>

#include "graph/value.h"

namespace bitlane::tflite {

// The precision that the file gives a tensor of floats. All are held and computed as float32.
enum class FloatFormat : uint8_t { kFloat32, kFloat16, kBfloat16, kFloat8 };

// What a tensor of int64 stands for.
enum class BitsOf : uint8_t { kItself, kFloat64, kUint64 };

// A value of the graph that is being built, with all that the file says of it.
struct Tensor : Value {
  ValueId id = -1;  // -1 for an omitted operand, an output that is only declared, and the result of a failed step.

  // One of each, one for each position along `quantized_axis`, or none. `quantization` is set if there is one.
  std::vector<float> scales = {};
  std::vector<int64_t> zero_points = {};
  int quantized_axis = 0;

  bool complex = false;                              // If so, its innermost axis holds the real and the imaginary part.
  FloatFormat float_format = FloatFormat::kFloat32;  // That holds each of its values exactly.
  BitsOf bits_of = BitsOf::kItself;

  bool present() const { return id >= 0; }
  ElementType element() const { return type.element; }
  const Shape& shape() const { return type.shape; }
  int rank() const { return type.rank(); }
  bool is_float() const { return type.element == ElementType::kFloat32; }

  // Whether arithmetic on it goes through its scale. Wider integers are taken as they are.
  bool is_quantized() const { return !scales.empty() && Traits(type.element).bits <= 16; }

  // A negative axis counts from the end. An axis that the tensor lacks has size 1, as in broadcasting.
  int64_t size(int axis) const {
    if (axis < -rank() || axis >= rank()) return 1;
    return type.shape[axis < 0 ? axis + rank() : axis];
  }
};

}  // namespace bitlane::tflite
