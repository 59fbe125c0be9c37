#include "kernels/highway/dynamic/scaling_kernels.h"

#include <cassert>

#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/dynamic/scaling_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/dynamic/floats-inl.h"
#include "kernels/highway/simd/math-inl.h"
#include "kernels/highway/simd/partial-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

// NaN is left out. With NEON's Min and Max a signalling one would replace what was found before it.
DynamicQuantization::Fit FitRange(DynamicQuantization quantization, const float* input, size_t size) {
  constexpr size_t kChains = 4;  // Hides the latency of each.
  Floats least[kChains], greatest[kChains];
  Unrolled<kChains>([&](size_t c) BITLANE_INLINED { least[c] = greatest[c] = hn::Zero(kF32); });
  const auto take = [&](size_t c, Floats values) BITLANE_INLINED {
    least[c] = math::AtMost(least[c], values);
    greatest[c] = math::AtLeast(greatest[c], values);
  };
  size_t i = 0;
  for (; i + kChains * kLanes <= size; i += kChains * kLanes) {
    Unrolled<kChains>([&](size_t c) BITLANE_INLINED { take(c, hn::LoadU(kF32, input + i + c * kLanes)); });
  }
  for (; i < size; i += kLanes) take(0, hn::LoadN(kF32, input + i, size - i));
  return quantization.FitTo(
      hn::ReduceMin(kF32, hn::Min(hn::Min(least[0], least[1]), hn::Min(least[2], least[3]))),
      hn::ReduceMax(kF32, hn::Max(hn::Max(greatest[0], greatest[1]), hn::Max(greatest[2], greatest[3]))));
}

// Rounds by adding `half`, with the value's sign, and truncating.
void ToLevels(const DynamicQuantization::Fit& fit, float half, const float* input, size_t size, int8_t* output) {
  const Floats inverse = hn::Set(kF32, fit.inverse), low = hn::Set(kF32, fit.low), high = hn::Set(kF32, fit.high);
  const auto zero_point = static_cast<int16_t>(fit.scale.zero_point);
  const auto level = [&](Floats values) BITLANE_INLINED {
    const Floats bounded = hn::Min(hn::Max(hn::Mul(values, inverse), low), high);  // NaN becomes `low`.
    return hn::ConvertInRangeTo(kI32, hn::Add(bounded, hn::CopySignToAbs(hn::Set(kF32, half), bounded)));
  };
  size_t i = 0;
  for (; i + kVectorBytes <= size; i += kVectorBytes) {
    const auto words = [&](const float* from) BITLANE_INLINED {
      const I32 first = level(hn::LoadU(kF32, from)), second = level(hn::LoadU(kF32, from + kLanes));
      return hn::Add(hn::OrderedDemote2To(kI16, first, second), hn::Set(kI16, zero_point));
    };
    hn::StoreU(hn::OrderedDemote2To(kI8, words(input + i), words(input + i + 2 * kLanes)), kI8, output + i);
  }
  for (; i < size; i += kLanes) {
    StoreNarrowed(hn::Add(level(hn::LoadN(kF32, input + i, size - i)), hn::Set(kI32, zero_point)), output + i,
                  size - i);
  }
}

void Quantize(DynamicQuantization quantization, const float* input, size_t parts, size_t size, int8_t* output,
              DynamicScale* scales) {
  // Adding this rounds as std::round does. A tie still reaches the next integer, since the sum lies at most half a
  // spacing below it and rounds up, and any smaller value stays at least a whole spacing below.
  constexpr float kBelowHalf = 0x1.fffffep-2F;
  const size_t by_half = quantization.RoundedByHalf(size);
  for (size_t part = 0; part < parts; ++part, input += size, output += size) {
    const DynamicQuantization::Fit fit = FitRange(quantization, input, size);
    scales[part] = fit.scale;
    if (by_half > 0) ToLevels(fit, 0.5F, input, by_half, output);
    if (by_half < size) ToLevels(fit, kBelowHalf, input + by_half, size - by_half, output + by_half);
  }
}

// Calls result(sums, channel) for each vector of a row, and stores what it returns.
template <typename Sum, typename Result>
HWY_INLINE void StoreRow(const SumBlock& block, size_t row, Result result) {
  const BoundedStore store(block.bounds);
  const Sum* sums = static_cast<const Sum*>(block.sums) + row * kLanes;
  float* const output = block.output + row * block.output_stride;
  ForEachVector(block.channels, [&](size_t channel, size_t count) BITLANE_INLINED {
    store(result(hn::Load(hn::ScalableTag<Sum>(), sums + channel * block.panel_rows), channel), output + channel,
          count);
  });
}

