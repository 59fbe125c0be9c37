// UpdateSlice of one box, which is how a decoder writes its cache.
#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <span>

#include "engine/backends/highway/attention/offers.h"
#include "engine/dispatch/function_step.h"
#include "graph/ops/views.h"

namespace bitlane::highway {
namespace {

class BoxWriter {
 public:
  BoxWriter(const TensorType& whole, const TensorType& box, const TensorType& starts)
      : whole_(whole), box_(box), starts_(starts), element_bytes_(Traits(whole.element).bytes) {
    int64_t stride = whole.count();
    for (int axis = 0; axis < whole.rank(); ++axis) {
      strides_[axis] = stride /= whole.shape[axis];
      runs_.axes.push_back({box.shape[axis], stride});
    }
    runs_ = Simplified(runs_);
    run_bytes_ = element_bytes_;
    if (!runs_.axes.empty() && runs_.axes.back().stride == 1) {
      run_bytes_ *= runs_.axes.back().size;
      runs_.axes.pop_back();
    }
  }

  // In place. A cache is mostly far larger than L2.
  Effort effort() const {
    return Effort()
        .Add(Task::kCall)
        .Add(Task::kScalar, runs_.count())
        .Add(Task::kColdLine, runs_.count(), run_bytes_, 1.0 / kCacheLine);
  }

  void operator()(const Call& call) const {
    // A transposed cache gets one element in each of many cache lines, which come from memory. Asking for this many
    // ahead overlaps their latencies.
    constexpr int64_t kRunsAhead = 16;
    if (call.outputs[0] != call.inputs[0]) std::memcpy(call.outputs[0], call.inputs[0], whole_.bytes());
    std::byte* const corner = call.outputs[0] + CornerOf(call.inputs[2]) * element_bytes_;
    runs_.ForEachRun(0, runs_.count(), [&](int64_t done, int64_t place, StridedView::Axis axis) {
      const auto run = [&](int64_t i) { return corner + (place + i * axis.stride) * element_bytes_; };
      for (int64_t i = 0, fetched = 0; i < axis.size; ++i) {
        for (; fetched < std::min(i + kRunsAhead, axis.size); ++fetched) __builtin_prefetch(run(fetched), 1);
        call.context.WillOverwrite({run(i), run_bytes_});
        std::memcpy(run(i), call.inputs[1] + (done + i) * run_bytes_, run_bytes_);
      }
    });
  }

 private:
  int64_t CornerOf(const std::byte* starts) const {
    int64_t corner = 0;
    for (int axis = 0; axis < whole_.rank(); ++axis) {
      const int64_t start = ConstTensorRef{starts_.element, starts_.shape, starts}.Integer(axis);
      corner += std::clamp<int64_t>(start, 0, whole_.shape[axis] - box_.shape[axis]) * strides_[axis];
    }
    return corner;
  }

  TensorType whole_, box_, starts_;
  size_t element_bytes_, run_bytes_;
  std::array<int64_t, kMaxRank> strides_ = {};
  StridedView runs_;  // Where each of the box's contiguous runs starts, from its corner.
};

}  // namespace

Offers OfferCacheUpdate(const Site& site) {
  if (site.input(2).type.rank() != 1) return Decline("each request of the batch has a box of its own");
  const BoxWriter writer(site.input(0).type, site.input(1).type, site.input(2).type);
  Offer offer = {.kernel = "update slice",
                 .effort = site.CopyOfCallersInput().Add(writer.effort()),
                 .prepare = [writer] { return MakeStep(writer); }};
  // Writing in place would change another operand that is the same value.
  if (const auto& inputs = site.node().inputs; std::ranges::count(inputs, inputs[0]) == 1) {
    offer.in_place = inputs[0];
    offer.saves_overwritten = true;
  }
  return std::vector{offer};
}

}  // namespace bitlane::highway
