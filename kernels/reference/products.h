// The arithmetic that convolutions and matrix products share. They differ only in which elements they pair.
#pragma once

#include <cstdint>
#include <optional>

#include "base/requantization.h"
#include "base/tensor_ref.h"

namespace bitlane::reference {

// The bias has the accumulator's type, and no data if there is none.
struct Factors {
  ConstTensorRef input, weights, bias;
  int32_t input_zero_point, weight_zero_point;
  const std::optional<Requantization>& requantization;
};

template <typename Pairs>
void SumFloatProducts(const Factors& factors, TensorRef output, Pairs pairs) {
  const float *input = factors.input.As<float>(), *weights = factors.weights.As<float>();
  const float* bias = factors.bias.As<float>();
  for (int64_t index = 0, count = output.count(); index < count; ++index) {
    float sum = 0;
    pairs(index, [&](int64_t i, int64_t w) { sum += input[i] * weights[w]; });
    output.As<float>()[index] = bias == nullptr ? sum : sum + bias[index % output.shape.back()];
  }
}

template <typename Input, typename Weight, typename Pairs>
bool SumIntegerProducts(const Factors& factors, TensorRef output, bool checked, Pairs pairs) {
  const ConstTensorRef& bias = factors.bias;
  bool fitted = true;
  for (int64_t index = 0, count = output.count(); index < count; ++index) {
    const int64_t channel = index % output.shape.back();
    int64_t sum = 0;
    pairs(index, [&](int64_t i, int64_t w) {
      sum += (int64_t{factors.input.As<Input>()[i]} - factors.input_zero_point) *
             (int64_t{factors.weights.As<Weight>()[w]} - factors.weight_zero_point);
      if (checked) fitted &= Fits(sum, bias.element);
    });
    const bool overflowed = bias.data != nullptr && __builtin_add_overflow(sum, bias.Integer(channel), &sum);
    if (checked) fitted &= !overflowed && Fits(sum, bias.element);
    sum = Wrap(sum, bias.element);
    output.SetInteger(index, factors.requantization ? factors.requantization->Apply(sum, channel) : sum);
  }
  return fitted;
}

// The arithmetic of ConvParams, where pairs(output index, add) calls add(input index, weight index) for each product.
// With `checked`, returns whether every partial sum, the bias added last, fitted the accumulator; else true.
template <typename Pairs>
bool SumProducts(const Factors& factors, TensorRef output, bool checked, Pairs pairs) {
  if (factors.input.element == ElementType::kFloat32) {
    SumFloatProducts(factors, output, pairs);
    return true;
  }
  const auto visit_narrow = [](ElementType type, auto visit) {
    if (type == ElementType::kInt16) return visit(int16_t{});
    return type == ElementType::kUint8 ? visit(uint8_t{}) : visit(int8_t{});
  };
  return visit_narrow(factors.input.element, [&]<typename Input>(Input) {
    return visit_narrow(factors.weights.element, [&]<typename Weight>(Weight) {
      return SumIntegerProducts<Input, Weight>(factors, output, checked, pairs);
    });
  });
}

}  // namespace bitlane::reference
