// The microkernel of products whose operands both arrive at run time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/requantization.h"

namespace bitlane::highway {

// How both operands are stored and multiplied. Either way a row is a sequence of 32-bit groups, and a panel holds one
// vector of columns as [groups][lanes].
enum class ProductForm : uint8_t {
  kFloats,  // A group is one float32.
  kWords,   // Two int16. Sums are modulo 2^32.
  // Four uint8 of a row, or four int8 of a panel. Only with dot products. Rows are int8 under
  // CpuProfile::signed_inputs.
  kBytes,
};

constexpr size_t GroupSize(ProductForm form) { return size_t{1} << static_cast<size_t>(form); }

// sums[row] = initial + row_initial[row] + rows[row] * panels, over groups [first_group, end_group).
struct ProductTile {
  const std::byte* const* rows;
  std::byte* const* sums;  // By row. Two entries may be the same if their rows are.
  size_t row_count;        // Even.
  size_t first_group, end_group;
  const std::byte* panels;  // One or two, aligned.
  size_t panel_bytes;
  size_t columns;                        // Of both panels. Nothing past them is written.
  size_t sums_offset, sums_panel_bytes;  // A panel's sums start at sums[row] + sums_offset + panel * sums_panel_bytes.
  const int32_t* initial = nullptr;      // Whole vectors by column, for the integer forms.
  const int32_t* row_initial = nullptr;  // For kBytes.
};

struct TileKernels {
  void (*multiply[3])(const ProductTile& tile);  // By form.

  // The sum of each column of a panel of bytes, as one aligned vector.
  void (*sum_columns)(const std::byte* panel, size_t groups, int32_t* sums);

  // wide = (`first` ? 0 : wide) + (sums << shift), on `count` elements in whole aligned vectors.
  void (*add_wide)(const int32_t* sums, size_t count, int shift, bool first, int64_t* wide);

  // Requantizes `columns` of [rows][lanes] aligned sums to int16. There is one scale, with Rounding::kSingle and a
  // shift of at least 1.
  void (*requantize_wide)(const Requantization& requantization, const int64_t* wide, size_t rows, size_t columns,
                          std::byte* output, size_t row_bytes);
};

const TileKernels& TileKernelsFor(int64_t target);

}  // namespace bitlane::highway
