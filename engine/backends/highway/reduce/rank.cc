// The positions of the greatest elements.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>

#include "engine/backends/highway/reduce/offers.h"
#include "engine/backends/highway/reduce/reduce_blocks.h"
#include "engine/dispatch/function_step.h"
#include "graph/ops/reduce.h"
#include "kernels/highway/reduce/rank_kernels.h"
#include "kernels/highway/requantize/output_kernels.h"

namespace bitlane::highway {
namespace {

absl::StatusOr<const RankKernels*> RankKernelsAt(const Site& site) {
  const TensorType& input = site.input(0).type;
  const RankKernels* kernels = RankKernelsFor(site.options.target, input.element);
  if (kernels == nullptr) return Decline("the input is ", Traits(input.element).name);
  if (input.count() > INT32_MAX) return Decline("positions may pass 32 bits");
  return kernels;
}

// The length at which the list of candidates for the best `count` is cut back to those.
int64_t TopKListLength(int64_t count) { return 2 * count + 32; }

// Each cut raises the key that later elements must reach, so that of a long row nearly all vectors are passed over.
void SelectTopK(const RankKernels& kernels, const ReduceBlock& row, int64_t count, Ranked* list, int32_t* positions) {
  Ranked* end = list;
  int64_t least = INT32_MIN;
  for (size_t position = 0; position < row.length && least <= INT32_MAX;) {
    end = kernels.collect(row, position, static_cast<int32_t>(least), end, list + TopKListLength(count));
    std::nth_element(list, list + count - 1, end, std::greater());
    end = list + count;
    least = int64_t{KeyOf(end[-1])} + 1;
  }
  std::sort(list, end, std::greater());
  std::transform(list, end, positions, PositionOf);
}

}  // namespace

Offers OfferArgMax(const Site& site) {
  BITLANE_ASSIGN_OR_RETURN(const RankKernels* kernels, RankKernelsAt(site));
  const ops::ArgMax op = *site.node().op.As<ops::ArgMax>();
  const ReduceBlocks blocks(site.input(0).type, {&op.axis, 1});
  const bool only_first_nan_wins = site.input(0).type.element == ElementType::kFloat32 && !op.later_nan_wins;
  const auto run = [=](const Call& call) {
    int32_t positions[ReduceBlocks::kMostResults + kMostLanes];
    const auto find = [&](int64_t done, const ReduceBlock& block) {
      kernels->best[blocks.layout()](block, {op.least, op.later_nan_wins}, positions + done);
      const size_t step = blocks.layout() == kAlong ? block.length : 1;
      for (size_t r = 0; r < block.results && only_first_nan_wins; ++r) {
        if (std::isnan(reinterpret_cast<const float*>(block.input)[r * step])) positions[done + r] = 0;
      }
    };
    blocks.ForEachUnit(call.begin, call.end, [&](int64_t first, int64_t count) {
      blocks.ForEachBlock(call.inputs[0], first, count, [](int64_t, int64_t) {}, find);
      StoreAs(op.type, std::span<const int32_t>(positions, count), call.outputs[0] + first * Traits(op.type).bytes);
    });
  };
  return std::vector<Offer>{{.kernel = "arg max",
                             .effort = blocks.EffortOf(site, 5, 18),
                             .prepare = [run] { return MakeStep(run); },
                             .work = blocks.units()}};
}

Offers OfferTopK(const Site& site) {
  BITLANE_ASSIGN_OR_RETURN(const RankKernels* kernels, RankKernelsAt(site));
  const TensorType& input = site.input(0).type;
  const int64_t count = site.output().type.shape.back(), length = input.shape.back(), rows = input.count() / length;
  const auto run = [=, bytes = input.bytes()](const Call& call) {
    for (int64_t row = call.begin; row < call.end; ++row) {
      SelectTopK(
          *kernels, {call.inputs[0] + row * (bytes / rows), call.inputs[0] + bytes, 1, static_cast<size_t>(length), 1},
          count, reinterpret_cast<Ranked*>(call.scratch), reinterpret_cast<int32_t*>(call.outputs[0]) + row * count);
    }
  };
  return std::vector<Offer>{{.kernel = "top k",
                             .effort = Effort().Add(Task::kCall).Add(Task::kScalar, input.count() + 8 * rows * count),
                             .prepare = [run] { return MakeStep(run); },
                             .work = rows,
                             .scratch_bytes = (TopKListLength(count) + kMostLanes) * sizeof(Ranked)}};
}

}  // namespace bitlane::highway
