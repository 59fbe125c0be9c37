// The operators that compute spectrograms.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <utility>
#include <vector>

#include "graph/tflite/dense.h"
#include "graph/tflite/lowering.h"

namespace bitlane::tflite {
namespace {

// The transform is a matrix product, which for a speech model's short frames the float backends do quickly.
constexpr int64_t kMaxFourierLength = 4096;

absl::Status RealFourier(Operator& op) {
  const Tensor& x = op.input(0);
  BITLANE_ASSIGN_OR_RETURN(const Shape lengths, op.KnownIntegers("lengths", op.input(1), 2));
  const int64_t length = lengths[1], bins = length / 2 + 1, samples = std::min(length, x.size(-1));
  if (x.rank() < 2 || samples < 1)
    return ModelError("transforms ", Describe(x), " at length ", length, "; expected rows of samples");
  if (lengths[0] != 1 || x.size(-2) != 1 || length > kMaxFourierLength) {
    return UnsupportedError("only single rows of up to ", kMaxFourierLength, " samples are transformed");
  }
  if (!op.Reserve(2 * bins * samples * sizeof(float))) return op.status();
  std::vector<float> waves(2 * bins * samples);
  for (int64_t bin = 0; bin < bins; ++bin) {
    for (int64_t i = 0; i < samples; ++i) {
      const double angle = -2 * std::numbers::pi * static_cast<double>(bin * i) / static_cast<double>(length);
      waves[2 * bin * samples + i] = static_cast<float>(std::cos(angle));
      waves[(2 * bin + 1) * samples + i] = static_cast<float>(std::sin(angle));
    }
  }
  const Tensor frames = op.Slice(op.Reshape(x, {x.type.count() / x.size(-1), x.size(-1)}), 1, 0, samples);
  const Tensor spectra = Dense(op, frames, op.Constant({ElementType::kFloat32, {2 * bins, samples}}, waves), {}, false);
  Shape shape = x.shape();
  shape.back() = bins;
  shape.push_back(2);
  return op.Finish(op.Reshape(spectra, std::move(shape)));
}

// 0 is the real part and 1 the imaginary.
Tensor Part(Operator& op, int64_t part) {
  const Tensor& x = op.input(0);
  if (!x.complex) {
    op.Check(ModelError("input is ", Describe(x), "; expected complex64"));
    return {};
  }
  return op.Reshape(op.Slice(x, x.rank() - 1, part, 1), Shape(x.shape().begin(), x.shape().end() - 1));
}

absl::Status Magnitude(Operator& op) {
  const auto square = [&](const Tensor& part) { return op.Binary(BinaryKind::kMultiply, part, part); };
  return op.Finish(op.Unary(UnaryKind::kSqrt, op.Binary(BinaryKind::kAdd, square(Part(op, 0)), square(Part(op, 1)))));
}

constexpr Lowering kSpectrumLowerings[] = {
    {"COMPLEX_ABS", 1, Magnitude, true},
    {"IMAG", 1, [](Operator& op) { return op.Finish(Part(op, 1)); }, true},
    {"REAL", 1, [](Operator& op) { return op.Finish(Part(op, 0)); }, true},
    {"RFFT2D", 2, RealFourier, true},
};

}  // namespace

Lowerings SpectrumLowerings() { return kSpectrumLowerings; }

}  // namespace bitlane::tflite
