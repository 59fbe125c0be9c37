// Sums, maxima and minima over any axes.
#include <algorithm>
#include <cmath>
#include <cstdint>

#include "engine/backends/common/exact_floats.h"
#include "engine/backends/highway/reduce/offers.h"
#include "engine/backends/highway/reduce/reduce_blocks.h"
#include "engine/dispatch/function_step.h"
#include "graph/ops/quantized.h"
#include "graph/ops/reduce.h"
#include "kernels/highway/reduce/fold_kernels.h"
#include "kernels/highway/requantize/flat_output.h"

namespace bitlane::highway {
namespace {

// Sets `count` totals, and may overwrite a vector past them.
template <typename Lane>
void FoldResults(const ReduceBlocks& blocks, Fold* fold, const std::byte* input, int64_t first, int64_t count,
                 Lane initial, Lane* totals) {
  blocks.ForEachBlock(
      input, first, count, [&](int64_t done, int64_t size) { std::fill_n(totals + done, size, initial); },
      [&](int64_t done, const ReduceBlock& block) { fold(block, totals + done); });
}

template <typename Lane>
std::unique_ptr<Step> MakeFoldStep(const ReduceBlocks& blocks, Fold* fold, ElementType type, Lane initial) {
  return MakeStep([=](const Call& call) {
    Lane totals[ReduceBlocks::kMostResults + kMostLanes];
    blocks.ForEachUnit(call.begin, call.end, [&](int64_t first, int64_t count) {
      FoldResults(blocks, fold, call.inputs[0], first, count, initial, totals);
      StoreAs(type, std::span<const Lane>(totals, count), call.outputs[0] + first * Traits(type).bytes);
    });
  });
}

}  // namespace

Offers OfferReduce(const Site& site) {
  using enum ReduceKind;
  const ops::Reduce& op = *site.node().op.As<ops::Reduce>();
  const ElementType type = site.input(0).type.element;
  const ReduceBlocks blocks(site.input(0).type, op.axes);
  const bool is_float = type == ElementType::kFloat32, in_order = is_float && op.kind == kSum && NeedsExactFloats(site);
  Fold* fold = FoldFor(site.options.target, type, op.kind, blocks.layout(), in_order);
  if (fold == nullptr) return Decline("no kernel for this reduction of ", Traits(type).name);
  const auto prepare = [=, kind = op.kind] {
    const bool rises = kind == kMaximum || kind == kAny;
    if (is_float) return MakeFoldStep(blocks, fold, type, kind == kSum ? 0 : rises ? -INFINITY : INFINITY);
    const int64_t initial = kind == kSum ? 0 : rises ? Traits(type).min : Traits(type).max;
    return MakeFoldStep(blocks, fold, type, static_cast<int32_t>(initial));
  };
  return std::vector<Offer>{
      {.kernel = "reduce", .effort = blocks.EffortOf(site, 2, 12), .prepare = prepare, .work = blocks.units()}};
}

Offers OfferReduceQuantized(const Site& site) {
  const ops::QuantizedSum& op = *site.node().op.As<ops::QuantizedSum>();
  const ElementType type = site.input(0).type.element;
  const ReduceBlocks blocks(site.input(0).type, op.axes);
  Fold* fold = FoldFor(site.options.target, type, ReduceKind::kSum, blocks.layout(), false);
  if (fold == nullptr) return Decline("the input is ", Traits(type).name);
  const ChannelSums sums = {-blocks.elements() * op.input_zero_point,
                            blocks.elements() * std::max(Traits(type).max, -Traits(type).min)};
  const auto prepare = [=, target = site.options.target, output = op.output] {
    return MakeStep([=, stage = FlatOutput(target, sums, output)](const Call& call) {
      blocks.ForEachUnit(call.begin, call.end, [&](int64_t first, int64_t count) {
        stage.Run(count, call.outputs[0] + first * Traits(output.type).bytes,
                  [&](int64_t done, int64_t size, int32_t initial, int32_t* totals) {
                    FoldResults(blocks, fold, call.inputs[0], first + done, size, initial, totals);
                  });
      });
    });
  };
  return std::vector<Offer>{
      {.kernel = "reduce", .effort = blocks.EffortOf(site, 2, 12), .prepare = prepare, .work = blocks.units()}};
}

}  // namespace bitlane::highway
