#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "graph/tflite/operator.h"

namespace bitlane::tflite {

// How one operator of the file becomes nodes.
struct Lowering {
  std::string_view name;  // A builtin operator's, or a custom operator's.
  size_t required_inputs;
  absl::Status (*lower)(Operator& op);

  // An input that is only declared until Operator::ReadWeights, so that the lowering may take it as the file stores it.
  int weights_input = -1;
};

// Each file in operators/ defines a function that returns its list. lowering.cc declares and gathers them.
using Lowerings = std::span<const Lowering>;

// Null if no list has the name.
const Lowering* FindLowering(std::string_view name);

// Fails as unsupported, with no message, if no list has the name.
absl::Status LowerByName(std::string_view name, const fb::Operator& table, Subgraph& subgraph);

}  // namespace bitlane::tflite
