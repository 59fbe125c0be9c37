#pragma once

#include <string_view>
#include <vector>

#include "base/elementwise_kinds.h"
#include "graph/op.h"

namespace bitlane::ops {

// Combines raw values over `axes`, which stay with size 1. Integer results wrap.
struct Reduce {
  static constexpr std::string_view kName = "Reduce";
  Inferred Infer(Operands inputs) const;

  ReduceKind kind;
  std::vector<int> axes;  // Ascending.
};

// The first position of the greatest (or least) value along `axis`, which is dropped.
struct ArgMax {
  static constexpr std::string_view kName = "ArgMax";
  Inferred Infer(Operands inputs) const;

  int axis = 0;
  bool least = false;
  ElementType type = ElementType::kInt32;
};

}  // namespace bitlane::ops
