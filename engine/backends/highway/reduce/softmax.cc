#include <algorithm>
#include <span>

#include "engine/backends/common/exact_floats.h"
#include "engine/backends/highway/reduce/offers.h"
#include "engine/dispatch/function_step.h"
#include "graph/ops/normalize.h"

namespace bitlane::highway {
namespace {

// Whether the table is constant, has no negative entry, and starts with at least `first`.
template <typename T>
bool IsSoftmaxTable(const Value& table, T first) {
  const T* entries = table.constant_ref().As<T>();
  if (entries == nullptr || entries[0] < first) return false;
  T signs = 0;
  for (const T entry : std::span(entries, table.type.count())) signs |= entry;
  return signs >= 0;
}

}  // namespace

absl::StatusOr<SoftmaxRows> SoftmaxRowsAt(const Site& site) {
  const TensorType& input = site.input(0).type;
  SoftmaxRows rows = {input.element, site.output().type.element, static_cast<size_t>(input.shape.back())};
  if (const auto* op = site.node().op.As<ops::Softmax>()) {
    if (!(op->beta >= 0)) return Decline("beta is negative");
    if (NeedsExactFloats(site)) return Decline("its last bits would decide integers");
    rows.beta = op->beta;
    return rows;
  }
  const bool words = input.element == ElementType::kInt16;
  if (!(words ? IsSoftmaxTable<int16_t>(site.input(1), 2) && IsSoftmaxTable<int16_t>(site.input(2), 0)
              : IsSoftmaxTable<int32_t>(site.input(1), INT32_MAX))) {
    return Decline("the table does not hold constant exponentials");
  }
  rows.exponentials = site.input(1).constant.get();
  if (words) rows.reciprocals = site.input(2).constant_ref().As<int16_t>();
  return rows;
}

// A vector takes about 24 instructions. Integers take more, and gather their exponentials from a table.
Effort SoftmaxEffort(const Site& site) {
  const TensorType& input = site.input(0).type;
  const double vectors = static_cast<double>(input.count()) / static_cast<double>(site.cpu().lanes);
  const bool is_float = input.element == ElementType::kFloat32;
  return Effort()
      .Add(Task::kScalar, is_float ? 8 : 16, input.count() / input.shape.back())
      .Add(Task::kInstruction, is_float ? 24 : 32, vectors)
      .Add(Task::kGather, is_float ? 0 : vectors);
}

Offers OfferSoftmax(const Site& site) {
  BITLANE_ASSIGN_OR_RETURN(const SoftmaxRows rows, SoftmaxRowsAt(site));
  const auto run = [rows, softmax = SoftmaxFor(site.options.target)](const Call& call) {
    const size_t first = call.begin * rows.length;
    softmax(rows, call.end - call.begin, call.inputs[0] + first * Traits(rows.input_type).bytes,
            call.outputs[0] + first * Traits(rows.output_type).bytes, call.scratch);
  };
  const TensorType& input = site.input(0).type;
  return std::vector<Offer>{{.kernel = "softmax",
                             .effort = site.OnePass().Add(SoftmaxEffort(site)),
                             .prepare = [run] { return MakeStep(run); },
                             .work = input.count() / input.shape.back(),
                             .scratch_bytes = rows.scratch_bytes()}};
}

}  // namespace bitlane::highway
