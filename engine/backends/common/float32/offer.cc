#include "engine/backends/common/float32/offer.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "engine/backends/common/float32/following_clamp.h"
#include "graph/ops/conv.h"
#include "graph/ops/transpose_conv.h"
#include "kernels/highway/float32/finite.h"

namespace bitlane::float32 {
namespace {

// Each band may come to hold a copy of the weights, so one should be worth that.
constexpr double kLeastBandCost = 10'000;

absl::Status CheckOperands(const Layer& layer, int64_t target) {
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

// A pointwise convolution becomes one row of positions, which is how the libraries see that it is one matrix product.
void FlattenPointwise(Layer& layer) {
  const auto* conv = layer.op.As<ops::Conv>();
  if (conv == nullptr || conv->window != Window()) return;
  Shape& input = layer.operands[0].type.shape;
  if (const Shape& filter = layer.operands[1].type.shape; filter[1] != 1 || filter[2] != 1) return;
  input = {1, 1, input[0] * input[1] * input[2], input[3]};
  layer.output = {1, 1, input[2], layer.output[3]};
}

size_t PreparedBytes(const Layer& layer, const std::vector<Band>& bands, const Needs& needs) {
  size_t bytes = needs.image_bytes + bands.size() * needs.clone_bytes;
  for (auto band = bands.begin(); band != bands.end(); ++band) {
    if (std::none_of(bands.begin(), band, [&](const Band& b) { return AreAlike(b, *band); }))
      bytes += needs.kernel_bytes;
  }
  for (const Value& input : std::span(layer.operands).first(layer.input_count())) {
    if (input.constant) bytes += input.type.bytes();
  }
  return bytes;
}

// The step has pointers of its own to these.
std::vector<ValueId> WeightsOf(const Node& node, const Layer& layer) {
  const std::span inputs(node.inputs.data(), layer.input_count());
  std::vector<ValueId> weights(node.inputs.begin() + std::ssize(inputs), node.inputs.end());
  std::erase_if(weights, [&](ValueId id) { return std::ranges::count(inputs, id) > 0; });
  return weights;
}

absl::StatusOr<Layer> LayerAt(const Site& site) {
  const Node& node = site.node();
  if (node.inputs.empty() || node.outputs.size() != 1 || site.input(0).type.element != ElementType::kFloat32 ||
      site.output().type.element != ElementType::kFloat32) {
    return Decline("not float32");
  }
  if (site.options.isa_capped) return Decline("it cannot be held to max_isa");
  // How a library packs weights can change with the shape, and so can the cheapest backend. Either would have a model
  // hold its weights several times.
  if (node.op.IsOneOf<ops::Conv, ops::TransposeConv>() &&
      std::ranges::count(site.options.backends, "highway", &Backend::name) > 0) {
    return Decline("highway shares one copy of the weights between all shapes and threads");
  }
  Layer layer = {.op = node.op, .operands = {}, .output = site.output().type.shape};
  for (const Value* operand : site.graph.operands(node)) layer.operands.push_back(*operand);
  BITLANE_RETURN_IF_ERROR(CheckOperands(layer, site.options.target));
  if (layer.TakesClamp()) layer.clamp = FollowingClamp(site);
  FlattenPointwise(layer);
  return layer;
}

}  // namespace

Offers OfferLayer(const Site& site, const Library& library) {
  BITLANE_ASSIGN_OR_RETURN(const Layer layer, LayerAt(site));
  BITLANE_ASSIGN_OR_RETURN(const Needs needs, library.estimate(layer, site.cpu()));
  // A library's passes are slower than ours, by about half a turn for each element that they read or write.
  const Effort effort =
      site.OnePass().Add(needs.effort).Add(Task::kScalar, 0.5, site.input(0).type.count() + ElementCount(layer.output));
  const double cost = site.cpu().Nanoseconds(effort);
  // So that the number of threads cannot take a model past its limit.
  const double affordable = site.options.budget->spare_bytes() / 16 / static_cast<double>(needs.clone_bytes + 1);
  const double most = std::min({static_cast<double>(site.options.threads), cost / kLeastBandCost, affordable});
  std::vector<Band> bands = Divide(layer, static_cast<int64_t>(std::max(most, 1.0)));
  // A band has other padding than its layer, which a library may not like.
  const auto suits = [&](const Band& band) { return library.estimate(band.layer, site.cpu()).ok(); };
  if (bands.size() > 1 && !(suits(bands.front()) && suits(bands[bands.size() / 2]) && suits(bands.back()))) {
    bands = Divide(layer, 1);
  }
  return std::vector<Offer>{
      {.kernel = absl::StrCat("f32_", absl::AsciiStrToLower(layer.op.name()), layer.clamp ? "_clamp" : ""),
       .effort = effort,
       .prepare = [layer, bands, make = library.make,
                   &options = site.options] { return PrepareStep(layer, bands, make, options); },
       .work = std::ssize(bands),
       .prepared_bytes = PreparedBytes(layer, bands, needs),
       .reads_past_operands = true,
       .node_count = layer.clamp ? 2U : 1U,
       .inputs = site.node().inputs,
       .outputs = (layer.clamp ? site.Next() : site).node().outputs,
       .packed = WeightsOf(site.node(), layer)}};
}

}  // namespace bitlane::float32
