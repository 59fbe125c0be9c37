// The operators that compute spectrograms.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "graph/fourier_matrix.h"
#include "graph/ops/spectrum.h"
#include "graph/tflite/dense.h"
#include "graph/tflite/lowering.h"

namespace bitlane::tflite {
namespace {

Tensor FourierMatrix(Operator& op, int64_t samples, int64_t bins, int64_t length) {
  const absl::StatusOr<ValueId> id = AddFourierMatrix(op.subgraph().builder(), samples, bins, length);
  return op.Check(id.status()) ? Tensor{op.subgraph().builder().value(*id), *id} : Tensor();
}

// [R, samples] -> [R, length / 2 + 1, 2]. The references take only powers of two.
Tensor TransformRows(Operator& op, const Tensor& rows, int64_t length) {
  if (length > ops::RealFourier::kLongest) {
    op.Check(UnsupportedError("length is ", length, "; expected at most ", ops::RealFourier::kLongest));
  }
  if (length > 1 && std::has_single_bit(static_cast<uint64_t>(length))) return op.Add(ops::RealFourier{length}, {rows});
  const int64_t bins = length / 2 + 1, samples = std::min(length, rows.size(1));
  const Tensor from_real = op.Slice(FourierMatrix(op, samples, bins, length), 0, 0, samples, 2);
  return Dense(op, op.Slice(rows, 1, 0, samples), op.Transpose(from_real, {1, 0}), {});
}

// [N, rows, bins, 2] -> [N, length, bins, 2]
Tensor TransformColumns(Operator& op, const Tensor& x, int64_t length) {
  const int64_t count = x.size(0), rows = x.size(1), bins = x.size(2);
  const Tensor columns = op.Reshape(op.Transpose(x, {0, 2, 1, 3}), {count * bins, 2 * rows});
  const Tensor spectra = Dense(op, columns, op.Transpose(FourierMatrix(op, rows, length, length), {1, 0}), {});
  return op.Transpose(op.Reshape(spectra, {count, bins, length, 2}), {0, 2, 1, 3});
}

// Each of the last two axes is first cut or padded with zeros to its length.
absl::Status RealFourier(Operator& op) {
  const Tensor& x = op.input(0);
  BITLANE_ASSIGN_OR_RETURN(const Shape lengths, op.KnownIntegers("lengths", op.input(1), 2));
  if (x.rank() < 2 || std::min({lengths[0], lengths[1], x.size(-2), x.size(-1)}) < 1) {
    return ModelError("transforms ", Describe(x), " at ", lengths[0], " by ", lengths[1], "; expected rows of samples");
  }
  const int64_t count = x.type.count() / (x.size(-2) * x.size(-1));
  const int64_t rows = std::min(lengths[0], x.size(-2)), bins = lengths[1] / 2 + 1;
  const Tensor kept = rows == x.size(-2) ? x : op.Slice(x, x.rank() - 2, 0, rows);
  Tensor spectra = TransformRows(op, op.Reshape(kept, {count * rows, x.size(-1)}), lengths[1]);
  if (lengths[0] > 1) spectra = TransformColumns(op, op.Reshape(spectra, {count, rows, bins, 2}), lengths[0]);
  Shape shape(x.shape().begin(), x.shape().end() - 2);
  shape.insert(shape.end(), {lengths[0], bins, 2});
  return op.Finish(op.Reshape(spectra, std::move(shape)));
}

absl::Status CheckComplex(const Tensor& x) {
  return x.complex ? absl::OkStatus() : ModelError("input is ", Describe(x), "; expected complex64");
}

// 0 is the real part and 1 the imaginary.
template <int64_t kPart>
absl::Status ComplexPart(Operator& op) {
  const Tensor& x = op.input(0);
  BITLANE_RETURN_IF_ERROR(CheckComplex(x));
  return op.Finish(op.Reshape(op.Slice(x, x.rank() - 1, kPart, 1), Shape(x.shape().begin(), x.shape().end() - 1)));
}

absl::Status Magnitude(Operator& op) {
  BITLANE_RETURN_IF_ERROR(CheckComplex(op.input(0)));
  return op.Finish(op.Add(ops::ComplexAbs{}, {op.input(0)}));
}

constexpr Lowering kSpectrumLowerings[] = {
    {"COMPLEX_ABS", 1, Magnitude},
    {"IMAG", 1, ComplexPart<1>},
    {"REAL", 1, ComplexPart<0>},
    {"RFFT2D", 2, RealFourier},
};

}  // namespace

Lowerings SpectrumLowerings() { return kSpectrumLowerings; }

}  // namespace bitlane::tflite
