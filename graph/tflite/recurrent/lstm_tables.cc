#include "graph/tflite/recurrent/lstm_tables.h"

#include <algorithm>

#include "absl/base/call_once.h"
#include "base/requantization.h"
#include "graph/tflite/sigmoid16.h"

namespace bitlane::tflite {
namespace {

constexpr int kEntries = 1 << 16;

// Beyond these the references' shifts overflow.
constexpr int kLeastExponent = -42;
constexpr int kGreatestExponent = 2;

struct LazyTable {
  absl::once_flag once;
  const int16_t* entries = nullptr;  // Never freed.

  template <typename Function>
  Tensor Get(Emitter& emitter, Function function) {
    absl::call_once(once, [&] {
      auto* const table = new int16_t[kEntries];
      for (int i = 0; i < kEntries; ++i) table[i] = function(static_cast<int16_t>(i + INT16_MIN));
      entries = table;
    });
    const SharedBytes unowned(SharedBytes(), reinterpret_cast<const std::byte*>(entries));
    return emitter.Constant({ElementType::kInt16, {kEntries}}, unowned);
  }
};

}  // namespace

bool HasTanh(Activations activations, int exponent) {
  if (activations == Activations::kSeries) return exponent >= -15 && exponent <= -9;
  return exponent >= kLeastExponent && exponent <= kGreatestExponent;
}

Tensor SigmoidTable(Emitter& emitter, Activations activations) {
  static LazyTable series, interpolated;
  if (activations == Activations::kSeries) return series.Get(emitter, SeriesSigmoid);
  return interpolated.Get(emitter, [](int64_t x) { return InterpolatedSigmoid(3 * x); });
}

Tensor TanhTable(Emitter& emitter, Activations activations, int exponent) {
  static LazyTable tables[2][kGreatestExponent - kLeastExponent + 1];
  LazyTable& table = tables[static_cast<int>(activations)][exponent - kLeastExponent];
  if (activations == Activations::kSeries)
    return table.Get(emitter, [&](int16_t x) { return SeriesTanh(x, exponent); });
  return table.Get(emitter, [shift = exponent - kGateExponent](int64_t x) {
    return InterpolatedTanh(ShiftRoundingUp(3 * x << std::max(shift, 0), std::max(-shift, 0)));
  });
}

}  // namespace bitlane::tflite
