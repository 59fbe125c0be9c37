#include "engine/backends/xnnpack/backend.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "engine/backends/xnnpack/step.h"
#include "engine/backends/xnnpack/translate.h"
#include "graph/ops/conv.h"
#include "graph/ops/transpose_conv.h"
#include "kernels/highway/finite.h"

namespace bitlane::xnnpack {
namespace {

// Each band may come to hold a copy of the weights, so one should be worth that.
constexpr double kLeastBandCost = 10'000;

absl::StatusOr<Layer> LayerAt(const Site& site) {
  const Node& node = site.node();
  if (node.inputs.empty() || node.outputs.size() != 1 || site.input(0).type.element != ElementType::kFloat32 ||
      site.output().type.element != ElementType::kFloat32) {
    return Decline("not float32");
  }
  Layer layer = {.op = node.op, .operands = {}, .output = site.output().type.shape};
  for (const Value* operand : site.graph.operands(node)) layer.operands.push_back(*operand);
  return layer;
}

absl::Status CheckOperands(const Layer& layer, int64_t target) {
  if (layer.output.size() > XNN_MAX_TENSOR_DIMS) return Decline("more than ", XNN_MAX_TENSOR_DIMS, " axes");
  if (ElementCount(layer.output) == 0) return Decline("the output is empty");
  for (size_t i = 0; i < layer.operands.size(); ++i) {
    const Value& operand = layer.operands[i];
    if (operand.type.count() == 0) return Decline("an input is empty");
    if (i < layer.input_count()) continue;
    if (!operand.constant || operand.type.element != ElementType::kFloat32 ||
        !highway::AllFiniteFor(target)(operand.constant_ref().As<float>(), operand.type.count())) {
      return Decline("operand ", i, " is not a finite float32 constant");
    }
  }
  return absl::OkStatus();
}

// The Clamp that comes next, if nothing else reads the site's output.
std::optional<ops::Clamp> FollowingClamp(const Site& site) {
  const ValueId output = site.node().outputs[0];
  if (std::cmp_not_equal(site.last_reader[output], site.index + 1) || site.index + 1 == site.graph.nodes.size()) {
    return std::nullopt;
  }
  const auto* clamp = site.Next().node().op.As<ops::Clamp>();
  if (clamp == nullptr || static_cast<float>(clamp->min) >= static_cast<float>(clamp->max)) return std::nullopt;
  return *clamp;
}

double EstimateCost(const Layer& layer) {
  const auto inputs = static_cast<double>(layer.operands[0].type.count());
  const auto outputs = static_cast<double>(ElementCount(layer.output));
  double cost = 150 + 0.25 * (inputs + outputs);
  if (layer.op.As<ops::Conv>() || layer.op.As<ops::TransposeConv>()) {
    const TensorType& filter = layer.operands[1].type;
    const double positions = layer.op.As<ops::Conv>() ? outputs / static_cast<double>(filter.shape[0])
                                                      : inputs / static_cast<double>(filter.shape[3]);
    cost += positions * static_cast<double>(filter.count()) / 30;
  }
  return cost;
}

Offer OfferLayer(const Site& site, const Layer& layer) {
  const double cost = EstimateCost(layer);
  const std::vector<Band> bands =
      Divide(layer, static_cast<int64_t>(std::min<double>(site.options.threads, cost / kLeastBandCost)));
  return {.kernel = absl::StrCat("f32_", absl::AsciiStrToLower(layer.op.name()), layer.clamp ? "_clamp" : ""),
          .cost = cost,
          .prepare = [layer, bands, target = site.options.target] { return PrepareStep(layer, bands, target); },
          .work = std::ssize(bands),
          .reads_past_inputs = true,
          .node_count = layer.clamp ? 2U : 1U,
          .inputs = site.node().inputs,
          .outputs = (layer.clamp ? site.Next() : site).node().outputs};
}

Offers OffersFor(const Site& site) {
  BITLANE_ASSIGN_OR_RETURN(Layer layer, LayerAt(site));
  if (site.options.isa_capped) return Decline("it cannot be held to max_isa");
  BITLANE_RETURN_IF_ERROR(CheckOperands(layer, site.options.target));
  if (TakesClamp(layer.op)) layer.clamp = FollowingClamp(site);
  BITLANE_RETURN_IF_ERROR(Translate(layer).status());
  return std::vector{OfferLayer(site, layer)};
}

}  // namespace

const Backend kBackend = {"xnnpack", OffersFor};

}  // namespace bitlane::xnnpack
