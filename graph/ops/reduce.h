#pragma once

#include <cstdint>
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

// The int32 positions of the `count` greatest values along the innermost axis: greatest first, then earliest. NaN ranks
// last.
struct TopK {
  static constexpr std::string_view kName = "TopK";
  Inferred Infer(Operands inputs) const;

  int64_t count = 0;
};

// Adds each row to the row of a matrix of zeros that its index names. An index out of range is an error.
//   rows [W, C], indices [W]  ->  [segments, C]
struct SegmentSum {
  static constexpr std::string_view kName = "SegmentSum";
  Inferred Infer(Operands inputs) const;

  int64_t segments = 0;
};

}  // namespace bitlane::ops
