#include "kernels/highway/attention/product_plan.h"

#include <algorithm>
#include <utility>

#include "kernels/amx/tile_gemm.h"
#include "kernels/highway/simd/cpu_profile.h"
#include "kernels/highway/simd/target_traits.h"

namespace bitlane::highway {
namespace {

// Packing an element takes about as long as multiplying it by four rows, and the microkernel needs six to reach its
// speed.
constexpr int64_t kMostUnpackedRows = 9;

int64_t LargestDistance(ElementType type, int32_t zero_point) {
  return std::max(Traits(type).max - zero_point, zero_point - Traits(type).min);
}

ProductForm FormFor(int64_t target, ElementType a, ElementType b) {
  if (a == ElementType::kFloat32) return ProductForm::kFloats;
  const bool bytes = Traits(a).bytes == 1 && Traits(b).bytes == 1;
  // On x86 these kernels have dot products only where Highway's target does.
  const bool has_dots = TraitsOf(target).byte_products == ByteProducts::kExactQuads || ProfileOf(target).signed_inputs;
  return bytes && has_dots ? ProductForm::kBytes : ProductForm::kWords;
}

}  // namespace

ProductPlan::ProductPlan(int64_t target, ElementType a_type, ElementType b_type, StridedProduct product)
    : target(target),
      lanes(TraitsOf(target).lanes),
      a_type(a_type),
      b_type(b_type),
      product(std::move(product)),
      form(FormFor(target, a_type, b_type)),
      few_rows(form == ProductForm::kFloats && this->product.b_matrices.repeats() <= kMostUnpackedRows) {
  if (form == ProductForm::kFloats) return;
  largest_b = LargestDistance(b_type, this->product.b_zero_point);
  bound = this->product.depth * LargestDistance(a_type, this->product.a_zero_point) * largest_b;
  wide = this->product.accumulator != ElementType::kInt32 && bound > INT32_MAX;
  if (wide) form = ProductForm::kWords;
}

bool ProductPlan::UsesAmx(size_t rows) const {
  // Each block configures the tiles anew, which takes about as long as 400 products of a quad by a panel with VNNI.
  constexpr size_t kLeastProducts = 1024;
  return form == ProductForm::kBytes && ProfileOf(target).has_amx && rows >= amx::kLeastRows &&
         groups() >= amx::kLeastQuads && rows * groups() * panels() >= kLeastProducts;
}

// Counts vector instructions. A multiply-add of floats can start on two of a core's three ports.
double ProductPlan::Cost() const {
  const RowBlocks all = blocks();
  const auto rows = static_cast<double>(all.rows), vectors = static_cast<double>(panels() * groups());
  const double per_product = form == ProductForm::kFloats ? (few_rows ? 2 : 1.3) : wide ? 3 : 1.5;
  const double per_result = form == ProductForm::kFloats ? 2 : wide ? 30 : 8;
  const double packing = few_rows ? 0 : 8 * vectors / static_cast<double>(all.run);
  return 100 * static_cast<double>(all.count()) +
         rows * TraitsOf(target).instruction_cost *
             (per_product * vectors + per_result * static_cast<double>(panels()) + packing);
}

}  // namespace bitlane::highway
