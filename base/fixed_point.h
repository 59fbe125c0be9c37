// The 32-bit fixed-point functions that TFLite's integer kernels are defined by. Qn has n integer bits beside the sign,
// so its raw value is the real one times 2^(31 - n). Raw values are held in 64 bits, where no step can overflow.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/requantization.h"

namespace bitlane::fixed_point {

inline constexpr int64_t kOne = INT32_MAX;  // As near as Q0 gets.
inline constexpr int64_t kSqrtHalf = 1518500250;

constexpr int64_t Saturate(int64_t value) { return std::clamp<int64_t>(value, INT32_MIN, INT32_MAX); }

// Qm times Qn is Q(m + n).
constexpr int64_t Multiply(int64_t a, int64_t b) { return Saturate(ShiftRoundingUp(a * b, 31)); }

constexpr int LeadingZeros(int64_t value) { return std::countl_zero(static_cast<uint32_t>(value)); }

// exp(x) in Q0, for x <= 0 with at most 5 integer bits.
constexpr int64_t Exp(int64_t x, int integer_bits) {
  if (x == 0) return kOne;
  // A Taylor series about -1/8 covers the part of x in [-1/4, 0).
  const int quarter_bit = 29 - integer_bits;
  const int64_t part = (x & ((1 << quarter_bit) - 1)) - (1 << quarter_bit);
  const int64_t t = (part << integer_bits) + (1 << 28), t2 = Multiply(t, t);
  const int64_t higher_terms = Multiply(ShiftRoundingAway(Multiply(t2, t2), 2) + Multiply(t2, t), 715827883);
  constexpr int64_t kExpOfMinusEighth = 1895147668;
  int64_t result = kExpOfMinusEighth + Multiply(kExpOfMinusEighth, t + ShiftRoundingAway(higher_terms + t2, 1));
  // Each bit of the rest brings a factor: exp(-1/4), exp(-1/2), exp(-1) and so on.
  int64_t quarters = (part - x) >> quarter_bit;
  for (const int64_t factor : {1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242}) {
    if (quarters % 2 != 0) result = Multiply(result, factor);
    quarters /= 2;
  }
  return result;
}

// 2 / (1 + x) in Q2, for x in [0, 1] in Q0, by three Newton steps.
constexpr int64_t TwoOverOnePlus(int64_t x) {
  const int64_t half = (x + kOne + 1) / 2;
  int64_t y = 1515870810 + Multiply(half, -1010580540);
  for (int step = 0; step < 3; ++step) y += Saturate(4 * Multiply(y, (1 << 29) - Multiply(half, y)));
  return y;
}

// 1 / (1 + x) in Q0, for x in [0, 1] in Q0.
constexpr int64_t OneOverOnePlus(int64_t x) { return Saturate(2 * TwoOverOnePlus(x)); }

// The factor 1 / value, for a positive 32-bit integer.
constexpr Scale Reciprocal(int64_t value) {
  const int zeros = LeadingZeros(value);
  return {.multiplier = static_cast<int32_t>(OneOverOnePlus((value << zeros) - kOne - 1)), .shift = 62 - zeros};
}

// The factor 1 / sqrt(value), for a 32-bit integer, by five Newton steps. Below 1 it is as for 1.
constexpr Scale InverseSqrt(int64_t value) {
  if (value <= 1) return {.multiplier = kOne, .shift = 31};
  int shift = 11;
  for (; value >= 1 << 29; value /= 4) ++shift;
  for (; value < 1 << 27; value *= 4) --shift;
  const int64_t half = ShiftRoundingAway(value >> 1, 1);
  int64_t y = 1 << 28;  // Q3
  for (int step = 0; step < 5; ++step) {
    const int64_t cube = Saturate(Multiply(Multiply(y, y), y) << 6);
    y = Saturate((Multiply(3 << 27, y) - Multiply(half, cube)) << 3);
  }
  return {.multiplier = static_cast<int32_t>(Multiply(y, kSqrtHalf) << std::max(-shift, 0)),
          .shift = 31 + std::max(shift, 0)};
}

// log(x) in Q5, for x >= 1 in Q12.
constexpr int64_t Log(int64_t x) {
  // x is 2^(quarters / 4) times r / 2^(-1/4), where r lies in [2^(-1/2), 1).
  const int zeros = LeadingZeros(x), other_zeros = LeadingZeros(Multiply(x, kSqrtHalf)) - 1;
  const int64_t r = std::min(Saturate(2 * Multiply(x << (zeros - 1), kSqrtHalf)), Saturate(x << other_zeros));
  const int64_t quarters = std::max(4 * (12 - zeros) + 1, 4 * (12 - other_zeros) - 1);
  // A rational function gives the logarithm of r / 2^(-1/4).
  constexpr int64_t kCentre = 1805811301, kLog2 = 1488522236;
  const int64_t p = (r + kCentre + 1) / 2, q = 2 * (r - kCentre), q2 = Multiply(q, q);
  const int64_t numerator = Multiply(q, r) + Multiply(Multiply(q, q2), 117049297);
  const int64_t denominator = Multiply(p, 1057819769 + q + Multiply(q2, 127690142)) + Multiply(q, 638450708);
  const int64_t quotient = Multiply(ShiftRoundingAway(numerator, 6), OneOverOnePlus(denominator));
  return Saturate(2 * (Multiply(quarters << 23, kLog2) + quotient));
}

}  // namespace bitlane::fixed_point
