// Nodes that only have to feed an OutputStage with sums that take little work.
#include <algorithm>
#include <utility>
#include <vector>

#include "base/aligned_buffer.h"
#include "engine/backends/highway/integer/offers.h"
#include "engine/dispatch/function_step.h"
#include "graph/ops/conv.h"
#include "graph/ops/quantized.h"
#include "kernels/highway/gemm/dot_groups.h"
#include "kernels/highway/requantize/output_stage.h"

namespace bitlane::highway {
namespace {

constexpr size_t kChunkRows = 64;

// An offer that calls fill(inputs, row, first channel, channels, initial, sums) for each row of each panel,
// and stores the sums. An element takes `element_turns` of Task::kScalar. A unit of work is a row.
template <typename Fill>
Offers OfferPanels(const Site& site, const char* name, double element_turns, const std::vector<ChannelSums>& channels,
                   const std::optional<Requantization>& requantization, Fill fill) {
  const size_t count = channels.size(), lanes = ProfileOf(site.options.target).lanes;
  const auto prepare = [=, target = site.options.target] {
    return MakeStep([=, stage = OutputStage(target, channels, ElementType::kInt32, requantization)](const Call& call) {
      const OutputStage::Writer writer(stage);
      auto* const sums = reinterpret_cast<int32_t*>(call.scratch);
      const size_t row_bytes = count * stage.element_bytes();
      for (auto row = static_cast<size_t>(call.begin); std::cmp_less(row, call.end); row += kChunkRows) {
        const size_t rows = std::min<size_t>(kChunkRows, call.end - row);
        for (size_t panel = 0; panel * lanes < count; ++panel) {
          for (size_t i = 0; i < rows; ++i) {
            fill(call.inputs, row + i, panel * lanes, std::min(lanes, count - panel * lanes), stage.initial(panel),
                 sums + i * lanes);
          }
          writer.Store(panel, sums, rows, call.outputs[0] + row * row_bytes, row_bytes);
        }
      }
    });
  };
  const int64_t elements = site.output().type.count();
  return std::vector<Offer>{{.kernel = name,
                             .effort = Effort().Add(Task::kCall).Add(Task::kScalar, element_turns, elements),
                             .prepare = prepare,
                             .work = elements / static_cast<int64_t>(count),
                             .scratch_bytes = (kChunkRows + 1) * kCacheLine,
                             .prepared_bytes = StageBytes(count)}};
}

}  // namespace

Offers OfferChannelRescale(const Site& site) {
  const ops::Rescale& op = *site.node().op.As<ops::Rescale>();
  if (site.input(0).type.element != ElementType::kInt32 || op.input_zero_point != 0) {
    return Decline("scales by channel need an int32 input without a zero point");
  }
  const size_t channels = op.output.scales.size();
  return OfferPanels(
      site, "rescale by channel", 1.2, std::vector(channels, ChannelSums{0, int64_t{1} << 31}), op.output,
      [channels](auto inputs, size_t row, size_t first, size_t count, const int32_t* initial, int32_t* sums) {
        const auto* from = reinterpret_cast<const uint32_t*>(inputs[0]) + row * channels + first;
        for (size_t i = 0; i < count; ++i) sums[i] = static_cast<int32_t>(from[i] + static_cast<uint32_t>(initial[i]));
      });
}

// SVDF's filters over time.
Offers OfferWordConv(const Site& site) {
  const ops::Conv& op = *site.node().op.As<ops::Conv>();
  const TensorType &input = site.input(0).type, &filter = site.input(1).type;
  const size_t groups = filter.shape[0], length = filter.shape[3];
  const bool is_dot_of_groups =
      filter.count() == input.shape[3] && std::cmp_equal(groups * length, filter.count()) && op.window == Window{};
  if (!is_dot_of_groups || input.element != ElementType::kInt16 || site.input(2).type.element != ElementType::kInt32 ||
      op.input_zero_point != 0 || op.weight_zero_point != 0 || !site.input(2).constant) {
    return Decline("int16 weights are taken only in pointwise groups with one output each");
  }
  std::vector<ChannelSums> channels(groups);
  for (size_t group = 0; group < groups; ++group) {
    channels[group] = {site.input(2).constant_ref().As<int32_t>()[group], static_cast<int64_t>(length) << 30};
  }
  return OfferPanels(site, "dot int16 x int16", 6 + 0.2 * static_cast<double>(length), channels, op.requantization,
                     [=, dot = DotGroupsFor(site.options.target)](auto inputs, size_t row, size_t first, size_t count,
                                                                  const int32_t* initial, int32_t* sums) {
                       dot({reinterpret_cast<const int16_t*>(inputs[0]) + (row * groups + first) * length, length,
                            reinterpret_cast<const int16_t*>(inputs[1]) + first * length, count, length},
                           initial, sums);
                     });
}

}  // namespace bitlane::highway
