#include "graph/tflite/tables.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "graph/ops/quantized.h"

namespace bitlane::tflite {

int32_t SaturatingTruncate(double value) {
  return value > INT32_MIN ? static_cast<int32_t>(std::min<double>(value, INT32_MAX)) : INT32_MIN;
}

Tensor MapIntegers(Operator& op, const Tensor& x, absl::FunctionRef<int64_t(int32_t)> function) {
  if (!op.Expect(x, {ElementType::kInt8, ElementType::kUint8, ElementType::kInt16})) return {};
  const ElementTraits& traits = Traits(x.element());
  std::vector<int64_t> table;
  for (auto value = static_cast<int32_t>(traits.min); value <= traits.max; ++value) {
    table.push_back(std::clamp(function(value), traits.min, traits.max));
  }
  return op.Add(ops::Lookup{}, {x, op.Integers(x.element(), table)});
}

Tensor MapReals(Operator& op, absl::FunctionRef<float(float)> function) {
  const Tensor& x = op.input(0);
  const Affine in = op.AffineOf(x), out = op.AffineOf(op.output());
  if (x.element() == ElementType::kInt16) {
    const Curve curve(op.arithmetic(), in.scale, in.zero_point, out.scale, function);
    return MapIntegers(op, x, [&](int32_t value) { return curve(value) + out.zero_point; });
  }
  return MapIntegers(op, x, [&](int32_t value) {
    const float real = function(in.scale * static_cast<float>(value - in.zero_point));
    return int64_t{SaturatingTruncate(std::round(real * (1 / out.scale)))} + out.zero_point;
  });
}

template <typename Real>
Curve::Curve(const Arithmetic& arithmetic, Real input_scale, int32_t input_zero_point, Real output_scale,
             std::type_identity_t<absl::FunctionRef<Real(Real)>> function) {
  const Real first = input_scale * static_cast<Real>(INT16_MIN - input_zero_point);
  const Real last = input_scale * static_cast<Real>(INT16_MAX - input_zero_point);
  const Real step = (last - first) / 512, gain = 65536 / (output_scale * INT16_MAX - output_scale * INT16_MIN);
  const auto at = [&](Real x) { return function(x) * gain; };
  const auto point = [&](int i) { return arithmetic.MultiplyAdd(static_cast<Real>(i), step, first); };
  const auto narrow = [](Real y) {
    // Where the function overflows, the sample is NaN, which the references convert to 0.
    return static_cast<int16_t>(std::isnan(y) ? 0 : std::clamp(SaturatingTruncate(y), INT16_MIN, INT16_MAX));
  };
  for (int i = 0; i < 512; ++i) {
    // Each sample is moved by half of the error that interpolation makes midway to the next.
    const Real x = point(i), sample = std::round(at(x));
    const Real interpolated = std::round(arithmetic.MultiplyAdd(function(point(i + 1)), gain, sample) / 2);
    samples_[i] = narrow(sample - std::round((interpolated - std::round(at(x + step / 2))) / 2));
  }
  samples_[512] = narrow(std::round(at(last)));
}

template Curve::Curve(const Arithmetic&, float, int32_t, float, absl::FunctionRef<float(float)>);
template Curve::Curve(const Arithmetic&, double, int32_t, double, absl::FunctionRef<double(double)>);

int16_t Curve::operator()(int32_t x) const {
  const int index = 256 + (x >> 7);
  const auto slope = static_cast<int16_t>(samples_[index + 1] - samples_[index]);  // It wraps in the references.
  return static_cast<int16_t>(samples_[index] + ShiftRoundingUp(int64_t{slope} * (x & 127), 7));
}

}  // namespace bitlane::tflite
