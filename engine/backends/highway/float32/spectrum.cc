#include "graph/ops/spectrum.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/aligned_buffer.h"
#include "engine/backends/highway/float32/offers.h"
#include "engine/dispatch/function_step.h"
#include "engine/dispatch/weight_store.h"
#include "graph/work.h"
#include "kernels/highway/float32/fourier.h"

namespace bitlane::highway {

Offers OfferRealFourier(const Site& site) {
  const size_t length = site.node().op.As<ops::RealFourier>()->length, samples = site.input(0).type.shape.back();
  const int64_t rows = Rows(site.input(0));
  const auto prepare = [=, store = site.options.weights, transform = FourierKernelsFor(site.options.target).transform] {
    const auto tables = store->Get<FourierTables>(store->KeyOf(length), [&] { return FourierTables(length); });
    return MakeStep([=](const Call& call) {
      for (int64_t row = call.begin; row < call.end; ++row) {
        transform(*tables, {reinterpret_cast<const float*>(call.inputs[0]) + row * samples, std::min(samples, length)},
                  reinterpret_cast<double*>(call.scratch),
                  reinterpret_cast<float*>(call.outputs[0]) + row * (length + 2));
      }
    });
  };
  const auto points = static_cast<double>(length);
  return std::vector<Offer>{
      {.kernel = "real fft",
       .effort = site.OnePass().Add(Task::kScalar, rows, 40 + points * (1.6 + 0.35 * std::log2(points))),
       .prepare = prepare,
       .work = rows,
       .scratch_bytes = FourierTables::ScratchBytes(length),
       .prepared_bytes = FourierTables::Bytes(length)}};
}

Offers OfferComplexAbs(const Site& site) {
  constexpr int64_t kUnitPairs = 1024;
  const int64_t count = site.output().type.count();
  const auto run = [=, magnitudes = FourierKernelsFor(site.options.target).magnitudes](const Call& call) {
    const int64_t first = call.begin * kUnitPairs;
    magnitudes(reinterpret_cast<const float*>(call.inputs[0]) + 2 * first,
               std::min(call.end * kUnitPairs, count) - first, reinterpret_cast<float*>(call.outputs[0]) + first);
  };
  return std::vector<Offer>{{.kernel = "magnitude",
                             .effort = site.OnePass().Add(Task::kScalar, 1.4, count),
                             .prepare = [run] { return MakeStep(run); },
                             .work = DivideUp(count, kUnitPairs)}};
}

}  // namespace bitlane::highway
