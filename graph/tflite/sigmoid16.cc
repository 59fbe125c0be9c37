#include "graph/tflite/sigmoid16.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "base/requantization.h"

namespace bitlane::tflite {
namespace {

constexpr int kLastEntry = 255;

// 65536 sigmoid(k / 24), raised by half of what a chord loses midway to the next entry.
std::array<int32_t, kLastEntry + 1> MakeTable() {
  const auto curve = [](double k) { return 65536 / (1 + std::exp(-k / 24)); };
  std::array<int32_t, kLastEntry + 1> table;
  for (int k = 0; k < kLastEntry; ++k) {
    table[k] = static_cast<int32_t>(std::lround((3 * curve(k) + 2 * curve(k + 0.5) - curve(k + 1)) / 4));
  }
  table[kLastEntry] = UINT16_MAX;
  return table;
}

// The table at `position` / 2^bits, times 2^bits. The position is before the last entry.
int64_t Interpolate(int64_t position, int bits) {
  static const auto kTable = MakeTable();
  const int64_t k = position >> bits;
  return (kTable[k] << bits) + (position - (k << bits)) * (kTable[k + 1] - kTable[k]);
}

int32_t Saturate(int32_t value) { return std::clamp<int32_t>(value, INT16_MIN, INT16_MAX); }

int32_t Multiply(int32_t a, int32_t b) { return Saturate((a * b + (1 << 14)) >> 15); }

int32_t Halve(int32_t value, int times) { return static_cast<int32_t>(ShiftRoundingAway(value, times)); }

// exp(-x / 2^bits) at a scale of 2^-15, for x > 0.
int32_t ExpOfMinus(int32_t x, int bits) {
  // A series about -1/8 covers the part below a quarter.
  const int32_t part = (x - 1) & ((1 << (bits - 2)) - 1);
  const int32_t t = 4096 - ((part + 1) << (15 - bits)), t2 = Multiply(t, t);
  const int32_t higher_terms = Multiply(Halve(Multiply(t2, t2), 2) + Multiply(t2, t), 10923);
  constexpr int32_t kExpOfMinusEighth = 28918;
  int32_t y = Saturate(kExpOfMinusEighth + Multiply(kExpOfMinusEighth, t + Halve(higher_terms + t2, 1)));
  // Each bit of the rest brings a factor: exp(-1/4), exp(-1/2), exp(-1) and so on.
  int32_t quarters = (x - 1) >> (bits - 2);
  for (const int32_t factor : {25520, 19875, 12055, 4435, 600, 11}) {
    if (quarters % 2 != 0) y = Multiply(y, factor);
    quarters /= 2;
  }
  return quarters == 0 ? y : 0;
}

// 2 / (1 + y) at a scale of 2^-13.
int32_t TwoOverOnePlus(int32_t y) {
  const int32_t half = (y + 32768) / 2;
  int32_t u = 23130 + Multiply(half, -15420);
  for (int step = 0; step < 3; ++step) u += Saturate(4 * Multiply(u, 8192 - Multiply(half, u)));
  return u;
}

}  // namespace

int16_t InterpolatedSigmoid(int64_t x) {
  const int64_t y = std::abs(x) >> 9 >= kLastEntry ? INT16_MAX : ShiftRoundingUp(Interpolate(std::abs(x), 9), 10);
  return static_cast<int16_t>(x >= 0 ? y : 32768 - y);
}

int16_t InterpolatedTanh(int64_t x) {
  const int64_t y =
      std::abs(x) >> 8 >= kLastEntry ? INT16_MAX : ShiftRoundingUp(Interpolate(std::abs(x), 8), 8) - 32768;
  return static_cast<int16_t>(x >= 0 ? y : -y);
}

int16_t SeriesSigmoid(int16_t x) {
  if (x == 0) return 1 << 14;
  const int32_t y = Saturate(2 * TwoOverOnePlus(ExpOfMinus(std::abs(x), 12)));
  return static_cast<int16_t>(x > 0 ? y : INT16_MAX - y);
}

int16_t SeriesTanh(int16_t x, int exponent) {
  if (x == 0) return 0;
  const int32_t y = Saturate(4 * (TwoOverOnePlus(ExpOfMinus(std::abs(x), -exponent - 1)) - 8192));
  return static_cast<int16_t>(x > 0 ? y : -y);
}

}  // namespace bitlane::tflite
