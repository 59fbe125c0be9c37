// Pointwise functions of tensors of 8 or 16 bits, which are worked out for every value at load.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "graph/tflite/operator.h"

namespace bitlane::tflite {

// function(x), clamped to the type of `x`.
Tensor MapIntegers(Operator& op, const Tensor& x, absl::FunctionRef<int64_t(int32_t)> function);

// A real function from the first input to the first output, as the references tabulate it: every value of 8 bits, or
// a Curve of 16.
Tensor MapReals(Operator& op, absl::FunctionRef<float(float)> function);

// A function of an int16, sampled at 513 points and interpolated between them.
class Curve {
 public:
  // All arithmetic is done in Real, which is float or double. The output's zero point is 0.
  template <typename Real>
  Curve(const Arithmetic& arithmetic, Real input_scale, int32_t input_zero_point, Real output_scale,
        std::type_identity_t<absl::FunctionRef<Real(Real)>> function);

  int16_t operator()(int32_t x) const;

 private:
  std::array<int16_t, 513> samples_ = {};
};

// Truncates into 32 bits. NaN gives the least value.
int32_t SaturatingTruncate(double value);

}  // namespace bitlane::tflite
