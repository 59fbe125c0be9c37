// Brings operands into a ProductForm. Every kernel reads only the operand's own elements, and fills each row or panel
// with zeros up to a whole vector of groups.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/element_type.h"
#include "base/strided_product.h"
#include "kernels/highway/attention/tile_kernels.h"

namespace bitlane::highway {

// Integers have `offset` subtracted, wrapping in the form's type. Floats are scaled.
struct Conversion {
  int32_t offset = 0;
  Scaling scaling = {};
};

struct MatrixToPack {
  const std::byte* data;
  size_t depth, columns;
  size_t depth_stride, column_stride;  // In elements. One of them is 1.
};

struct PackKernels {
  // Converts `count` rows of `depth` elements to aligned rows, `row_bytes` apart.
  void (*rows)(const Conversion& conversion, const std::byte* const* rows, size_t count, size_t depth, std::byte* to,
               size_t row_bytes);

  // Writes aligned panels, `panel_bytes` apart. The columns past the last are zeros or copies of it.
  void (*panels)(const Conversion& conversion, const MatrixToPack& matrix, std::byte* to, size_t panel_bytes);

  // The sum of the magnitudes in a row of an integer form, which is below 2^32. Signed bytes keep their signs, and
  // their sum is modulo 2^32.
  uint32_t (*sum_magnitudes)(const std::byte* row, size_t row_bytes);

  // Splits each word w into w >> 8, which stays, and w & 255. Whole aligned vectors.
  void (*split_words)(std::byte* words, size_t bytes, std::byte* low);
};

// kFloats is for float32, kWords for integers of up to 16 bits, and kBytes for those of up to 8.
const PackKernels& PackKernelsFor(int64_t target, ElementType type, ProductForm form);

}  // namespace bitlane::highway
