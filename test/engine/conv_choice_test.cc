// Which kernel the costs choose for a convolution, on CPUs that need not be present. Nothing is prepared or run.
#include <algorithm>
#include <string>
#include <vector>

#include "engine/backends/highway/backend.h"
#include "gmock/gmock.h"
#include "graph/builder.h"
#include "graph/ops/conv.h"
#include "kernels/highway/gemm/gemm.h"
#include "kernels/highway/simd/targets.h"

namespace bitlane::test {
namespace {

constexpr int64_t kAvx2 = HWY_AVX2, kAlderLake = HWY_AVX2 | highway::kWithDotProducts, kSkylake = HWY_AVX3,
                  kCascadeLake = HWY_AVX3 | highway::kWithDotProducts, kZen4 = HWY_AVX3_DL,
                  kSapphireRapids = highway::kAmxTarget, kCortexA72 = HWY_NEON_WITHOUT_AES,
                  kGraviton2 = HWY_NEON_WITHOUT_AES | highway::kWithDotProducts,
                  kGraviton3 = kGraviton2 | highway::kWithI8mm;
constexpr int64_t kX86Cpus[] = {kAvx2, kAlderLake, kSkylake, kCascadeLake, kZen4, kSapphireRapids};

struct SquareConv {
  int64_t side, inputs, outputs;
  int32_t taps = 1, stride = 1;
  int64_t groups = 1;
};

constexpr SquareConv kFirstLayer = {224, 3, 32, 3, 2}, kLargeFirstLayer = {224, 3, 64, 7, 2},
                     kLargeImage3x3 = {56, 64, 64, 3}, kSmallImage3x3 = {7, 512, 512, 3},
                     kDeepPointwise = {14, 512, 512}, kDepthwise3x3 = {56, 144, 144, 3, 1, 144},
                     kOneOutput = {1, 4096, 1};

struct Cheapest {
  std::string kernel;
  double cost;
};

Cheapest CheapestOffer(int64_t target, const SquareConv& c, ElementType weights = ElementType::kInt8) {
  GraphBuilder builder;
  const auto zeros = [&](const TensorType& type) { return builder.AddConstant(type, AllocateBytes(type.bytes())); };
  const WindowAxis axis = {c.stride, 1, c.taps / 2, c.taps / 2};
  const std::vector<ValueId> operands = {builder.AddInput({ElementType::kInt8, {1, c.side, c.side, c.inputs}}).value(),
                                         zeros({weights, {c.outputs, c.taps, c.taps, c.inputs / c.groups}}),
                                         zeros({ElementType::kInt32, {c.outputs}})};
  const ops::Conv op = {{{axis, axis}, INT8_MIN, 0, Requantization{.scales = {{1 << 30, 40}}}}};
  const std::vector<ValueId> outputs = builder.AddMulti(op, operands).value();
  const Graph graph = std::move(builder).Finish(outputs);
  const std::vector<int32_t> last_reader(graph.values.size(), 1);
  const PlanOptions options = {.backends = {}, .target = target};
  const auto cost_of = [&](const Offer& offer) { return highway::ProfileOf(target).Nanoseconds(offer.effort); };
  const Offer best = std::ranges::min(highway::kBackend.offer({graph, 0, last_reader, options}).value(), {}, cost_of);
  return {best.kernel, cost_of(best)};
}

void ExpectKernel(const SquareConv& layer, const std::vector<int64_t>& targets, const std::string& kernel) {
  for (const int64_t target : targets)
    EXPECT_THAT(CheapestOffer(target, layer).kernel, testing::StartsWith(kernel)) << "target " << target;
}

TEST(ConvChoiceTest, WinogradOnlyWhereWordsAreNearlyAsFastAsBytes) {
  ExpectKernel(kLargeImage3x3, {kAvx2, kAlderLake, kSkylake, kCascadeLake, kZen4, kCortexA72}, "winograd");
  ExpectKernel(kLargeImage3x3, {kSapphireRapids}, "conv");
  ExpectKernel(kLargeImage3x3, {kGraviton2, kGraviton3}, "conv");
}

TEST(ConvChoiceTest, FourTilesDoNotPayForTransformedWeights) {
  ExpectKernel(kSmallImage3x3, {kAlderLake, kCascadeLake, kZen4, kSapphireRapids}, "conv");
}

TEST(ConvChoiceTest, FirstLayersAreDirectUnlessAmxHasDepthToWorkWith) {
  ExpectKernel(kFirstLayer, {std::begin(kX86Cpus), std::end(kX86Cpus)}, "direct conv");
  ExpectKernel(kLargeFirstLayer, {kSapphireRapids}, "conv");
}

TEST(ConvChoiceTest, DepthwiseBlocksNeedFloatScales) {
  ExpectKernel(kDepthwise3x3, {kAvx2, kSkylake}, "depthwise");
  ExpectKernel(kDepthwise3x3, {kAlderLake, kCascadeLake, kZen4, kSapphireRapids}, "sliding depthwise");
  ExpectKernel(kDepthwise3x3, {kCortexA72, kGraviton2, kGraviton3}, "banded depthwise");
}

TEST(ConvChoiceTest, OneOutputRunsAlongTheDepth) {
  ExpectKernel(kOneOutput, {kAvx2, kSkylake, kZen4, kSapphireRapids}, "narrow dense");
}

TEST(ConvChoiceTest, EveryDotProductIsCheaperThanItsAbsence) {
  const auto cost = [](int64_t target) { return CheapestOffer(target, kDeepPointwise).cost; };
  EXPECT_LT(cost(kAlderLake), cost(kAvx2));
  EXPECT_LT(cost(kCascadeLake), cost(kSkylake));
  EXPECT_LT(cost(kSapphireRapids), cost(kZen4));
  EXPECT_LT(cost(kGraviton2), cost(kCortexA72));
  EXPECT_LT(cost(kGraviton3), cost(kGraviton2) / 2);  // Twice the vector units alone would only halve it.
}

TEST(ConvChoiceTest, Int16IsSplitIntoBytesOnlyWhereTheyAreMuchFaster) {
  const auto splits = [](int64_t target, size_t depth, bool single_rows = false) {
    const highway::Gemm gemm(
        target, {.input = ElementType::kInt16, .depth = depth, .channels = 64, .single_rows = single_rows});
    return gemm.best_form() == highway::RowForm::kBytePlanes;
  };
  for (const int64_t target : {kSapphireRapids, kGraviton2, kGraviton3}) {
    EXPECT_TRUE(splits(target, 256)) << "target " << target;
    EXPECT_FALSE(splits(target, 256, /*single_rows=*/true)) << "target " << target;
    EXPECT_FALSE(splits(target, 1 << 17)) << "a plane's sums could wrap on target " << target;
  }
  EXPECT_FALSE(splits(kSapphireRapids, 16));
  for (const int64_t target : {kAvx2, kAlderLake, kSkylake, kCascadeLake, kZen4, kCortexA72})
    EXPECT_FALSE(splits(target, 256)) << "target " << target;
}

TEST(ConvChoiceTest, Int4CostsNoMoreThanInt8) {
  for (const int64_t target : kX86Cpus) {
    for (const SquareConv& layer : {kFirstLayer, kLargeFirstLayer, kLargeImage3x3, kDeepPointwise, kDepthwise3x3}) {
      EXPECT_LE(CheapestOffer(target, layer, ElementType::kInt4).cost, CheapestOffer(target, layer).cost)
          << "target " << target;
    }
  }
}

}  // namespace
}  // namespace bitlane::test
