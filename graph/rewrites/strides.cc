#include "graph/rewrites/strides.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/aligned_buffer.h"
#include "graph/ops/conv.h"
#include "graph/ops/layout.h"
#include "graph/ops/traits.h"
#include "graph/rewrites/rules.h"

namespace bitlane::rewrites {
namespace {

// Which pixels of an image count: every y-th line and every x-th column, from the first.
struct Sampling {
  int32_t y = 1, x = 1;

  friend bool operator==(const Sampling&, const Sampling&) = default;
};

// Keeps products of strides far from overflow.
constexpr int32_t kMostStride = 1 << 10;

bool HasSmallStrides(const ops::Conv& conv) {
  return std::max(conv.window.y.stride, conv.window.x.stride) <= kMostStride;
}

bool ReadsSinglePixels(const Graph& graph, const Node& node, const ops::Conv& conv) {
  const Shape& filter = graph.values[node.inputs[1]].type.shape;
  const auto is_padded = [](const WindowAxis& axis) { return axis.pad_before != 0 || axis.pad_after != 0; };
  return filter[1] == 1 && filter[2] == 1 && !is_padded(conv.window.y) && !is_padded(conv.window.x);
}

// How many of a pointwise node's first inputs are images like its output; 0 for any other node.
size_t ImageCount(const Graph& graph, const Node& node) {
  if (!ops::IsUniformPointwise(node.op)) return 0;
  const size_t count = ops::IsLookup(node.op) ? 1 : node.inputs.size();
  const auto is_like_output = [&](ValueId id) {
    return graph.values[id].type.shape == graph.values[node.outputs[0]].type.shape;
  };
  return std::all_of(node.inputs.begin(), node.inputs.begin() + static_cast<ptrdiff_t>(count), is_like_output) ? count
                                                                                                               : 0;
}

// By value: the pixels that its producer will compute.
std::vector<Sampling> FindSamplings(const Graph& graph) {
  std::vector<Sampling> samplings(graph.values.size());
  std::vector<std::optional<Sampling>> wanted(graph.values.size());
  const auto want = [&](ValueId id, Sampling sampling) {
    const bool possible = wanted[id].value_or(sampling) == sampling && std::max(sampling.y, sampling.x) <= kMostStride;
    wanted[id] = possible ? sampling : Sampling{};
  };
  for (const ValueId id : graph.outputs) want(id, {});
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto* conv = node->op.As<ops::Conv>();
    size_t images = ImageCount(graph, *node);
    Sampling own;
    if (images > 0 || (conv != nullptr && HasSmallStrides(*conv))) {
      own = samplings[node->outputs[0]] = wanted[node->outputs[0]].value_or(Sampling{});
      if (conv != nullptr && ReadsSinglePixels(graph, *node, *conv)) {
        own = {own.y * conv->window.y.stride, own.x * conv->window.x.stride};
        images = 1;
      }
    }
    for (size_t i = 0; i < node->inputs.size(); ++i) want(node->inputs[i], i < images ? own : Sampling{});
  }
  return samplings;
}

ops::Slice Sample(const Shape& image, Sampling sampling) {
  return {.start = {0, 0, 0, 0},
          .size = {image[0], DivideUp(image[1], sampling.y), DivideUp(image[2], sampling.x), image[3]},
          .step = {1, sampling.y, sampling.x, 1}};
}

}  // namespace

absl::StatusOr<Graph> HoistStrides(const Graph& graph, const BuildContext& context) {
  const std::vector<Sampling> samplings = FindSamplings(graph);
  if (std::ranges::count(samplings, Sampling{}) == std::ssize(samplings)) return graph;

  GraphBuilder builder(context);
  std::vector<ValueId> new_ids(graph.values.size());
  for (const ValueId id : graph.inputs) {
    BITLANE_ASSIGN_OR_RETURN(new_ids[id], builder.AddInput(graph.values[id].type));
  }
  for (size_t id = 0; id < graph.values.size(); ++id) {
    if (graph.values[id].constant) new_ids[id] = builder.AddConstant(graph.values[id].type, graph.values[id].constant);
  }
  const auto renamed = [&](std::vector<ValueId> ids) {
    for (ValueId& id : ids) id = new_ids[id];
    return ids;
  };

  for (const Node& node : graph.nodes) {
    builder.SetSources(node.sources);
    Op op = node.op;
    std::vector<ValueId> inputs = renamed(node.inputs);
    if (const auto* old = node.op.As<ops::Conv>()) {
      const Sampling from = samplings[node.inputs[0]], to = samplings[node.outputs[0]];
      ops::Conv conv = *old;
      conv.window.y.stride = conv.window.y.stride * to.y / from.y;
      conv.window.x.stride = conv.window.x.stride * to.x / from.x;
      op = std::move(conv);
    }
    for (size_t i = 0, images = ImageCount(graph, node); i < images; ++i) {
      const Sampling to = samplings[node.outputs[0]];
      if (samplings[node.inputs[i]] == to) continue;
      BITLANE_ASSIGN_OR_RETURN(inputs[i],
                               builder.Add(Sample(graph.values[node.inputs[i]].type.shape, to), {inputs[i]}));
    }
    BITLANE_ASSIGN_OR_RETURN(const std::vector<ValueId> outputs, builder.AddMulti(std::move(op), std::move(inputs)));
    for (size_t i = 0; i < outputs.size(); ++i) new_ids[node.outputs[i]] = outputs[i];
  }
  return std::move(builder).Finish(renamed(graph.outputs));
}

}  // namespace bitlane::rewrites
