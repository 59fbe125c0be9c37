#include "kernels/highway/attention/product.h"

#include <optional>

#include "engine/backends/highway/attention/offers.h"
#include "engine/dispatch/function_step.h"
#include "graph/ops/strided_matmul.h"

namespace bitlane::highway {

absl::StatusOr<ProductPlan> PlanProductAt(const Site& site) {
  if (site.node().inputs.size() != 2) return Decline("the node is no product");
  const TensorType &a = site.input(0).type, &b = site.input(1).type;
  const std::optional<ops::StridedMatMul> op = ops::AsStridedMatMul(site.node().op, a.shape, b.shape);
  if (!op) return Decline("the node is no product");
  if ((a.element == ElementType::kInt16 && op->a_zero_point != 0) ||
      (b.element == ElementType::kInt16 && op->b_zero_point != 0)) {
    return Decline("an int16 operand has a zero point");
  }
  ProductPlan plan(site.options.target, a.element, b.element, *op);
  if (plan.wide && op->depth > ProductPlan::kMostWideDepth) return Decline("the rows are too long");
  return plan;
}

Offer OfferProduct(const Site& site, const ProductPlan& plan) {
  const auto prepare = [plan] {
    return MakeStep([product = Product(plan)](const Call& call) {
      product.Run(call.inputs[0], call.inputs[1], call.outputs[0], call.begin, call.end, call.scratch);
    });
  };
  return {.kernel = absl::StrCat("product ", Traits(plan.a_type).name, " x ", Traits(plan.b_type).name),
          .effort = site.OnePass().Add(plan.effort()),
          .prepare = prepare,
          .work = plan.blocks().count(),
          .scratch_bytes = plan.packed_bytes() + plan.scratch_bytes(),
          .prepared_bytes = StageBytes(plan.product.columns)};
}

}  // namespace bitlane::highway
