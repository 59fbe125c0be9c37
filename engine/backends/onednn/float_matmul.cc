#include "engine/backends/onednn/float_matmul.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "base/aligned_buffer.h"
#include "engine/backends/onednn/calls.h"
#include "engine/support/without_exceptions.h"
#include "engine/threads/fork.h"
#include "kernels/reference/broadcast.h"
#include "oneapi/dnnl/dnnl.h"

namespace bitlane::onednn {
namespace {

// A unit of work is this many rows of one product. Each call packs the right operand anew, which fewer do not repay.
constexpr int64_t kBlockRows = 32;

std::span<const int64_t> BatchShape(const Value& value) {
  return std::span(value.type.shape).first(value.type.rank() - 2);
}

class FloatMatMulStep final : public Step {
 public:
  explicit FloatMatMulStep(const Site& site)
      : rows_(site.output().type.shape.end()[-2]),
        depth_(site.input(0).type.shape.back()),
        columns_(site.output().type.shape.back()) {
    reference::ForEachBroadcast(
        BatchShape(site.output()), [&](int64_t, int64_t a, int64_t b) { operands_.push_back({a, b}); },
        BatchShape(site.input(0)), BatchShape(site.input(1)));
  }

  absl::Status Run(const Call& call) const override {
    const auto multiply = [&] { return Multiply(call, true); };
    absl::Status status;
    if (has_run_.load(std::memory_order_relaxed)) {
      status = Guarded(multiply);
    } else {
      const ForkDelay delay;  // The first product makes oneDNN assemble its kernels, under locks of its own.
      status = Building(multiply);
      has_run_ = status.ok();
    }
    return absl::IsUnimplemented(status) ? Multiply(call, false) : status;
  }

 private:
  absl::Status Multiply(const Call& call, bool in_library) const {
    const int64_t blocks = DivideUp(rows_, kBlockRows);
    for (int64_t product = call.begin / blocks; product * blocks < call.end; ++product) {
      const int64_t first = std::max<int64_t>(call.begin - product * blocks, 0) * kBlockRows;
      const int64_t rows = std::min((call.end - product * blocks) * kBlockRows, rows_) - first;
      const float* a = reinterpret_cast<const float*>(call.inputs[0]) + (operands_[product].a * rows_ + first) * depth_;
      const float* b = reinterpret_cast<const float*>(call.inputs[1]) + operands_[product].b * depth_ * columns_;
      float* c = reinterpret_cast<float*>(call.outputs[0]) + (product * rows_ + first) * columns_;
      if (!in_library) {
        MultiplyWithoutLibrary(rows, a, b, c);
      } else if (dnnl_sgemm('N', 'N', rows, columns_, depth_, 1, a, depth_, b, columns_, 0, c, columns_) !=
                 dnnl_success) {
        return kOutOfMemory;
      }
    }
    return absl::OkStatus();
  }

  void MultiplyWithoutLibrary(int64_t rows, const float* a, const float* b, float* c) const {
    std::fill_n(c, rows * columns_, 0.0F);
    for (int64_t row = 0; row < rows; ++row, a += depth_, c += columns_) {
      for (int64_t k = 0; k < depth_; ++k) {
        for (int64_t column = 0; column < columns_; ++column) c[column] += a[k] * b[k * columns_ + column];
      }
    }
  }

  // Which matrix of each operand a product takes.
  struct Matrices {
    int64_t a, b;
  };

  int64_t rows_, depth_, columns_;
  std::vector<Matrices> operands_;
  mutable std::atomic<bool> has_run_ = false;
};

}  // namespace

Offers OfferFloatMatMul(const Site& site) {
  const TensorType& output = site.output().type;
  const int64_t depth = site.input(0).type.shape.back();
  if (output.element != ElementType::kFloat32) return Decline("not float32");
  if (output.count() == 0 || depth == 0) return Decline("an operand is empty");
  if (std::max({site.input(0).type.count(), site.input(1).type.count(), output.count()}) > 1 << 28) {
    return Decline("a tensor is too large for its 32-bit offsets");
  }
  const int64_t products = ElementCount(BatchShape(site.output()));
  return std::vector<Offer>{{
      .kernel = "sgemm",
      // sgemm has less to set up than a primitive, but packs both operands in every call.
      .effort = site.OnePass()
                    .Add(Task::kLibraryCall, products, 1.0 / 3)
                    .Add(Task::kFloatProduct, 1.8 / static_cast<double>(site.cpu().lanes), output.count(), depth),
      .prepare = [site] { return std::make_unique<FloatMatMulStep>(site); },
      .work = products * DivideUp(output.shape.end()[-2], kBlockRows),
      .prepared_bytes = products * 4 * sizeof(int64_t),
  }};
}

}  // namespace bitlane::onednn
