#include "kernels/highway/attention/product_plan.h"

#include <algorithm>
#include <utility>

#include "kernels/amx/tile_gemm.h"
#include "kernels/highway/simd/cpu_profile.h"
#include "kernels/highway/simd/targets.h"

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
  return bytes && ProfileOf(target).has_dot_products() ? ProductForm::kBytes : ProductForm::kWords;
}

}  // namespace

ProductPlan::ProductPlan(int64_t target, ElementType a_type, ElementType b_type, StridedProduct product)
    : target(target),
      lanes(ProfileOf(target).lanes),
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

// The factors count the instructions of the kernels.
Effort ProductPlan::effort() const {
  const RowBlocks all = blocks();
  const size_t vectors = panels() * groups();
  Effort effort;
  effort.Add(Task::kCall, 2, all.count());
  if (!few_rows) effort.Add(Task::kInstruction, 8, all.rows / all.run, vectors);  // Packing.
  if (form == ProductForm::kFloats) {
    return effort.Add(Task::kFloatProduct, few_rows ? 2 : 1.2, all.rows, vectors)
        .Add(Task::kInstruction, 2, all.rows, panels());
  }
  if (const size_t rows = all.size(0); UsesAmx(rows)) {
    effort.Add(Task::kTileProduct, all.count(), DivideUp(rows, amx::kTileSize), DivideUp(groups(), amx::kTileSize),
               panels());
  } else {
    effort.Add(Task::kInstruction, wide ? 3 : 1.7, all.rows, vectors);
  }
  return effort.Add(Task::kInstruction, wide ? 30 : 12, all.rows, panels());
}

}  // namespace bitlane::highway
