#include "kernels/highway/pointwise/kernels.h"
#include "kernels/highway/simd/rounding_down.h"
#include "kernels/highway/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/pointwise/quantized_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/pointwise/blocks-inl.h"
#include "kernels/highway/requantize/to_bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

using enum ElementType;
using pointwise::OutputRange;
using pointwise::QuantizeParameters;
using pointwise::RescaleParameters;

// Adds the zero point to a block of int32, clamps it and stores it as T.
template <typename T>
class BlockWriter {
 public:
  explicit BlockWriter(const OutputRange& range)
      : zero_point_(hn::Set(kI32, range.zero_point)),
        low_(hn::Set(kI32, Saturated(int64_t{range.min} - range.zero_point))),
        high_(hn::Set(kI32, Saturated(int64_t{range.max} - range.zero_point))) {}

  // vector_at(i) gives the elements from i on.
  template <typename VectorAt>
  HWY_INLINE void Store(T* output, VectorAt vector_at) const {
    const auto at = [&](size_t i)
                        BITLANE_INLINED { return hn::Add(hn::Clamp(vector_at(i), low_, high_), zero_point_); };
    for (size_t i = 0; i < kVectorBytes; i += kVectorBytes / sizeof(T)) {
      if constexpr (sizeof(T) == 4) {
        hn::StoreU(at(i), kI32, output + i);
      } else {
        hn::StoreU(hn::OrderedDemote2To(kI16, at(i), at(i + kLanes)), kI16, output + i);
      }
    }
  }

 private:
  static int32_t Saturated(int64_t value) {
    return static_cast<int32_t>(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX));
  }

  I32 zero_point_, low_, high_;
};

// Bytes narrow first, with saturation, so that the rest works on full vectors. uint8 is computed as int8, 128 lower.
template <>
class BlockWriter<int8_t> {
 public:
  explicit BlockWriter(const OutputRange& range) : BlockWriter(range, range.is_uint8 ? 128 : 0) {}

  template <typename VectorAt>
  HWY_INLINE void Store(int8_t* output, VectorAt vector_at) const {
    const auto half = [&](size_t i) BITLANE_INLINED {
      return hn::SaturatedAdd(hn::ReorderDemote2To(kI16, vector_at(i), vector_at(i + kLanes)), zero_point_);
    };
    const I8 bytes = hn::Clamp(hn::ReorderDemote2To(kI8, half(0), half(2 * kLanes)), low_, high_);
    hn::StoreU(MoveLanes(hn::Xor(bytes, flip_), order_), kI8, output);
  }

 private:
  BlockWriter(const OutputRange& range, int offset)
      : zero_point_(hn::Set(kI16, static_cast<int16_t>(range.zero_point - offset))),
        low_(hn::Set(kI8, static_cast<int8_t>(range.min - offset))),
        high_(hn::Set(kI8, static_cast<int8_t>(range.max - offset))),
        flip_(hn::Set(kI8, static_cast<int8_t>(offset))),
        order_(TransposingIndices<kBlocks>()) {}

  I16 zero_point_;
  I8 low_, high_, flip_;
  decltype(TransposingIndices<kBlocks>()) order_;
};

// The formula of FixedScale.
class Scaler {
 public:
  explicit Scaler(const RescaleParameters& parameters)
      : offset_(hn::Set(kU32, parameters.before.addend)),
        multiplier_(hn::Set(kU32, parameters.scale.multiplier)),
        addend_(hn::Set(kU64, parameters.scale.addend)),
        sign_limit_(hn::Set(kI32, parameters.scale.sign_term ? 0 : INT32_MIN)),
        left_shift_(parameters.before.left_shift),
        right_shift_(parameters.scale.right_shift) {}

  HWY_INLINE I32 operator()(I32 x) const {
    const U32 u = hn::Add(ShiftAll<true>(hn::BitCast(kU32, x), left_shift_), offset_);
    const I32 high =
        HighHalves(hn::Add(hn::MulEven(u, multiplier_), addend_), hn::Add(hn::MulOdd(u, multiplier_), addend_));
    const I32 minus_sign_term = hn::VecFromMask(kI32, hn::Lt(hn::BitCast(kI32, u), sign_limit_));
    return ShiftAll<false>(hn::Sub(high, minus_sign_term), right_shift_);
  }

