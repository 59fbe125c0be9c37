#include "graph/ops/detection.h"

#include <span>

#include "engine/backends/reference/families.h"
#include "kernels/reference/detection.h"

namespace bitlane::reference {

void AddDetection(Registry& registry) {
  registry.Add<ops::Detect>(
      [](const ops::Detect& op, const Tensors& t) {
        const Detections list = {.boxes = t.output(0).As<float>(),
                                 .classes = std::span(t.output(1).As<float>(), t.output(1).count()),
                                 .scores = t.output(2).As<float>()};
        const int64_t count = Detect(op, t.input(0), t.input(1), t.input(2).As<float>(), list, t.scratch());
        *t.output(3).As<float>() = static_cast<float>(count);
      },
      [](const Site& site) {
        return DetectScratchBytes(*site.node().op.As<ops::Detect>(), site.input(2).type.shape[0]);
      });
  registry.Add<ops::SuppressBoxes>(
      [](const ops::SuppressBoxes& op, const Tensors& t) {
        const Suppression params = {*t.input(2).As<float>(), *t.input(3).As<float>(), *t.input(4).As<float>()};
        *t.output(2).As<int32_t>() =
            SuppressBoxes(params, t.input(0).As<float>(), std::span(t.input(1).As<float>(), t.input(1).count()),
                          std::span(t.output(0).As<int32_t>(), op.max_boxes), t.output(1).As<float>(), t.scratch());
      },
      [](const Site& site) { return SuppressBoxesScratchBytes(site.input(1).type.count()); });
}

}  // namespace bitlane::reference
