#pragma once

#include <string>
#include <string_view>

#include "base/elementwise_kinds.h"
#include "graph/op.h"

// Ops on raw values, element by element. Operands broadcast, aligned at the innermost axis. Integer results wrap.
namespace bitlane::ops {

struct Unary {
  static constexpr std::string_view kName = "Unary";
  Inferred Infer(Operands inputs) const;

  UnaryKind kind;
};

// Both operands have one type, which is the output's unless the kind is a comparison.
struct Binary {
  static constexpr std::string_view kName = "Binary";
  Inferred Infer(Operands inputs) const;

  BinaryKind kind;
};

//   condition (bool), if true, if false
struct Select {
  static constexpr std::string_view kName = "Select";
  Inferred Infer(Operands inputs) const;
};

// For an integer input the bounds are integers that its type holds.
struct Clamp {
  static constexpr std::string_view kName = "Clamp";
  Inferred Infer(Operands inputs) const;

  double min = 0;
  double max = 0;
};

// Integers wrap to a narrower integer. Floats round to nearest, ties to even, and saturate. Nonzero is true.
struct Cast {
  static constexpr std::string_view kName = "Cast";
  Inferred Infer(Operands inputs) const;

  ElementType type;
};

// Ends the run with an Unpredictable error unless its input, of bools, is true everywhere. It has no output.
struct Require {
  static constexpr std::string_view kName = "Require";
  static constexpr bool kTouchesState = true;
  Inferred Infer(Operands inputs) const;

  std::string otherwise;  // The error's message.
};

}  // namespace bitlane::ops
