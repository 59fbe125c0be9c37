#include "graph/rewrites/optimize.h"

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "graph/loops/simplify_loops.h"
#include "graph/rewrites/order.h"
#include "graph/rewrites/products.h"
#include "graph/rewrites/rewriter.h"
#include "graph/rewrites/rules.h"
#include "graph/rewrites/strides.h"

namespace bitlane {
namespace {

using namespace rewrites;  // NOLINT(google-build-using-namespace)

constexpr Rule kSimplify[] = {HoistFloatClamp, MergeTransposes, MergeReshapes, DropIdentity,    DropEmptyParts,
                              SinkTranspose,   MergeSums,       BoundToClamp,  HoistOverReshape};
constexpr Rule kFuse[] = {FuseRescale,
                          FuseClamp,
                          FuseQuantizedAdd,
                          FuseQuantizedMul,
                          FuseQuantizedSum,
                          FuseSquaredDifference,
                          NarrowDistanceToMaximum,
                          NarrowExtreme,
                          DropCropBeforeWindow,
                          HoistOverPad};
// These come after fusion, which they would otherwise keep from its patterns.
constexpr Rule kLower[] = {FoldPadIntoConv,      FoldPadIntoMaxPool, MatMulToConv,    TransposeConvToConv,
                           RepeatDepthwiseInput, FuseSoftmax,        CollapseToLookup};
// These come last, since no other rule knows a StridedMatMul.
constexpr Rule kFoldIntoProducts[] = {FoldViewsIntoProduct, FoldTransposeIntoProduct};

// The last pass only leaves behind the values of dropped nodes.
constexpr std::span<const Rule> kPasses[] = {kSimplify, kSimplify, kFuse, kLower, kSimplify, kFoldIntoProducts, {}};

}  // namespace

absl::StatusOr<Graph> Optimize(const Graph& graph, const BuildContext& context) {
  BITLANE_ASSIGN_OR_RETURN(Graph result, loops::SimplifyLoops(graph, context));
  for (Node& node : result.nodes) {
    std::vector<std::shared_ptr<const Graph>> subgraphs = node.op.subgraphs();
    for (std::shared_ptr<const Graph>& subgraph : subgraphs) {
      BITLANE_ASSIGN_OR_RETURN(Graph optimized, Optimize(*subgraph, context));
      subgraph = std::make_shared<const Graph>(std::move(optimized));
    }
    node.op = node.op.WithSubgraphs(subgraphs);
  }
  for (const std::span<const Rule> rules : kPasses) {
    BITLANE_ASSIGN_OR_RETURN(result, Rewriter::Apply(rules, result, context));
  }
  BITLANE_ASSIGN_OR_RETURN(result, HoistStrides(result, context));
  return GroupAttentionNodes(GroupPointwiseNodes(std::move(result)));
}

}  // namespace bitlane
