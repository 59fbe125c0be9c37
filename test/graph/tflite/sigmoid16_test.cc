#include "graph/tflite/sigmoid16.h"

#include <array>
#include <cstdint>
#include <cstdlib>

#include "gtest/gtest.h"

namespace bitlane::tflite {
namespace {

TEST(Sigmoid16Test, GivesTheReferencesValues) {
  constexpr std::array<int16_t, 7> kArguments = {-32768, -4096, -1, 0, 1, 4096, 32767};
  const struct {
    const char* name;
    int16_t (*function)(int16_t);
    std::array<int16_t, 7> values;
    int64_t sum_of_magnitudes;  // Over every argument.
  } kCases[] = {
      {"interpolated sigmoid",
       [](int16_t x) { return InterpolatedSigmoid(int64_t{3} * x); },
       {11, 8812, 16382, 16384, 16386, 23956, 32757},
       1073725451},
      {"interpolated tanh",
       [](int16_t x) { return InterpolatedTanh(int64_t{3} * x); },
       {-32767, -24956, -8, 0, 8, 24956, 32767},
       1961400577},
      {"series sigmoid", SeriesSigmoid, {11, 8815, 16383, 16384, 16384, 23952, 32756}, 1073692684},
      {"series tanh",
       [](int16_t x) { return SeriesTanh(x, -12); },
       {-32767, -24964, -8, 0, 8, 24964, 32767},
       1961386291},
  };
  for (const auto& c : kCases) {
    for (size_t i = 0; i < kArguments.size(); ++i) EXPECT_EQ(c.function(kArguments[i]), c.values[i]) << c.name;
    int64_t sum = 0;
    for (int x = INT16_MIN; x <= INT16_MAX; ++x) sum += std::abs(c.function(static_cast<int16_t>(x)));
    EXPECT_EQ(sum, c.sum_of_magnitudes) << c.name;
  }
}

}  // namespace
}  // namespace bitlane::tflite
