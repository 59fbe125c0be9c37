#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/tflite/operator.h"

namespace bitlane::tflite {

// A custom operator's options, a FlexBuffers map of numbers. An option without a fallback is required. Errors go to
// the operator.
class CustomOptions {
 public:
  explicit CustomOptions(Operator& op);

  float Float(const char* name) { return static_cast<float>(Number(name, std::nullopt)); }
  int32_t Integer(const char* name, std::optional<int32_t> fallback = std::nullopt) {
    return static_cast<int32_t>(Number(name, fallback));
  }

 private:
  // Within the range of int32.
  double Number(const char* name, std::optional<double> fallback);

  Operator& op_;
  std::vector<uint8_t> bytes_;  // Empty, or verified and followed by a zero.
};

}  // namespace bitlane::tflite
