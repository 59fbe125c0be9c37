#include "kernels/highway/attention/product.h"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <utility>
#include <vector>

#include "kernels/highway/attention/few_row_kernels.h"
#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane::highway {

Product::Product(ProductPlan plan)
    : plan_(std::move(plan)),
      tiles_(TileKernelsFor(plan_.target)),
      a_kernels_(PackKernelsFor(plan_.target, plan_.a_type, plan_.form)),
      b_kernels_(PackKernelsFor(plan_.target, plan_.b_type, plan_.form)),
      a_conversion_{plan_.product.a_zero_point, plan_.product.a_scaling},
      b_conversion_{plan_.product.b_zero_point, plan_.product.b_scaling} {
  if (plan_.form == ProductForm::kFloats) return;
  if (plan_.form == ProductForm::kBytes) {
    a_conversion_.offset = ProfileOf(plan_.target).InputOffset(Traits(plan_.a_type).min);
    b_conversion_.offset = plan_.b_type == ElementType::kUint8 ? 128 : 0;
  }
  stage_.emplace(plan_.target, std::vector(plan_.product.columns, ChannelSums{.bound = plan_.bound}),
                 plan_.product.accumulator, plan_.product.requantization);
}

MatrixToPack Product::Describe(const std::byte* matrix) const {
  const StridedProduct& product = plan_.product;
  return {matrix, static_cast<size_t>(product.depth), static_cast<size_t>(product.columns),
          static_cast<size_t>(product.b_depth_stride), static_cast<size_t>(product.b_column_stride)};
}

void Product::Pack(const std::byte* matrix, PackedMatrix& packed) const {
  if (std::exchange(packed.source, matrix) == matrix) return;
  b_kernels_.panels(b_conversion_, Describe(matrix), packed.panels, plan_.panel_bytes());
  if (plan_.form == ProductForm::kBytes) SetColumnTerms(packed.panels);
}

Product::RowPointers Product::PackRows(const Conversion& conversion, const RowPointers& rows, size_t count,
                                       std::byte* scratch) const {
  const size_t row_bytes = plan_.row_bytes(), even = RoundUp(count, 2);
  a_kernels_.rows(conversion, rows.data(), even, plan_.product.depth, scratch, row_bytes);
  RowPointers packed;
  for (size_t row = 0; row < even; ++row) packed[row] = scratch + row * row_bytes;
  return packed;
}

// The matrix's factor goes to the rows instead. That leaves out its clamp, which changes only infinities, since the
// factor is at most 1. An infinity makes a sum that is not finite, and then this returns false.
bool Product::MultiplyUnpacked(const Block& block, std::byte* scratch) const {
  const Scaling& moved = b_conversion_.scaling;
  RowPointers rows = block.a.Find(block.rows, plan_.a_type);
  if (!a_conversion_.scaling.is_identity()) rows = PackRows(a_conversion_, rows, block.rows, scratch);
  if (moved.factor != 1) rows = PackRows({.scaling = {.factor = moved.factor}}, rows, block.rows, scratch);
  const auto sums = block.output.Find(block.rows, ElementType::kFloat32);
  MultiplyFewRowsFor(plan_.target)(rows.data(), block.rows, Describe(block.matrix), sums.data());
  return std::isinf(moved.limit) || std::all_of(sums.begin(), sums.begin() + block.rows, [&](const std::byte* row) {
           return std::isfinite(MaskKernelsFor(plan_.target)
                                    .largest_magnitude(reinterpret_cast<const float*>(row), plan_.product.columns));
         });
}

void Product::MultiplyFloats(const Block& block, const std::byte* panels, std::byte* scratch) const {
  const size_t lanes = plan_.lanes, panel_bytes = plan_.panel_bytes(), depth = block.depth.end - block.depth.begin;
  assert(block.columns.begin % lanes == 0);
  RowPointers rows = block.a.Find(block.rows, plan_.a_type);
  if (!a_conversion_.scaling.is_identity()) {
    assert(std::cmp_equal(depth, plan_.product.depth));
    rows = PackRows(a_conversion_, rows, block.rows, scratch);
  }
  const auto sums = block.output.Find(block.rows, ElementType::kFloat32);
  panels += block.columns.begin / lanes * panel_bytes + block.depth.begin * lanes * sizeof(float);
  for (size_t column = block.columns.begin; column < block.columns.end;
       column += 2 * lanes, panels += 2 * panel_bytes) {
    tiles_.multiply[static_cast<size_t>(ProductForm::kFloats)](
        {rows.data(), sums.data(), RoundUp(block.rows, 2), 0, depth, panels, panel_bytes,
         std::min(2 * lanes, block.columns.end - column), (column - block.columns.begin) * sizeof(float),
         lanes * sizeof(float)});
  }
}

void Product::Multiply(const Block& block, PackedMatrix& packed, std::byte* scratch) const {
  assert(block.rows >= 1 && block.rows <= kProductBlockRows);
  if (plan_.few_rows && MultiplyUnpacked(block, scratch)) return;
  Pack(block.matrix, packed);
  if (plan_.form == ProductForm::kFloats) return MultiplyFloats(block, packed.panels, scratch);
  plan_.wide ? MultiplyWide(block, packed.panels, scratch) : MultiplyIntegers(block, packed.panels, scratch);
}

void Product::Run(const std::byte* a, const std::byte* b, std::byte* output, int64_t begin, int64_t end,
                  std::byte* scratch) const {
  const StridedProduct& product = plan_.product;
  const RowBlocks blocks = plan_.blocks();
  const KeyRange depth = {0, static_cast<size_t>(product.depth)}, columns = {0, static_cast<size_t>(product.columns)};
  PackedMatrix packed = {scratch};
  for (int64_t block = begin; block < end; ++block) {
    const int64_t row = blocks.first_row(block);
    Multiply({{a, &product.a_rows, row},
              blocks.size(block),
              MatrixOf(b, row),
              {output, &product.output_rows, row},
              depth,
              columns},
             packed, scratch + plan_.packed_bytes());
  }
}

}  // namespace bitlane::highway
