#include "kernels/highway/pointwise/linear_add.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "kernels/highway/pointwise/expression.h"

namespace bitlane::highway::pointwise {
namespace {

double Real(const Scale& scale) { return std::ldexp(scale.multiplier, -scale.shift); }

// The sums of all pairs, as bytes. Each operand goes from its least value to its greatest, the second one faster.
std::vector<uint8_t> AllSums(int64_t target, const QuantizedAddParams& params) {
  const ElementType type = params.output.type;
  const Shape square = {256, 256};
  std::vector<uint8_t> values(256), sums(ElementCount(square));
  std::iota(values.begin(), values.end(), static_cast<uint8_t>(Traits(type).min));
  Expression expression(target, sums.size(), true);
  const TermId a = expression.Read({.broadcast = Broadcast(Shape{256, 1}, square)}, type);
  const TermId b = expression.Read({.broadcast = Broadcast(Shape{256}, square)}, type);
  expression.AddOutput(expression.QuantizedAdd(a, b, params), type);
  const std::optional<Program> program = expression.Assemble();
  if (!program) return {};
  const std::byte* const input = std::as_bytes(std::span(values)).data();
  std::byte* const output = std::as_writable_bytes(std::span(sums)).data();
  program->Run({{&input, 1}, {&output, 1}}, 0, sums.size());
  return sums;
}

}  // namespace

std::optional<LinearAdd> FindLinearAdd(int64_t target, const QuantizedAddParams& params) {
  const Requantization& output = params.output;
  const auto least = static_cast<int32_t>(Traits(output.type).min);
  std::array<double, 2> slopes = {};
  for (size_t i = 0; i < 2; ++i) {
    const AddTerm& term = params.terms[i];
    const int sign = i == 1 && params.subtract ? -1 : 1;
    slopes[i] = sign * std::ldexp(Real(term.scale) * Real(output.scale(0)), term.left_shift);
  }
  const double steepest = std::max(std::abs(slopes[0]), std::abs(slopes[1]));
  // The steeper factor gets 30 bits, which the kernel takes as two halves of 15. These bounds keep the last shift from
  // 7 to 20 bits, so that a byte's range before it fits 32 bits with room for the constant.
  if (steepest < 0x1p-6 || steepest >= 0x1p8) return std::nullopt;
  const int shift = 14 - std::ilogb(steepest), fraction_bits = shift + 15;
  const std::array<int64_t, 2> factors = {static_cast<int64_t>(std::ldexp(slopes[0], fraction_bits)),
                                          static_cast<int64_t>(std::ldexp(slopes[1], fraction_bits))};

  // The kernel rounds down, so each pair of inputs confines the constant to an interval of length `one`, which is open
  // on one side where the result is clamped. The first interval holds any constant that such slopes could need.
  const int64_t one = int64_t{1} << fraction_bits;
  int64_t lowest = -one * 1024 * 256, highest = one * 1024 * 256;
  const std::vector<uint8_t> sums = AllSums(target, params);
  if (sums.empty()) return std::nullopt;
  for (int a = 0; a < 256; ++a) {
    for (int b = 0; b < 256; ++b) {
      const int32_t result = least + (sums[256 * a + b] ^ -least);
      const int64_t constant = (result - least - 128) * one - a * factors[0] - b * factors[1];
      if (result > output.min) lowest = std::max(lowest, constant);
      if (result < output.max) highest = std::min(highest, constant + one - 1);
    }
  }
  // The kernel's sums must fit 32 bits.
  if (lowest > highest || std::abs(lowest >> 15) > int64_t{1} << 30) return std::nullopt;

  const auto high = [](int64_t value) { return static_cast<int16_t>(value >> 15); };
  const auto low = [](int64_t value) { return static_cast<int16_t>(value & 0x7FFF); };
  return LinearAdd{.high = {high(factors[0]), high(factors[1])},
                   .low = {low(factors[0]), low(factors[1])},
                   .high_constant = static_cast<int32_t>(lowest >> 15),
                   .low_constant = low(lowest),
                   .shift = shift,
                   .flip = static_cast<uint8_t>(least),
                   .min = static_cast<int8_t>(output.min - least - 128),
                   .max = static_cast<int8_t>(output.max - least - 128)};
}

}  // namespace bitlane::highway::pointwise
