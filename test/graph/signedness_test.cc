#include "graph/rewrites/signedness.h"

#include <vector>

#include "gmock/gmock.h"
#include "graph/ops/conv.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/layout.h"
#include "graph/ops/pool.h"
#include "graph/ops/quantized.h"
#include "test/support/random_graph.h"

namespace bitlane::test {
namespace {

using enum ElementType;

constexpr int64_t kSide = 4;  // Of every axis but the first.

ValueId Pointwise(RandomGraph& s, ValueId input, ValueId filter) {
  const ElementType type = s.type(input).element;
  return s.Add(ops::Conv{{.input_zero_point = s.ZeroPoint(type), .requantization = s.Output(type, kSide, 16384)}},
               {input, filter, s.Constant({kInt32, {kSide}}, -999, 999)});
}

ValueId Pointwise(RandomGraph& s, ValueId input) {
  return Pointwise(s, input, s.Constant({kInt8, {kSide, 1, 1, kSide}}));
}

// One or two nodes that give a tensor like `a` and `b`.
ValueId AnyNode(RandomGraph& s, ValueId a, ValueId b) {
  const ElementType type = s.type(a).element;
  const auto cropped = [&](ValueId id) {
    return s.Add(ops::Slice{{0, 1, 0, 0}, {1, kSide, kSide, kSide}, {1, 1, 1, 1}}, {id});
  };
  const auto term = [&] { return AddTerm{s.ZeroPoint(type), 20, s.ScaleNear(0.4, Rounding::kDouble)}; };
  const auto output = [&](double magnitude) { return s.Output(type, 1, magnitude); };
  switch (s.Between(0, 12)) {
    case 0:
      return s.Add(ops::QuantizedAdd{{{term(), term()}, s.OneIn(2), output(1 << 26)}}, {a, b});
    case 1:
      return s.Add(ops::QuantizedMul{{{s.ZeroPoint(type), s.ZeroPoint(type)}, output(8192)}},
                   {a, s.OneIn(2) ? s.Constant({type, {kSide}})
                                  : s.Add(ops::QuantizedSum{{1, 2}, s.ZeroPoint(type), output(1024)}, {b})});
    case 2:
      return s.Add(ops::Rescale{s.ZeroPoint(type), output(128)}, {a});
    case 3:
      return s.Add(ops::Lookup{}, {a, s.OneIn(2) ? s.Constant({type, {256}})
                                                 : s.Add(ops::Reshape{{256}}, {s.Add(ops::Tile{{4, 1, 1, 1}}, {b})})});
    case 4:
      return s.Add(ops::MaxPool{{2, 1, {{1, 1, 1, 0}, {}}}}, {a});
    case 5:
      return cropped(s.Add(ops::Concat{1}, {a, b}));
    case 6:
      return cropped(s.Add(ops::Pad{{0, 2, 0, 0}, {0, 0, 0, 0}}, {a, s.Constant({type, {1}})}));
    case 7:
      return s.Add(ops::Transpose{{0, 3, 1, 2}}, {a});
    case 8:
      return s.Add(ops::Gather{2}, {a, s.Constant({type, {kSide}}, 0, kSide - 1)});
    case 9:
      return s.Add(ops::Clamp{5, 90}, {a});
    case 10:
      return Pointwise(s, a,
                       s.Add(ops::Reshape{{kSide, 1, 1, kSide}},
                             {s.Add(ops::Slice{{0, 0, 0, 0}, {1, 1, kSide, kSide}, {1, 1, 1, 1}}, {b})}));
    default:
      return Pointwise(s, a);
  }
}

TEST(SignednessTest, RandomGraphsKeepTheirBytes) {
  int changed = 0;
  for (int seed = 0; seed < 400; ++seed) {
    RandomGraph s(seed);
    const ElementType type = s.OneOf({kInt8, kUint8});
    std::vector<ValueId> values = {Pointwise(s, s.Input({type, {1, kSide, kSide, kSide}}))};
    for (int left = s.Between(1, 6); left > 0; --left)
      values.push_back(AnyNode(s, values.back(), values[s.Between(0, std::ssize(values) - 1)]));
    Pointwise(s, values.back());
    const Graph graph = s.Finish();
    Graph moved = graph;
    rewrites::PreferForActivations(type == kInt8 ? kUint8 : kInt8, moved);

    SCOPED_TRACE(seed);
    for (const Node& node : moved.nodes) {
      const Inferred types = node.op.Infer(moved.operands(node));
      ASSERT_TRUE(types.ok()) << types.status();
      ASSERT_TRUE(types->front() == moved.values[node.outputs[0]].type);
    }
    ASSERT_EQ(RunGraph(moved, s.inputs, "reference").outputs, RunGraph(graph, s.inputs, "reference").outputs);
    changed += moved.values[moved.nodes.back().inputs[0]].type.element != type;
  }
  EXPECT_GT(changed, 200);
}

TEST(SignednessTest, OnlyTheTensorsBetweenLayersChange) {
  RandomGraph s(1);
  Pointwise(s, Pointwise(s, s.Input({kInt8, {1, kSide, kSide, kSide}})));
  Graph graph = s.Finish();
  rewrites::PreferForActivations(kUint8, graph);
  std::vector<ElementType> types;
  for (const ValueId id : {graph.inputs[0], graph.nodes[0].inputs[1], graph.nodes[0].outputs[0], graph.outputs[0]})
    types.push_back(graph.values[id].type.element);
  EXPECT_THAT(types, testing::ElementsAre(kInt8, kInt8, kUint8, kInt8));
}

}  // namespace
}  // namespace bitlane::test
