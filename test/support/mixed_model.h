#pragma once

#include <cstdint>
#include <string>

namespace bitlane::test {

// A binary TFLite model from float32[1, size] through QUANTIZE and LOGISTIC to int8. With `sums`, it first adds its
// input to a variable and goes on from that sum; without, requests can be merged.
std::string MixedModel(int64_t size, bool sums);

}  // namespace bitlane::test
