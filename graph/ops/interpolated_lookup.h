#pragma once

#include <string_view>

#include "graph/op.h"

namespace bitlane::ops {

// A line through the table's entries, which stand 128 inputs apart, times 128. Requires that the two entries around
// each input differ by what int16 holds.
//   input int16, table int16 [513]  ->  int32 of the input's shape
struct InterpolatedLookup {
  static constexpr std::string_view kName = "InterpolatedLookup";
  Inferred Infer(Operands inputs) const;
};

}  // namespace bitlane::ops
