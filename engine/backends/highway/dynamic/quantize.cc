#include <vector>

#include "base/aligned_buffer.h"
#include "engine/backends/highway/dynamic/offers.h"
#include "engine/dispatch/function_step.h"
#include "kernels/highway/dynamic/scaling_kernels.h"

namespace bitlane::highway {

Offers OfferDynamicQuantize(const Site& site, const ops::DynamicQuantize& op) {
  const int64_t parts = site.output(1).type.count() / 2;
  const auto size = static_cast<size_t>(site.input(0).type.count() / parts);
  // One pass finds a part's range, and another quantizes it.
  Effort effort = site.cpu().Traffic(size * sizeof(float), size);
  effort.Add(Task::kInstruction, 100 + 9 * DivideUp(size, site.cpu().lanes));
  const auto run = [quantize = ScalingKernelsFor(site.options.target).quantize, op, size](const Call& call) {
    quantize(op.quantization, reinterpret_cast<const float*>(call.inputs[0]) + call.begin * size, call.end - call.begin,
             size, reinterpret_cast<int8_t*>(call.outputs[0]) + call.begin * size,
             reinterpret_cast<DynamicScale*>(call.outputs[1]) + call.begin);
  };
  return std::vector{Offer{.kernel = "dynamic quantize",
                           .effort = Effort().Add(Task::kCall).Add(effort, static_cast<double>(parts)),
                           .prepare = [run] { return MakeStep(run); },
                           .work = parts}};
}

}  // namespace bitlane::highway
