#include "kernels/reference/normalize.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "base/fixed_point.h"

namespace bitlane::reference {
namespace {

// Calls visit(begin, end) with the indices of each row.
template <typename Visit>
void ForEachRow(ConstTensorRef input, Visit visit) {
  const int64_t length = input.shape.back();
  for (int64_t begin = 0, count = input.count(); begin < count; begin += length) visit(begin, begin + length);
}

// For each row: sums term(distance) into a total of at most 31 bits, and stores finish(total)(distance), clamped.
template <typename Term, typename Finish>
void NormalizeByDistance(ConstTensorRef input, TensorRef output, Term term, Finish finish) {
  const ElementTraits& limits = Traits(output.element);
  ForEachRow(input, [&](int64_t begin, int64_t end) {
    int64_t greatest = INT64_MIN, total = 0;
    for (int64_t i = begin; i < end; ++i) greatest = std::max(greatest, input.Integer(i));
    for (int64_t i = begin; i < end; ++i) total += term(greatest - input.Integer(i));
    const auto result = finish(fixed_point::Saturate(total));
    for (int64_t i = begin; i < end; ++i) {
      output.SetInteger(i, std::clamp<int64_t>(result(greatest - input.Integer(i)), limits.min, limits.max));
    }
  });
}

}  // namespace

void Softmax(float beta, ConstTensorRef input, TensorRef output) {
  const float* x = input.As<float>();
  float* y = output.As<float>();
  ForEachRow(input, [&](int64_t begin, int64_t end) {
    const float greatest = *std::max_element(x + begin, x + end);
    float total = 0;
    for (int64_t i = begin; i < end; ++i) {
      y[i] = std::exp((x[i] - greatest) * beta);
      total += y[i];
    }
    for (int64_t i = begin; i < end; ++i) y[i] /= total;
  });
}

void Softmax8(ConstTensorRef input, const int32_t* exponentials, TensorRef output) {
  const ElementTraits& traits = Traits(output.element);
  const auto in_q12 = [&](int64_t distance) { return ShiftRoundingAway(exponentials[distance], 12); };
  NormalizeByDistance(input, output, in_q12, [&](int64_t total) {
    Scale scale = fixed_point::Reciprocal(total);
    scale.shift += 12 - traits.bits;
    return [&, scale](int64_t distance) {
      return ApplyScale(exponentials[distance], scale, Rounding::kDouble) + traits.min;
    };
  });
}

void Softmax16(ConstTensorRef input, const int16_t* exponentials, const int16_t* reciprocals, TensorRef output) {
  const auto exponential = [&](int64_t distance) { return int64_t{exponentials[distance]}; };
  NormalizeByDistance(input, output, exponential, [&](int64_t total) {
    const int zeros = fixed_point::LeadingZeros(total);
    const int64_t fraction = std::min<int64_t>(ShiftRoundingUp(total << (zeros - 1), 14) - 65536, 65535);
    return [&, zeros, fraction](int64_t distance) {
      return std::max<int64_t>(ShiftRoundingUp(exponential(distance) * reciprocals[fraction], 31 - zeros), 0);
    };
  });
}

void LogSoftmax8(ConstTensorRef input, const int32_t* exponents, TensorRef output) {
  const int64_t zero_point = Traits(output.element).max;
  const auto in_q12 = [&](int64_t distance) { return ShiftRoundingAway(fixed_point::Exp(exponents[distance], 5), 12); };
  NormalizeByDistance(input, output, in_q12, [&](int64_t total) {
    return [&, log = fixed_point::Log(total)](int64_t distance) {
      return ShiftRoundingAway(exponents[distance] - log, 22) + zero_point;
    };
  });
}

void L2Normalize8(int32_t zero_point, Rounding rounding, ConstTensorRef input, TensorRef output) {
  const int64_t middle = Traits(output.element).min + 128;
  ForEachRow(input, [&](int64_t begin, int64_t end) {
    const auto centred = [&](int64_t i) { return input.Integer(i) - zero_point; };
    int64_t squares = 0;
    for (int64_t i = begin; i < end; ++i) squares += centred(i) * centred(i);
    Scale scale = fixed_point::InverseSqrt(fixed_point::Saturate(squares));
    // The references apply the factor of 128 to a signed tensor's scale, and to an unsigned tensor's values.
    const int value_shift = output.element == ElementType::kUint8 ? 7 : 0;
    scale.shift -= 7 - value_shift;
    for (int64_t i = begin; i < end; ++i) {
      output.SetInteger(i, middle + std::clamp(ApplyScale(centred(i) << value_shift, scale, rounding), -128, 127));
    }
  });
}

}  // namespace bitlane::reference
