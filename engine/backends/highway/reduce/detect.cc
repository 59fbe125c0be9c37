// Detection post-processing, with each box's best score found in vectors. That reads every score, whereas suppression
// looks at a few dozen boxes, and stays the reference's.
#include <cmath>
#include <span>

#include "engine/backends/highway/reduce/offers.h"
#include "engine/dispatch/function_step.h"
#include "graph/ops/detection.h"
#include "kernels/highway/reduce/fold_kernels.h"
#include "kernels/highway/requantize/output_kernels.h"
#include "kernels/reference/detection.h"

namespace bitlane::highway {

Offers OfferDetect(const Site& site) {
  // With fewer classes, combining a vector's lanes takes longer than comparing the scores one by one.
  constexpr int32_t kLeastClasses = 8;
  const ops::Detect& op = *site.node().op.As<ops::Detect>();
  if (op.by_class) return Decline("each class has a round of suppression of its own");
  if (op.classes < kLeastClasses) return Decline("there are fewer than ", kLeastClasses, " classes");
  Fold* fold = FoldFor(site.options.target, ElementType::kFloat32, ReduceKind::kMaximum, kAlong, false);
  const auto run = [op, fold, encodings = site.input(0).type, scores = site.input(1).type,
                    places = site.output(1).type.count()](const Call& call) {
    const auto best = [&, end = call.inputs[1] + scores.bytes()](std::span<const float> row) {
      float totals[1 + kMostLanes] = {-INFINITY};
      fold({std::as_bytes(row).data(), end, 1, row.size(), 1}, totals);
      // One NaN makes the fold's result NaN. The sign of a zero does not matter, as the best score only ranks a box.
      return std::isnan(totals[0]) ? reference::BestScore(row) : totals[0];
    };
    const auto output = [&](size_t i) { return reinterpret_cast<float*>(call.outputs[i]); };
    *output(3) = static_cast<float>(reference::Detect(
        op, {encodings.element, encodings.shape, call.inputs[0]}, {scores.element, scores.shape, call.inputs[1]},
        reinterpret_cast<const float*>(call.inputs[2]), {output(0), std::span(output(1), places), output(2)},
        call.scratch, best));
  };
  const int64_t boxes = site.input(1).type.shape[1];
  return std::vector<Offer>{{.kernel = "detect",
                             .effort = site.cpu()
                                           .Traffic(site.input(1).type.bytes(), 0)
                                           .Add(Task::kCall, 3)
                                           .Add(Task::kScalar, boxes, 50 + 0.2 * op.classes),
                             .prepare = [run] { return MakeStep(run); },
                             .scratch_bytes = reference::DetectScratchBytes(op, boxes)}};
}

}  // namespace bitlane::highway
