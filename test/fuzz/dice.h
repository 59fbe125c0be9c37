#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>

namespace bitlane::fuzz {

// Random choices that are the same under every compiler and standard library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(seed) {}

  uint64_t Bits() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;  // SplitMix64.
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }

  int64_t Between(int64_t least, int64_t most) { return least + static_cast<int64_t>(Bits() % (most - least + 1)); }
  size_t Below(size_t end) { return Bits() % end; }
  bool OneIn(size_t count) { return Below(count) == 0; }

  template <typename Range>
  auto& Pick(Range& range) {
    return std::begin(range)[Below(std::size(range))];
  }

  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

 private:
  uint64_t state_;
};

}  // namespace bitlane::fuzz