void Store(const SumBlock& original) {
  const SumBlock block = original;  // A copy cannot alias the output.
  const ChannelTerms& terms = block.terms;
  // The sums have input - offset where input - zero point is wanted.
  const auto shortfall = [&](DynamicScale input, size_t channel) BITLANE_INLINED {
    return hn::Mul(hn::Set(kI32, block.offset - static_cast<int32_t>(input.zero_point)),
                   hn::LoadU(kI32, static_cast<const int32_t*>(terms.weight_sums) + channel));
  };
  const auto scale = [&](DynamicScale input, size_t channel) BITLANE_INLINED {
    return hn::Mul(hn::Set(kF32, input.scale), hn::LoadU(kF32, terms.scales + channel));
  };
  if (block.scale_by_row) {
    for (size_t row = 0; row < block.rows; ++row) {
      const DynamicScale input = block.input_scales[row];
      StoreRow<int32_t>(block, row, [&](I32 sums, size_t channel) BITLANE_INLINED {
        const Floats exact = hn::ConvertTo(kF32, hn::Add(sums, shortfall(input, channel)));
        return hn::Add(hn::Mul(exact, scale(input, channel)), hn::LoadU(kF32, terms.bias + channel));
      });
    }
    return;
  }
  const BoundedStore store(block.bounds);
  ForEachVector(block.channels, [&](size_t channel, size_t count) BITLANE_INLINED {
    const I32 addend = shortfall(*block.input_scales, channel);
    const Floats factor = scale(*block.input_scales, channel), bias = hn::LoadU(kF32, terms.bias + channel);
    const int32_t* sums = static_cast<const int32_t*>(block.sums) + channel * block.panel_rows;
    float* output = block.output + channel;
    for (size_t row = 0; row < block.rows; ++row, sums += kLanes, output += block.output_stride) {
      store(hn::Add(hn::Mul(hn::ConvertTo(kF32, hn::Add(hn::Load(kI32, sums), addend)), factor), bias), output, count);
    }
  });
}

void ScaleInPlace(const SumBlock& original) {
  const SumBlock block = original;
  const BoundedStore store(block.bounds);
  const I32 shortfall = hn::Set(kI32, block.offset - static_cast<int32_t>(block.input_scales->zero_point));
  ForEachVector(block.channels, [&](size_t channel, size_t count) BITLANE_INLINED {
    const I32 addend =
        hn::Mul(shortfall, hn::LoadU(kI32, static_cast<const int32_t*>(block.terms.weight_sums) + channel));
    const Floats factor =
        hn::Mul(hn::Set(kF32, block.input_scales->scale), hn::LoadU(kF32, block.terms.scales + channel));
    const Floats bias = hn::LoadU(kF32, block.terms.bias + channel);
    float* output = block.output + channel;
    for (size_t row = 0; row < block.rows; ++row, output += block.output_stride) {
      const I32 sums = hn::BitCast(kI32, LoadUpTo(kF32, output, count));
      store(hn::Add(hn::Mul(hn::ConvertTo(kF32, hn::Add(sums, addend)), factor), bias), output, count);
    }
  });
}

void StoreBlocks(const SumBlock& original) {
  const SumBlock block = original;
  assert(block.offset == 0 && block.scale_by_row);
  for (size_t row = 0; row < block.rows; ++row) {
    const DynamicScale input = block.input_scales[row];
    StoreRow<float>(block, row, [&](Floats sums, size_t channel) BITLANE_INLINED {
      const Floats weight_sums = hn::LoadU(kF32, static_cast<const float*>(block.terms.weight_sums) + channel);
      const Floats centred = hn::NegMulAdd(hn::Set(kF32, input.zero_point), weight_sums, sums);
      return hn::MulAdd(centred, hn::Set(kF32, input.scale), hn::LoadU(kF32, block.terms.bias + channel));
    });
  }
}

// Whole vectors of 8 or 4 bits that start on a byte; the rest one by one.
void DequantizeRow(const IntegerWeights& weights, int64_t row, float* output) {
  const WeightFormat format = weights.format;
  const int64_t length = format.depth / format.blocks(), lanes = kLanes;
  const int32_t zero_point = weights.ZeroPoint(row);
  const auto* const bytes = reinterpret_cast<const int8_t*>(weights.values);
  for (int64_t block = 0, k = 0; block < format.blocks(); ++block) {
    const float scale = weights.Scale(row, block);
    const auto real = [&](I32 values) BITLANE_INLINED {
      return hn::Mul(hn::ConvertTo(kF32, hn::Sub(values, hn::Set(kI32, zero_point))), hn::Set(kF32, scale));
    };
    const int64_t first = row * format.depth, end = k + length;
    if (format.bits == 8) {
      for (; k + lanes <= end; k += lanes) hn::StoreU(real(LoadWidened(bytes + first + k)), kF32, output + k);
    } else if (format.bits == 4 && (first + k) % 2 == 0) {
      for (; k + 2 * lanes <= end; k += 2 * lanes) {
        const I32 pairs = LoadWidened(bytes + (first + k) / 2);
        hn::StoreInterleaved2(real(hn::ShiftRight<28>(hn::ShiftLeft<28>(pairs))), real(hn::ShiftRight<4>(pairs)), kF32,
                              output + k);
      }
    }
    for (; k < end; ++k) output[k] = static_cast<float>(weights.Value(row, k) - zero_point) * scale;
  }
}

constexpr ScalingKernels kScalingKernels = {Quantize, Store, ScaleInPlace, StoreBlocks, DequantizeRow};

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY kScalingKernels
namespace bitlane::highway {

const ScalingKernels& ScalingKernelsFor(int64_t target) { BITLANE_RETURN_TARGETS_ENTRY; }

}  // namespace bitlane::highway
#endif
