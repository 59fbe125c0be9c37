#pragma once

#include <cstddef>
#include <cstdint>

#include "base/aligned_buffer.h"
#include "base/effort.h"
#include "base/strided_product.h"
#include "kernels/highway/attention/tile_kernels.h"

namespace bitlane::highway {

// A multiple of the microkernel's rows on every target, and few enough that a block of short rows stays in L1.
inline constexpr size_t kProductBlockRows = 48;

// Divides rows into blocks that threads can share. No block spans two runs of `run` rows, which share their matrix.
struct RowBlocks {
  int64_t rows, run, most;

  int64_t per_run() const { return DivideUp(run, most); }
  int64_t count() const { return rows / run * per_run(); }
  int64_t first_row(int64_t block) const { return block / per_run() * run + block % per_run() * most; }
  size_t size(int64_t block) const { return std::min(most, run - block % per_run() * most); }
};

// How a StridedProduct is computed on one target. It is cheap to make.
struct ProductPlan {
  // The longest rows of which sums of 64 bits are taken. Their magnitudes add up within 32 bits, and their products
  // within 48.
  static constexpr int64_t kMostWideDepth = 1 << 16;

  // An int16 operand has no zero point.
  ProductPlan(int64_t target, ElementType a_type, ElementType b_type, StridedProduct product);

  ElementType output_type() const {
    return product.requantization ? product.requantization->type : product.accumulator;
  }

  // Of a row or a column in the plan's form, and with its padding.
  size_t groups() const { return DivideUp<size_t>(product.depth, GroupSize(form)); }
  size_t row_bytes() const { return 4 * RoundUp(groups(), lanes); }
  size_t panel_bytes() const { return row_bytes() * lanes; }
  size_t panels() const { return DivideUp<size_t>(product.columns, lanes); }

  // One matrix as panels, followed by an int32 for each column. Both sizes are whole cache lines.
  size_t packed_bytes() const { return RoundUp(panels() * (panel_bytes() + 4 * lanes), kCacheLine); }
  size_t scratch_bytes() const { return RoundUp((wide ? 2 : 1) * kProductBlockRows * row_bytes(), kCacheLine); }

  RowBlocks blocks() const { return {product.a_rows.count(), product.b_matrices.repeats(), kProductBlockRows}; }

  // Whether a block of so many rows is multiplied on AMX.
  bool UsesAmx(size_t rows) const;

  Effort effort() const;

  int64_t target;
  size_t lanes;
  ElementType a_type, b_type;
  StridedProduct product;
  ProductForm form;
  bool few_rows;          // Whether so few float32 rows share a matrix that it is not packed.
  int64_t largest_b = 0;  // The greatest magnitude of an integer of b, less its zero point.
  int64_t bound = 0;      // Of an integer sum.
  bool wide = false;      // Whether sums can pass 32 bits and must not wrap there.
};

}  // namespace bitlane::highway
