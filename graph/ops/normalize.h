#pragma once

#include <cstdint>
#include <string_view>

#include "base/requantization.h"
#include "graph/op.h"

// Ops that normalize each row, which is the innermost axis. The output has the input's shape. Where a table is indexed
// by distance, that is the row's greatest value minus the element.
namespace bitlane::ops {

// exp(beta * input) over its sum, in float32.
struct Softmax {
  static constexpr std::string_view kName = "Softmax";
  Inferred Infer(Operands inputs) const;

  float beta = 1;
};

// Probabilities that span the whole of `type`, which has 8 or 16 bits.
//   input of 8 bits, exponentials by distance (int32 [256], in Q0, the first of them one)
struct Softmax8 {
  static constexpr std::string_view kName = "Softmax8";
  Inferred Infer(Operands inputs) const;

  ElementType type = ElementType::kInt8;
};

// Probabilities at a scale of 2^-15, which both tables have too.
//   int16 input, exponentials by distance (int16 [65536]), 1 / (1 + i / 65536) (int16 [65536])
struct Softmax16 {
  static constexpr std::string_view kName = "Softmax16";
  Inferred Infer(Operands inputs) const;
};

// Logarithms of probabilities at a scale of 1/16, with the type's greatest value as the zero point.
//   input of 8 bits, exponents by distance (int32 [256], in Q5, the first of them 0)
// An exponent of INT32_MIN stands for minus infinity.
struct LogSoftmax8 {
  static constexpr std::string_view kName = "LogSoftmax8";
  Inferred Infer(Operands inputs) const;
};

// Rows of 8 bits brought to length 1, at a scale of 1/128, with the middle of the type as the zero point.
struct L2Normalize8 {
  static constexpr std::string_view kName = "L2Normalize8";
  Inferred Infer(Operands inputs) const;

  int32_t input_zero_point = 0;
  Rounding rounding = Rounding::kDouble;
};

}  // namespace bitlane::ops
