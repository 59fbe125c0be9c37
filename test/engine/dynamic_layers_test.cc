// Layers of floats with integer weights against the reference backend, on every instruction set.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "gmock/gmock.h"
#include "graph/ops/conv.h"
#include "graph/ops/dynamic.h"
#include "test/support/against_reference.h"
#include "test/support/random_graph.h"

namespace bitlane::test {
namespace {

// Uniform, of one sign, or small with a few large values: each makes Gemm prepare its rows in another way.
ValueId Activations(RandomGraph& s, const Shape& shape) {
  const ValueId id = s.FloatInput(shape, 4);
  const int style = s.Between(0, 5);
  for (float& value : std::span(reinterpret_cast<float*>(s.inputs.back().data()), ElementCount(shape))) {
    if (style == 0) value = value < 3.9F ? 4 : -4;
    if (style == 1 || style == 2) value = std::max(value, 0.0F);
    if ((style == 2 || style == 3) && !s.OneIn(100)) value /= 8;
    if (style == 4 && s.OneIn(9)) value = std::numeric_limits<float>::signaling_NaN();  // It must not change the range.
  }
  return id;
}

std::vector<ValueId> QuantizedActivations(RandomGraph& s, const Shape& shape, int axes) {
  return s.builder().AddMulti(ops::DynamicQuantize{{s.OneIn(2), s.OneIn(2)}, axes}, {Activations(s, shape)}).value();
}

FloatBounds AnyBounds(RandomGraph& s) { return s.OneOf<FloatBounds>({{}, {-FLT_MAX, FLT_MAX}, {0, FLT_MAX}}); }

// One in eight arrives at run time.
ValueId StoredBytes(RandomGraph& s, const TensorType& type) { return s.OneIn(8) ? s.Input(type) : s.Constant(type); }

ValueId WeightScales(RandomGraph& s, const WeightFormat& format) {
  if (format.block == 0) return s.FloatConstant({s.OneOf<int64_t>({1, format.rows})});
  return s.Constant({ElementType::kUint16, {format.rows, format.blocks()}}, 0x3000, 0x4000);  // From 1/8 to 2.
}

WeightFormat AnyFormat(RandomGraph& s, int bits, bool in_blocks) {
  const int64_t block = in_blocks ? s.OneOf({32, 32, 64, 96}) : 0;
  return {.rows = s.Between(1, s.OneOf({20, 100, 300})),
          .depth = in_blocks ? block * s.Between(1, 4) : s.OneOf({s.Between(1, 70), 16 * s.Between(1, 20)}),
          .bits = bits,
          .block = block};
}

Shape AnyRows(RandomGraph& s, const WeightFormat& format) {
  const int most = format.rows * format.depth > 5000 ? 20 : 220;
  return {s.OneOf({1, 1, 2}), s.OneOf({1, 1, s.Between(2, 9), s.Between(1, most)}), format.depth};
}

void DynamicDenseOf(RandomGraph& s, const WeightFormat& format, ElementType stored = ElementType::kInt8) {
  const std::vector<ValueId> x = QuantizedActivations(s, AnyRows(s, format), 1);
  s.Add(ops::DynamicDense{format, AnyBounds(s)}, {x[0], x[1], StoredBytes(s, {stored, {format.bytes()}}),
                                                  WeightScales(s, format), s.FloatConstant({format.rows})});
}

void DynamicConvOf(RandomGraph& s, int64_t groups, int64_t depth, int64_t outputs) {
  Shape image = {s.OneOf({1, 1, 2}), 0, 0, groups * depth}, filter = {groups * outputs, 0, 0, depth};
  const bool pointwise = s.OneIn(4);
  const auto axis = [&](size_t i) {
    const int32_t taps = pointwise ? 1 : s.OneOf({1, 2, 3, 3, 5});
    const WindowAxis window = pointwise ? WindowAxis()
                                        : WindowAxis{s.OneOf({1, 1, 2, 3}), s.OneOf({1, 1, 2}),
                                                     s.OneOf({0, taps / 2, taps + 2}), s.OneOf({0, taps / 2, taps})};
    filter[i] = taps;
    image[i] = std::max<int64_t>(window.Extent(taps) - window.pad_before - window.pad_after, 1) + s.Between(0, 15);
    return window;
  };
  const ops::DynamicConv conv = {.window = {axis(1), axis(2)}, .bounds = AnyBounds(s)};
  const std::vector<ValueId> x = QuantizedActivations(s, image, 3);
  s.Add(conv, {x[0], x[1], StoredBytes(s, {s.OneIn(4) ? ElementType::kInt4 : ElementType::kInt8, filter}),
               WeightScales(s, {.rows = filter[0]}), s.FloatConstant({filter[0]})});
}

TEST(DynamicRange, QuantizesTiesAndValuesThatAreNotFinite) {
  ExpectEqualsTheReference([](RandomGraph& s) {
    const Shape shape = {s.Between(1, 5), s.Between(1, 300)};
    const bool ties = s.OneIn(2);
    const ValueId x = ties ? s.FloatInput(shape) : s.Input({ElementType::kFloat32, shape});
    const bool asymmetric = s.OneIn(2);
    for (int64_t i = 0; ties && i < ElementCount(shape); ++i) {
      // The first two of a row make its scale 1.
      const float half = static_cast<float>(s.Between(-3, 2) * s.OneOf({1, 40})) + 0.5F;
      const float value = i % shape[1] == 0   ? 127
                          : i % shape[1] == 1 ? (asymmetric ? -128.0F : -127.0F)
                                              : s.OneOf({half, std::nextafter(half, 0.0F)});
      std::memcpy(s.inputs.back().data() + i * sizeof(value), &value, sizeof(value));
    }
    s.Add(ops::DynamicQuantize{{asymmetric, s.OneIn(2)}}, {x});
  });
}

// Without blocks the floats are the reference's to the last bit.
TEST(DynamicRange, DenseOfBytes) {
  ExpectEqualsTheReference([](RandomGraph& s) { DynamicDenseOf(s, AnyFormat(s, 8, false)); });
}

TEST(DynamicRange, DenseOfFewerBits) {
  ExpectEqualsTheReference([](RandomGraph& s) { DynamicDenseOf(s, AnyFormat(s, s.OneOf({4, 2}), false)); });
}

// As a recurrent layer's are, once its gates are stacked.
TEST(DynamicRange, DenseOfInt4WithAByteEach) {
  ExpectEqualsTheReference([](RandomGraph& s) { DynamicDenseOf(s, AnyFormat(s, 8, false), ElementType::kInt4); });
}

TEST(DynamicRange, DenseInBlocks) {
  ExpectEqualsTheReference([](RandomGraph& s) { DynamicDenseOf(s, AnyFormat(s, s.OneOf({4, 2}), true)); }, "highway",
                           1e-4);
}

TEST(DynamicRange, Convolution) {
  ExpectEqualsTheReference([](RandomGraph& s) {
    DynamicConvOf(s, s.OneOf({1, 1, 3}), s.OneOf({1, 3, 16, s.Between(2, 20)}), s.Between(1, s.OneOf({8, 40})));
  });
}

// Where Winograd's transform and the first layers' kernel are the cheapest, with each image's zero point as padding.
TEST(DynamicRange, ThreeByThree) {
  ExpectEqualsTheReference([](RandomGraph& s) {
    const int64_t depth = s.OneOf({3, 24, 32}), channels = s.Between(9, 20);
    const auto axis = [&] { return WindowAxis{.pad_before = s.Between(0, 2), .pad_after = s.Between(0, 1)}; };
    const std::vector<ValueId> x =
        QuantizedActivations(s, {s.OneOf({1, 2}), s.Between(8, 14), s.Between(8, 14), depth}, 3);
    s.Add(ops::DynamicConv{.window = {axis(), axis()}, .bounds = AnyBounds(s)},
          {x[0], x[1], s.Constant({ElementType::kInt8, {channels, 3, 3, depth}}), WeightScales(s, {.rows = channels}),
           s.FloatConstant({channels})});
  });
}

TEST(DynamicRange, Depthwise) {
  ExpectEqualsTheReference(
      [](RandomGraph& s) { DynamicConvOf(s, s.OneOf({16, s.Between(2, 70)}), 1, s.OneOf({1, 1, 1, 3})); });
}

TEST(StaticInt4, Dense) {
  ExpectEqualsTheReference([](RandomGraph& s) {
    using enum ElementType;
    const ElementType input = s.OneOf({kInt8, kInt8, kUint8, kInt16});
    const int64_t rows = s.OneOf({1, 1, 3, s.Between(4, 40)}), depth = s.Between(32, 300), channels = s.Between(1, 100);
    const ops::Conv conv = {{.input_zero_point = s.ZeroPoint(input)}};
    s.Add(conv,
          {s.Input({input, {rows, 1, 1, depth}}, conv.input_zero_point), s.Constant({kInt4, {channels, 1, 1, depth}}),
           s.Constant({input == kInt16 && s.OneIn(2) ? kInt64 : kInt32, {channels}}, -1000, 1000)});
  });
}

TEST(WeightOnly, Embedding) {
  ExpectEqualsTheReference([](RandomGraph& s) {
    const WeightFormat format = AnyFormat(s, s.OneOf({8, 4, 4, 2}), s.OneIn(3));
    s.Add(ops::GatherWeights{format}, {s.Constant({ElementType::kInt32, {s.Between(1, 9)}}, 0, format.rows - 1),
                                       s.Input({ElementType::kInt8, {format.bytes()}}), WeightScales(s, format),
                                       s.Constant({ElementType::kInt8, {s.OneOf<int64_t>({1, format.rows})}})});
  });
}

TEST(WeightOnly, Dense) {
  ExpectEqualsTheReference(
      [](RandomGraph& s) {
        const WeightFormat format = AnyFormat(s, s.OneOf({8, 8, 4, 2}), s.OneIn(3));
        s.Add(ops::WeightOnlyDense{format, s.OneOf<FloatBounds>({{}, {-FLT_MAX, FLT_MAX}, {-100, FLT_MAX}})},
              {s.FloatInput(AnyRows(s, format)), StoredBytes(s, {ElementType::kInt8, {format.bytes()}}),
               WeightScales(s, format), s.Constant({ElementType::kInt8, {s.OneOf<int64_t>({1, format.rows})}}),
               s.FloatConstant({format.rows})});
      },
      "highway", 1e-4);
}

}  // namespace
}  // namespace bitlane::test