 private:
  U32 offset_, multiplier_;
  U64 addend_;
  I32 sign_limit_;
  int left_shift_, right_shift_;
};

// The formula of FloatScale.
class FloatScaler {
 public:
  explicit FloatScaler(const RescaleParameters& parameters)
      : FloatScaler(parameters.by_floats.value_or(FloatScale{}), parameters.zero_point) {}

  HWY_INLINE I32 operator()(I32 x) const {
    return ScaleByFloats<true>(hn::Sub(x, zero_point_), high_, low_, addend_, negative_addend_);
  }

 private:
  FloatScaler(const FloatScale& scale, int32_t zero_point)
      : zero_point_(hn::Set(kI32, zero_point)),
        high_(hn::Set(kF32, scale.high)),
        low_(hn::Set(kF32, scale.low)),
        addend_(hn::Set(kF32, scale.addend)),
        negative_addend_(hn::Set(kF32, scale.negative_addend)) {}

  I32 zero_point_;
  hn::Vec<decltype(kF32)> high_, low_, addend_, negative_addend_;
};

// Scales one input, or the product of two. It is not inlined, so that none of it can move past a change of rounding
// mode.
template <typename Scale, typename To, typename... From>
HWY_NOINLINE void ScaleBlocks(const Arguments& arguments) {
  const auto& parameters = arguments.Parameters<RescaleParameters>();
  const Scale scale(parameters);
  const BlockWriter<To> writer(parameters.output);
  const I32 a_zero = hn::Set(kI32, parameters.zero_points[0]), b_zero = hn::Set(kI32, parameters.zero_points[1]);
  const auto combine = [&](I32 a, auto... b) BITLANE_INLINED {
    if constexpr (sizeof...(b) == 0) {
      return a;
    } else {
      return hn::Mul(hn::Sub(a, a_zero), hn::Sub(b..., b_zero));
    }
  };
  ForEachBlock<To, From...>(arguments, [&](To* output, const From*... inputs) BITLANE_INLINED {
    writer.Store(output, [&](size_t i) BITLANE_INLINED { return scale(combine(LoadWidened(inputs + i)...)); });
  });
}

template <typename To, typename... From>
void Rescale(const Arguments& arguments) {
  if constexpr (kHasFloatScales && sizeof(To) == 1) {
    if (arguments.Parameters<RescaleParameters>().by_floats) {
      const RoundingDown mode(HWY_TARGET == HWY_AVX2);
      return ScaleBlocks<FloatScaler, To, From...>(arguments);
    }
  }
  ScaleBlocks<Scaler, To, From...>(arguments);
}

template <typename To>
void Quantize(const Arguments& arguments) {
  const auto& [scale, range] = arguments.Parameters<QuantizeParameters>();
  const auto divisor = hn::Set(kF32, scale);
  const auto low = hn::Set(kF32, static_cast<float>(range.min - range.zero_point));
  const auto high = hn::Set(kF32, static_cast<float>(range.max - range.zero_point));
  const BlockWriter<To> writer(range);
  ForEachBlock<To, float>(arguments, [&](To* output, const float* input) BITLANE_INLINED {
    writer.Store(output, [&](size_t i) BITLANE_INLINED {
      auto real = hn::Div(hn::LoadU(kF32, input + i), divisor);
      real = hn::Min(hn::IfThenElse(hn::Ge(real, low), real, low), high);  // NaN becomes `low`.
      // Adding the float32 just below one half and truncating takes ties, and nothing below them, away from zero.
      real = hn::Add(real, hn::CopySign(hn::Set(kF32, 0.49999997F), real));
      return sizeof(To) == 4 ? hn::ConvertTo(kI32, real) : hn::ConvertInRangeTo(kI32, real);
    });
  });
}

