#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/highway/requantize/output_kernels.h"

namespace bitlane::highway {

// Weights are packed in panels of one vector's worth of channels: [depth / 4][lanes][4] int8, aligned.
// Sums are computed in blocks of [panels][kBlockRows][lanes] int32, aligned, modulo 2^32.
inline constexpr size_t kBlockRows = 96;
inline constexpr size_t kMostBlockPanels = 4;

// RowForm::kSignedBytes exists for vectors of this many lanes. AVX-512 has two ports for all of a product's
// instructions, so raising the weights would not be free there.
inline constexpr size_t kSignedRowLanes = 8;

// How the left operand's rows are stored and multiplied.
enum class RowForm : uint8_t {
  // uint8. With ByteProducts::kPairs, the products of the first halves of 1, 2 or 4 consecutive quads are summed in 16
  // bits, and so are those of the second halves: the caller ensures that these sums fit. With kExactQuads only the
  // first exists, and is exact for all values, which are int8 under CpuProfile::signed_inputs.
  kBytesRun1,
  kBytesRun2,
  kBytesRun4,
  // int16, each quad in the order 0, 2, 1, 3. Exact for all values.
  kWords,
  // int8, with ByteProducts::kPairs. The weights are raised by 128 to be the unsigned operand, which row terms must
  // take out again. Then a pair's products fit 16 bits if its inputs add up to at most 128 in magnitude: the caller
  // ensures that. Inputs of opposite signs always do, and their products have opposite signs too.
  kSignedBytes,
  // For one row at a time (gemv_kernels.h): the low nibbles of a quad of uint8, one to a byte, then its high nibbles.
  kNibbles,
  // int16 as two matrices of int8, of its high and its low digits (byte_planes.cc). Exact for all values.
  kBytePlanes,
};

// The forms that have microkernels for blocks of rows.
inline constexpr auto kBlockForms = static_cast<size_t>(RowForm::kNibbles);

constexpr size_t RunOf(RowForm form) { return form < RowForm::kWords ? size_t{1} << static_cast<size_t>(form) : 1; }

struct GemmBlock {
  const std::byte* rows;
  size_t row_bytes;
  size_t row_count;  // At most kBlockRows.
  size_t quads;      // The depth, in fours. A multiple of the form's run.
  const int8_t* weights;
  size_t panel_bytes;
  int16_t weight_zero_point;  // Only kWords subtracts it.
  const int32_t* initial;     // [panels][lanes]
  const int32_t* row_terms;   // What to add to all sums of each row; or null.
  int32_t* sums;
  const int8_t* upcoming;  // Weights to prefetch meanwhile, as many as the block's own; or null.
};

// An element that was taken out of a row, since it would have overflowed a 16-bit sum.
struct Outlier {
  uint32_t row;
  uint32_t quad;
  uint32_t selector;  // 1 in the element's byte of the quad.
  int16_t value[2];   // Twice.
};

// The microkernels of a matrix product.
struct GemmKernels {
  // sums[panel][row] = initial[panel] + row_terms[row] + rows[row] * weights[panel]. Touches no other row, and never
  // allocates.
  using Multiply = void(const GemmBlock& block);

  size_t byte_panels, word_panels;  // The best for a call with many rows.
  Multiply* multiply[kBlockForms]
                    [kMostBlockPanels];  // By form and panel count less one; null where the target lacks one.

  // The same for any number of rows, whose sums are requantized in registers. It does not use the block's `sums`,
  // and prefetches only with AVX-512.
  using MultiplyToBytes = void(const GemmBlock& block, const ByteOutput& to);
  MultiplyToBytes* multiply_to_bytes[kBlockForms][kMostBlockPanels];

  // By panel count less one: adds the products of `outliers` to the block's sums. `first_row` is the block's.
  void (*add_outliers[kMostBlockPanels])(const GemmBlock& block, size_t first_row, std::span<const Outlier> outliers);
};

const GemmKernels& GemmKernelsFor(int64_t target);

}  // namespace bitlane::highway
