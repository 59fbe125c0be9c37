// TFLite Micro's signal library: the operators that take a frame of samples to its features.
#include <bit>
#include <vector>

#include "graph/ops/audio.h"
#include "graph/ops/checks.h"
#include "graph/ops/reduce.h"
#include "graph/tflite/custom/hidden_state.h"
#include "graph/tflite/custom_options.h"
#include "graph/tflite/lowering.h"

namespace bitlane::tflite {
namespace {

using enum BinaryKind;
using enum ElementType;

int32_t ShiftOption(Operator& op, CustomOptions& options, const char* name) {
  const int32_t bits = options.Integer(name);
  if (bits >= 0 && bits < 32) return bits;
  op.Check(ModelError(name, " is ", bits, "; expected 0 to 31"));
  return 0;
}

// An input that must be a vector of one type.
const Tensor& SignalVector(Operator& op, size_t i, ElementType element) {
  op.Expect(op.input(i), {element});
  op.Check(ops::CheckRank("input", op.input(i), 1));
  return op.input(i);
}

// The low 32 bits of `wide` >> `bits`, where `wide` is taken as unsigned.
Tensor HighBits(Operator& op, const Tensor& wide, int32_t bits) {
  return op.Cast(op.Binary(kShiftRightLogical, wide, bits), kUint32);
}

absl::Status SignalWindow(Operator& op) {
  CustomOptions options(op);
  const Tensor &x = op.input(0), &weights = SignalVector(op, 1, kInt16);
  op.Expect(x, {kInt16});
  const int64_t size = weights.size(0);
  const Tensor frames = op.Reshape(op.Cast(x, kInt32), {size == 0 ? 0 : x.type.count() / size, size});
  const Tensor products = op.Binary(kMultiply, frames, op.Cast(weights, kInt32));
  const Tensor scaled = op.Binary(kShiftRightArithmetic, products, ShiftOption(op, options, "shift"));
  return op.Finish(op.Reshape(op.Cast(op.Clamp(scaled, INT16_MIN, INT16_MAX), kInt16), x.shape()));
}

absl::Status SignalAutoScale(Operator& op) {
  return op.Finish(op.AddMulti(ops::AutoScale{}, {SignalVector(op, 0, kInt16)}, 2));
}

// Rows that are shorter than the forward transform are padded with zeros.
template <bool kInverse>
absl::Status SignalFft(Operator& op) {
  const Tensor& x = op.input(0);
  const int32_t length = CustomOptions(op).Integer("fft_length");
  if (!op.Expect(x, {kInt16, kInt32, kFloat32})) return op.status();
  if (length < 2 || x.rank() == 0 || (!kInverse && x.size(-1) > length)) {
    return ModelError("transforms ", Describe(x), " at length ", length, "; expected rows that fit, and at least 2");
  }
  if (!std::has_single_bit(static_cast<uint32_t>(length))) return UnsupportedError("its length must be a power of two");
  if (!op.Reserve(uint64_t{2} * length * sizeof(double))) return op.status();
  Shape shape = x.shape();
  shape.back() = 1;
  Tensor rows = op.Reshape(x, {ElementCount(shape), x.size(-1)});
  if (!kInverse) rows = op.Pad(rows, 1, 0, length - x.size(-1));
  const Tensor result = op.Add(ops::RadixFft::For(x.element(), length, kInverse), {rows});
  shape.back() = result.size(1);
  return op.Finish(op.Reshape(result, std::move(shape)));
}

// The reference leaves the bins outside the range unwritten. Here they are 0.
absl::Status SignalEnergy(Operator& op) {
  CustomOptions options(op);
  const Tensor& x = SignalVector(op, 0, kInt16);
  const int64_t start = options.Integer("start_index"), end = options.Integer("end_index");
  const Tensor parts = op.Cast(op.Slice(x, 0, 2 * start, 2 * (end - start)), kInt32);
  const Tensor sums =
      op.Reduce(ReduceKind::kSum, op.Reshape(op.Binary(kMultiply, parts, parts), {end - start, 2}), {1});
  const int64_t bins = op.output().rank() == 1 ? op.output().size(0) : x.size(0) / 2;
  return op.Finish(op.Pad(op.Cast(op.Reshape(sums, {end - start}), kUint32), 0, start, bins - end));
}

// Each band of bins gives its weighted sum to the channel before it, and its "unweighted" sum to its own.
absl::Status SignalFilterBank(Operator& op) {
  const int64_t channels = CustomOptions(op).Integer("num_channels");
  const Tensor& x = SignalVector(op, 0, kUint32);
  BITLANE_ASSIGN_OR_RETURN(const Shape weights, op.KnownIntegers("weights", op.input(1)));
  BITLANE_ASSIGN_OR_RETURN(const Shape unweights, op.KnownIntegers("unweights", op.input(2), std::ssize(weights)));
  BITLANE_ASSIGN_OR_RETURN(const Shape first_bins, op.KnownIntegers("frequency starts", op.input(3), channels + 1));
  BITLANE_ASSIGN_OR_RETURN(const Shape first_weights, op.KnownIntegers("weight starts", op.input(4), channels + 1));
  BITLANE_ASSIGN_OR_RETURN(const Shape widths, op.KnownIntegers("widths", op.input(5), channels + 1));
  std::vector<int64_t> bins, factors, targets;
  for (int64_t band = 0; band <= channels; ++band) {
    const int64_t bin = first_bins[band], weight = first_weights[band], width = widths[band];
    if (width <= 0) continue;
    if (bin < 0 || bin + width > x.size(0) || weight < 0 || weight + width > std::ssize(weights)) {
      return ModelError("band ", band, " takes ", width, " bins from ", bin, " and weights from ", weight,
                        "; expected them within the ", x.size(0), " and ", weights.size(), " that exist");
    }
    if (!op.Reserve(6 * width * sizeof(int64_t))) return op.status();
    for (const int64_t channel : {band - 1, band}) {
      for (int64_t i = 0; i < width && channel >= 0 && channel < channels; ++i) {
        bins.push_back(bin + i);
        factors.push_back((channel == band ? unweights : weights)[weight + i]);
        targets.push_back(channel);
      }
    }
  }
  const Tensor terms =
      op.Binary(kMultiply, op.Gather(op.Cast(x, kInt64), 0, op.Integers(kInt32, bins)), op.Integers(kInt64, factors));
  const Tensor sums =
      op.Add(ops::SegmentReduce{channels}, {op.Reshape(terms, {std::ssize(bins), 1}), op.Integers(kInt32, targets)});
  return op.Finish(op.Reshape(sums, {channels}));
}

absl::Status SignalSquareRoot(Operator& op) {
  const Tensor roots = op.Add(ops::IntegerSqrt{}, {SignalVector(op, 0, kInt64)});
  return op.Finish(op.Binary(kShiftRightLogical, roots, op.Cast(op.Reshape(op.input(1), {}), kUint32)));
}

// Takes a running average of each channel for its noise, and subtracts that, but leaves a share of the signal.
absl::Status SignalSubtractNoise(Operator& op) {
  CustomOptions options(op);
  const Tensor& x = SignalVector(op, 0, kUint32);
  op.Check(ops::CheckShape("input", x, {options.Integer("num_channels")}));
  const int32_t extra_bits = ShiftOption(op, options, "smoothing_bits");
  const int32_t factor_bits = ShiftOption(op, options, "spectral_subtraction_bits");
  // `values` times a factor for even channels and another for odd ones.
  const Tensor parities = op.Binary(kAnd, op.Iota(x.size(0)), 1);
  const auto times = [&](const Tensor& values, const char* even, const char* odd) {
    const Shape factors = {static_cast<uint32_t>(options.Integer(even)), static_cast<uint32_t>(options.Integer(odd))};
    return op.Binary(kMultiply, op.Cast(values, kInt64), op.Gather(op.Integers(kInt64, factors), 0, parities));
  };
  HiddenState state(op, "noise", x.type);
  const Tensor signal = op.Binary(kShiftLeft, x, extra_bits), fresh = times(signal, "smoothing", "alternate_smoothing");
  const Tensor kept = times(state.Read(), "one_minus_smoothing", "alternate_one_minus_smoothing");
  const Tensor average = HighBits(op, op.Binary(kAdd, fresh, kept), factor_bits);
  const Tensor bounded = op.Binary(kMinimum, average, signal);
  const Tensor noise = options.Integer("clamping") != 0 ? bounded : average;
  state.Write(noise);
  const Tensor least = HighBits(op, times(x, "min_signal_remaining", "min_signal_remaining"), factor_bits);
  const Tensor rest = op.Binary(kShiftRightLogical, op.Binary(kSubtract, signal, bounded), extra_bits);
  return op.Finish({op.Binary(kMaximum, rest, least), noise});
}

// Per-channel amplitude normalization. The ratio of signal to noise has 12 fractional bits and the result 6. That is a
// quarter of the ratio's square up to a ratio of 2, and the ratio minus 1 from there on.
absl::Status SignalPcan(Operator& op) {
  CustomOptions options(op);
  const Tensor& x = SignalVector(op, 0, kUint32);
  op.Check(ops::CheckShape("noise estimate", op.input(1), x.shape()));
  const Tensor gain = op.Cast(op.Add(ops::OctaveLookup{}, {op.input(1), op.input(2)}), kUint32);
  const Tensor product = op.Binary(kMultiply, op.Cast(x, kInt64), op.Cast(gain, kInt64));
  const Tensor ratio = HighBits(op, product, ShiftOption(op, options, "snr_shift"));
  const Tensor low = op.Binary(kShiftRightLogical, op.Binary(kMultiply, ratio, ratio), 20);
  const Tensor high = op.Binary(kSubtract, op.Binary(kShiftRightLogical, ratio, 6), 1 << 6);
  return op.Finish(op.Select(op.Binary(kGreaterEqual, ratio, 2 << 12), high, low));
}

absl::Status SignalLog(Operator& op) {
  CustomOptions options(op);
  const Tensor x =
      op.Binary(kShiftLeft, SignalVector(op, 0, kUint32), ShiftOption(op, options, "input_correction_bits"));
  return op.Finish(op.Add(ops::IntegerLog{static_cast<uint32_t>(options.Integer("output_scale"))}, {x}));
}

constexpr Lowering kSignalSpectrumLowerings[] = {
    {"SignalEnergy", 1, SignalEnergy},
    {"SignalFftAutoScale", 1, SignalAutoScale},
    {"SignalFilterBank", 6, SignalFilterBank},
    {"SignalFilterBankLog", 1, SignalLog},
    {"SignalFilterBankSpectralSubtraction", 1, SignalSubtractNoise},
    {"SignalFilterBankSquareRoot", 2, SignalSquareRoot},
    {"SignalIrfft", 1, SignalFft<true>},
    {"SignalPCAN", 3, SignalPcan},
    {"SignalRfft", 1, SignalFft<false>},
    {"SignalWindow", 2, SignalWindow},
};

}  // namespace

Lowerings SignalSpectrumLowerings() { return kSignalSpectrumLowerings; }

}  // namespace bitlane::tflite