template <typename From>
void Dequantize(const Arguments& arguments) {
  const auto& parameters = arguments.Parameters<QuantizeParameters>();
  const auto scale = hn::Set(kF32, parameters.scale);
  const I32 zero_point = hn::Set(kI32, parameters.range.zero_point);
  MapVectors<float, From>(arguments, [&](auto x) BITLANE_INLINED {
    return hn::Mul(hn::ConvertTo(kF32, hn::Sub(hn::PromoteTo(kI32, x), zero_point)), scale);
  });
}

// Interleaving and narrowing both work within 128 bits, so the one undoes the other's order.
void AddLinearly(const Arguments& arguments) {
  const auto& form = arguments.Parameters<pointwise::LinearAdd>();
  const auto both = [](const int16_t* pair)
                        HWY_ATTR { return hn::OddEven(hn::Set(kI16, pair[1]), hn::Set(kI16, pair[0])); };
  const I16 high = both(form.high), low = both(form.low);
  const I32 high_constant = hn::Set(kI32, form.high_constant), low_constant = hn::Set(kI32, form.low_constant);
  const U8 flip = hn::Set(kU8, form.flip), output_flip = hn::Set(kU8, form.flip ^ 128);
  const I8 min = hn::Set(kI8, form.min), max = hn::Set(kI8, form.max);
  const int shift = form.shift;
  const auto add = [&](U8 widened) BITLANE_INLINED {
    const I16 pairs = hn::BitCast(kI16, widened);
    const I32 carry = hn::ShiftRight<15>(AddPairProducts(low_constant, pairs, low));
    return ShiftAll<false>(AddPairProducts(hn::Add(carry, high_constant), pairs, high), shift);
  };
  const auto add_half = [&](U8 pairs) BITLANE_INLINED {
    return hn::ReorderDemote2To(kI16, add(hn::InterleaveLower(kU8, pairs, hn::Zero(kU8))),
                                add(hn::InterleaveUpper(kU8, pairs, hn::Zero(kU8))));
  };
  MapVectors<uint8_t, uint8_t, uint8_t>(arguments, [&](U8 a, U8 b) BITLANE_INLINED {
    const U8 x = hn::Xor(a, flip), y = hn::Xor(b, flip);
    const I8 sums =
        hn::ReorderDemote2To(kI8, add_half(hn::InterleaveLower(kU8, x, y)), add_half(hn::InterleaveUpper(kU8, x, y)));
    return hn::Xor(hn::BitCast(kU8, hn::Clamp(sums, min, max)), output_flip);
  });
}

// choose(a zero of the type), for int8, uint8 or int16.
template <typename Choose>
Kernel* ForInput(ElementType type, Choose choose) {
  return type == kInt8 ? choose(int8_t{}) : type == kUint8 ? choose(uint8_t{}) : choose(int16_t{});
}

template <typename Choose>
Kernel* ForOutput(size_t bytes, Choose choose) {
  return bytes == 1 ? choose(int8_t{}) : bytes == 2 ? choose(int16_t{}) : choose(int32_t{});
}

template <typename To>
Kernel* RescaleTo(ElementType from) {
  return from == kInt32 ? &Rescale<To, int32_t> : ForInput(from, []<typename T>(T) { return &Rescale<To, T>; });
}

constexpr pointwise::QuantizedKernels kQuantizedKernels = {
    .rescale = [](ElementType from,
                  size_t bytes) { return ForOutput(bytes, [&]<typename T>(T) { return RescaleTo<T>(from); }); },
    .multiply =
        [](ElementType type) {
          return ForInput(type, []<typename T>(T) { return &Rescale<std::make_signed_t<T>, T, T>; });
        },
    .quantize = [](size_t bytes) { return ForOutput(bytes, []<typename T>(T) { return &Quantize<T>; }); },
    .dequantize = [](ElementType from) { return ForInput(from, []<typename T>(T) { return &Dequantize<T>; }); },
    .linear_add = AddLinearly,
};

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY kQuantizedKernels
namespace bitlane::highway::pointwise {

const QuantizedKernels& QuantizedKernelsFor(int64_t target) { BITLANE_RETURN_TARGETS_ENTRY; }

}  // namespace bitlane::highway::pointwise
#endif
