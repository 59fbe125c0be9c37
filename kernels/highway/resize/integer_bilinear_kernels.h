#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/element_type.h"
#include "base/integer_resize_params.h"

namespace bitlane::highway {

// The two passes of ops::IntegerBilinear, for one type of input and of output.
struct IntegerBilinearKernels {
  // The int32 buffers need room for this many elements more, which may be read and written.
  static constexpr size_t kSpareElements = 16;

  // Resizes one line of `count` elements along its columns. `widened` is scratch memory for the line as int32.
  void (*resize_line)(const std::byte* input, size_t count, size_t channels, std::span<const WeightedTap> columns,
                      int32_t* widened, int32_t* line);

  // output = upper * row.weights[0] + lower * row.weights[1], in the op's output type. It writes nothing past `count`.
  void (*blend_lines)(const int32_t* upper, const int32_t* lower, const WeightedTap& row, size_t count,
                      std::byte* output);
};

// From int8 to int32, or from int16 to int32 or int48.
const IntegerBilinearKernels& IntegerBilinearKernelsFor(int64_t target, ElementType input, ElementType output);

}  // namespace bitlane::highway
