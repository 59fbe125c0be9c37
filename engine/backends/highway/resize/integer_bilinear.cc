#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/aligned_buffer.h"
#include "engine/backends/common/epilogue.h"
#include "engine/backends/highway/resize/offers.h"
#include "engine/dispatch/function_step.h"
#include "graph/ops/integer_resize.h"
#include "kernels/highway/resize/integer_bilinear_kernels.h"

namespace bitlane::highway {
namespace {

// A unit of work is a line of the output. Its wide sums go to the epilogue, usually a rescale, in pieces that stay in
// L1.
class IntegerBilinearStep final : public Step {
 public:
  IntegerBilinearStep(const Site& site, Epilogue epilogue)
      : op_(site.node().op),
        kernels_(
            &IntegerBilinearKernelsFor(site.options.target, site.input(0).type.element, site.output().type.element)),
        epilogue_(std::move(epilogue)),
        height_(site.input(0).type.shape[1]),
        channels_(site.input(0).type.shape[3]),
        input_count_(site.input(0).type.shape[2] * channels_),
        output_count_(site.output().type.shape[2] * channels_),
        input_bytes_(Traits(site.input(0).type.element).bytes),
        output_bytes_(Traits(site.graph.values[epilogue_.output()].type.element).bytes) {}

  // A piece of sums, a widened line of the input, and two resized lines.
  size_t scratch_bytes() const {
    return kPieceBytes + (Padded(input_count_) + 2 * Padded(output_count_)) * sizeof(int32_t);
  }

  absl::Status Run(const Call& call) const override {
    const ops::IntegerBilinear& op = *op_.As<ops::IntegerBilinear>();
    auto* const widened = reinterpret_cast<int32_t*>(call.scratch + kPieceBytes);
    int32_t* const first_line = widened + Padded(input_count_);
    std::array lines = {first_line, first_line + Padded(output_count_)};
    std::array<size_t, 2> held = {SIZE_MAX, SIZE_MAX};  // The input lines that those were made from.
    for (auto index = static_cast<size_t>(call.begin); std::cmp_less(index, call.end); ++index) {
      const WeightedTap& row = op.rows[index % op.rows.size()];
      for (const size_t y : {0, 1}) {
        const size_t wanted = index / op.rows.size() * height_ + row.positions[y];
        if (y == 0 && held[1] == wanted && held[0] != wanted) {
          std::swap(held[0], held[1]);
          std::swap(lines[0], lines[1]);
        }
        if (std::exchange(held[y], wanted) == wanted) continue;
        kernels_->resize_line(call.inputs[0] + wanted * input_count_ * input_bytes_, input_count_, channels_,
                              op.columns, widened, lines[y]);
      }
      for (size_t first = 0; first < output_count_; first += kPiece) {
        const size_t count = std::min(kPiece, output_count_ - first), flat = index * output_count_ + first;
        std::byte* const output = call.outputs[0] + flat * output_bytes_;
        kernels_->blend_lines(lines[0] + first, lines[1] + first, row, count,
                              epilogue_.empty() ? output : call.scratch);
        if (!epilogue_.empty()) epilogue_.Run(call, flat, count, call.scratch, output);
      }
    }
    return absl::OkStatus();
  }

 private:
  static constexpr size_t kPiece = 1024, kPieceBytes = kPiece * sizeof(int64_t);

  // The room for a line of int32, in elements that fill whole cache lines.
  static size_t Padded(size_t count) {
    return RoundUp(count + IntegerBilinearKernels::kSpareElements, kCacheLine / sizeof(int32_t));
  }

  Op op_;
  const IntegerBilinearKernels* kernels_;
  Epilogue epilogue_;
  size_t height_, channels_, input_count_, output_count_, input_bytes_, output_bytes_;
};

}  // namespace

Offers OfferIntegerBilinear(const Site& site) {
  const Epilogue epilogue(site, Epilogue::Placement::kApart);
  const IntegerBilinearStep step(site, epilogue);
  const Shape& shape = site.output().type.shape;
  const int64_t lines = shape[0] * shape[1], vectors = lines * shape[2] * DivideUp<int64_t>(shape[3], site.cpu().lanes);
  Offer offer = {.kernel = "integer bilinear",
                 .effort = Effort().Add(Task::kCall).Add(Task::kInstruction, 8, vectors),
                 .prepare = [step] { return std::make_unique<IntegerBilinearStep>(step); },
                 .work = lines,
                 .scratch_bytes = step.scratch_bytes()};
  epilogue.AddTo(offer);
  return std::vector{std::move(offer)};
}

}  // namespace bitlane::highway
