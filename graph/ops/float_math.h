#pragma once

#include <string_view>

#include "graph/op.h"

// Functions of floats, element by element, that are too rare in networks to be kinds of Unary or Binary.
namespace bitlane::ops {

// The nearest value that float16, or else bfloat16, holds. Ties go to even.
struct RoundToHalf {
  static constexpr std::string_view kName = "RoundToHalf";
  Inferred Infer(Operands inputs) const;

  bool bfloat = false;
};

// Between float32 and the bits of float16, as uint16. NarrowToHalf rounds as RoundToHalf does.
struct WidenHalf {
  static constexpr std::string_view kName = "WidenHalf";
  Inferred Infer(Operands inputs) const;
};

struct NarrowToHalf {
  static constexpr std::string_view kName = "NarrowToHalf";
  Inferred Infer(Operands inputs) const;
};

// From any type to the bits of float64, as int64.
struct WidenToDouble {
  static constexpr std::string_view kName = "WidenToDouble";
  Inferred Infer(Operands inputs) const;
};

// From those bits to any type. For an integer it rounds towards zero and saturates, and a NaN gives 0.
struct NarrowDouble {
  static constexpr std::string_view kName = "NarrowDouble";
  Inferred Infer(Operands inputs) const;

  ElementType type = ElementType::kFloat32;
};

//   y, x of the same shape
struct Atan2 {
  static constexpr std::string_view kName = "Atan2";
  Inferred Infer(Operands inputs) const;
};

}  // namespace bitlane::ops
