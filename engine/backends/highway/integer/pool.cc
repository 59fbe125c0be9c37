#include "graph/ops/pool.h"

#include <algorithm>
#include <span>

#include "base/aligned_buffer.h"
#include "base/divider.h"
#include "engine/backends/highway/integer/offers.h"
#include "engine/dispatch/function_step.h"
#include "graph/ops/quantized.h"
#include "kernels/highway/pool/pool_kernels.h"
#include "kernels/highway/requantize/flat_output.h"

namespace bitlane::highway {
namespace {

absl::StatusOr<const PoolKernels*> KernelsFor(const Site& site) {
  using enum ElementType;
  const ElementType type = site.input(0).type.element;
  if (type != kInt8 && type != kUint8 && type != kInt16) return Decline("the input is ", Traits(type).name);
  return &PoolKernelsFor(site.options.target, type);
}

// Of a step that combines `pixels` pixels into each of `results`.
Effort PoolEffort(const Site& site, int64_t results, int64_t pixels, int64_t channels) {
  const size_t lanes = site.cpu().lanes;
  const size_t vectors = channels == 1 ? DivideUp<size_t>(pixels, lanes) : pixels * DivideUp<size_t>(channels, lanes);
  return Effort().Add(Task::kCall).Add(Task::kScalar, 16, results).Add(Task::kInstruction, 1.5, results, vectors);
}

// An offer that calls pool(the window's pixels, the scratch, the output pixel). A unit of work is a line of output.
template <typename Pool>
Offers OfferWindows(const Site& site, const PoolWindow& window, const char* name, Pool pool) {
  const Shape &in = site.input(0).type.shape, &out = site.output().type.shape;
  const size_t channels = in[3], pixel_bytes = channels * Traits(site.input(0).type.element).bytes;
  const auto run = [=](const Call& call) {
    for (int64_t line = call.begin; line < call.end; ++line) {
      const int64_t y = line % out[1], top = std::max<int64_t>(window.window.y.Position(y, 0), 0);
      const size_t lines = std::min(window.window.y.Position(y, window.height), in[1]) - top;
      const std::byte* first_line = call.inputs[0] + (line / out[1] * in[1] + top) * in[2] * pixel_bytes;
      for (int64_t x = 0; x < out[2]; ++x) {
        const int64_t left = std::max<int64_t>(window.window.x.Position(x, 0), 0);
        const size_t pixels = std::min(window.window.x.Position(x, window.width), in[2]) - left;
        pool(PixelBlock{first_line + left * pixel_bytes, lines, in[2] * pixel_bytes, pixels, pixel_bytes, channels},
             reinterpret_cast<int32_t*>(call.scratch), call.outputs[0] + (line * out[2] + x) * pixel_bytes);
      }
    }
  };
  const int64_t area = std::min<int64_t>(window.height, in[1]) * std::min<int64_t>(window.width, in[2]);
  return std::vector<Offer>{{.kernel = name,
                             .effort = PoolEffort(site, out[0] * out[1] * out[2], area, in[3]),
                             .prepare = [run] { return MakeStep(run); },
                             .work = out[0] * out[1],
                             .scratch_bytes = RoundUp(channels, kMostLanes) * sizeof(int32_t)}};
}

}  // namespace

Offers OfferMaxPool(const Site& site) {
  BITLANE_ASSIGN_OR_RETURN(const PoolKernels* kernels, KernelsFor(site));
  return OfferWindows(
      site, *site.node().op.As<ops::MaxPool>(), "max pool",
      [kernels](const PixelBlock& block, int32_t*, std::byte* output) { kernels->maximum(block, output); });
}

Offers OfferAveragePool(const Site& site) {
  BITLANE_ASSIGN_OR_RETURN(const PoolKernels* kernels, KernelsFor(site));
  const AveragePoolParams op = *site.node().op.As<ops::AveragePool>();
  const ElementType type = site.input(0).type.element;
  if (int64_t{op.pool.height} * op.pool.width > (int64_t{1} << 30) >> Traits(type).bits)
    return Decline("sums may overflow");
  // Both divisions agree on such sums. The reciprocal is too large, but by at most 2^-30 of itself: that takes a tie
  // away from zero, and takes no other quotient of a sum below 2^29 as far as a tie.
  const bool divides_in_float = (op.pool.height * op.pool.width << Traits(type).bits) < 1 << 23;
  return OfferWindows(site, op.pool, "average pool", [=](const PixelBlock& block, int32_t* sums, std::byte* output) {
    const auto count = static_cast<int32_t>(block.lines * block.pixels);
    kernels->sum(block, -op.input_zero_point * count, sums);
    if (divides_in_float) return kernels->divide(sums, block.channels, count, op.output_zero_point, output);
    const Divider divide(count, op.division);
    for (size_t c = 0; c < block.channels; ++c) {
      TensorRef{type, {}, output}.SetInteger(static_cast<int64_t>(c), std::clamp(divide(sums[c]) + op.output_zero_point,
                                                                                 Traits(type).min, Traits(type).max));
    }
  });
}

Offers OfferQuantizedSum(const Site& site) {
  BITLANE_ASSIGN_OR_RETURN(const PoolKernels* kernels, KernelsFor(site));
  const ops::QuantizedSum& op = *site.node().op.As<ops::QuantizedSum>();
  const TensorType& input = site.input(0).type;
  if (op.axes.empty() || !std::ranges::is_sorted(op.axes)) return Decline("the axes are none, or out of order");
  // The input as [outer, pixels, channels].
  const std::span shape(input.shape);
  const int64_t outer = ElementCount(shape.first(op.axes.front())),
                channels = ElementCount(shape.subspan(op.axes.back() + 1));
  const int64_t pixels = input.count() / (outer * channels);
  if (outer * channels != site.output().type.count()) return Decline("the summed axes are not adjacent");

  const size_t input_bytes = Traits(input.element).bytes, output_bytes = Traits(op.output.type).bytes;
  const ChannelSums sums = {-pixels * op.input_zero_point,
                            pixels * std::max(Traits(input.element).max, -Traits(input.element).min)};
  const auto prepare = [=, target = site.options.target] {
    return MakeStep([=, stage = FlatOutput(target, sums, op.output)](const Call& call) {
      for (int64_t i = call.begin; i < call.end; ++i) {
        stage.Run(channels, call.outputs[0] + i * channels * output_bytes,
                  [&](size_t first, size_t count, int32_t initial, int32_t* to) {
                    kernels->sum({call.inputs[0] + (i * pixels * channels + first) * input_bytes, 1, 0,
                                  static_cast<size_t>(pixels), channels * input_bytes, count},
                                 initial, to);
                  });
      }
    });
  };
  return std::vector<Offer>{{.kernel = "sum",
                             .effort = PoolEffort(site, outer, pixels, channels).Add(Task::kScalar, 40, outer),
                             .prepare = prepare,
                             .work = outer}};
}

}  // namespace bitlane::highway
