#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/tensor_ref.h"

namespace bitlane {

// An index into Graph::values.
using ValueId = int32_t;

// Immutable tensor data, aligned for its element type. It may share ownership of the model's file.
using SharedBytes = std::shared_ptr<const std::byte[]>;

// real = scale * (value - zero_point).
struct Quantization {
  float scale = 0;
  int64_t zero_point = 0;
};

// A tensor of a graph: an input, a constant, or the result of one node.
struct Value {
  TensorType type;
  SharedBytes constant = {};  // Null unless the value is known at load.

  // What the model's file says, for errors, traces and callers. No op reads these.
  int32_t source_index = -1;  // Its place among the file's tensors; -1 if an importer or a rewrite made it up.
  std::string name = {};
  std::optional<Quantization> quantization = {};

  ConstTensorRef constant_ref() const { return {type.element, type.shape, constant.get()}; }
};

// Text from a file, safe to print: control characters are escaped, and it is cut off if very long.
std::string Printable(std::string_view text);

// The same in quotes.
std::string Quote(std::string_view text);

// Such as "int8[1, 224, 224, 3]".
std::string Describe(const TensorType& type);

// Such as "\"dw2/weights\" int8[1, 3, 3, 64]".
std::string Describe(const Value& value);

}  // namespace bitlane
