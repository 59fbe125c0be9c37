// Highway and oneDNN against the reference backend: integer nodes of random shapes, with extreme values, on every
// instruction set. BITLANE_TEST_SEEDS sets how many of each family.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <span>
#include <string_view>
#include <vector>

#include "gmock/gmock.h"
#include "graph/ops/conv.h"
#include "graph/ops/layout.h"
#include "graph/ops/lstm.h"
#include "graph/ops/matmul.h"
#include "graph/ops/normalize.h"
#include "graph/ops/pool.h"
#include "graph/ops/quantized.h"
#include "graph/ops/resize.h"
#include "test/support/against_reference.h"
#include "test/support/random_graph.h"
#include "test/support/run_graph.h"

namespace bitlane::test {
namespace {

using enum ElementType;
using Sample = RandomGraph;

ElementType Narrow(Sample& s) { return s.OneOf({kInt8, kInt8, kUint8, kInt16}); }

struct Layer {
  ElementType input, filter;
  int64_t groups = 1, depth = 1, outputs = 1;  // The last two for each group.
  int32_t height = 1, width = 1;               // Of the filter.
  int32_t size = 12;                           // About that of the image.
  bool plain_window = false;
  bool fed_filter = false;
  bool unit_steps = false;  // Strides and dilations of 1.
  bool short_strides = false;
  bool one_column = false;  // An image one pixel wide.
};

WindowAxis Axis(Sample& s, int32_t taps) {
  return {s.OneOf({1, 1, 1, 2, 2, 3, 7}), s.OneOf({1, 1, 1, 1, 2, 3}), s.OneOf({0, taps / 2, taps / 2, taps + 2}),
          s.OneOf({0, taps / 2, taps / 2, taps + 2})};
}

void NegateSomeScales(Sample& s, Requantization& requantization) {
  for (Scale& scale : requantization.scales) {
    if (s.OneIn(2)) scale = {-scale.multiplier, scale.shift, -scale.real};
  }
}

// As training leaves channels whose weights are almost zero. Only a large bias then moves their results.
void ShrinkSomeScales(Sample& s, Requantization& requantization) {
  if (requantization.rounding == Rounding::kFloat64) return;
  for (Scale& scale : requantization.scales) {
    if (s.OneIn(4)) scale.shift = std::max(scale.shift, s.Between(48, 62));
  }
}

ValueId Convolve(Sample& s, const Layer& layer) {
  const int64_t channels = layer.groups * layer.outputs;
  const bool wide = layer.input == kInt16 && !s.OneIn(4);
  ops::Conv op;
  if (!layer.plain_window) op.window = {Axis(s, layer.height), Axis(s, layer.width)};
  if (layer.unit_steps) op.window.y.stride = op.window.x.stride = op.window.y.dilation = op.window.x.dilation = 1;
  if (layer.short_strides) op.window.y.stride = s.Between(1, 4), op.window.x.stride = s.OneOf({1, 1, 2, 2, 3, 4});
  if (layer.one_column) op.window.x = {};
  op.input_zero_point = layer.fed_filter && layer.input == kInt16 ? 0 : s.ZeroPoint(layer.input);
  op.weight_zero_point =
      layer.filter == kUint8 || (layer.filter == kInt8 && s.OneIn(10)) ? s.ZeroPoint(layer.filter) : 0;
  const double magnitude = std::ldexp(std::sqrt(layer.depth * layer.height * layer.width),
                                      Traits(layer.input).bits + Traits(layer.filter).bits - 3);
  if (!s.OneIn(8))
    op.requantization =
        s.Output(s.OneIn(8) ? s.OneOf({kInt8, kInt16, kInt32}) : layer.input, channels, magnitude, wide);
  if (op.requantization && s.OneIn(6)) NegateSomeScales(s, *op.requantization);
  const bool has_dead_channels = op.requantization && !wide && s.OneIn(5);
  if (has_dead_channels) ShrinkSomeScales(s, *op.requantization);

  const auto side = [&](const WindowAxis& axis, int64_t taps) {
    return std::max<int64_t>(axis.Extent(taps) - axis.pad_before - axis.pad_after, 1) + s.Between(0, layer.size);
  };
  const Shape image = {s.OneOf({1, 1, 2}), side(op.window.y, layer.height),
                       layer.one_column ? 1 : side(op.window.x, layer.width), layer.groups * layer.depth};
  const ValueId input = s.Input({layer.input, image}, op.input_zero_point);
  const TensorType filter = {layer.filter, {channels, layer.height, layer.width, layer.depth}};
  const int64_t bias = has_dead_channels || s.OneIn(6) ? (wide ? int64_t{1} << 40 : INT32_MAX)
                                                       : std::min<int64_t>(std::llround(magnitude), INT32_MAX);
  return s.Add(op, {input, layer.fed_filter ? s.Input(filter) : s.Constant(filter, op.weight_zero_point),
                    s.Constant({wide ? s.OneOf({kInt48, kInt64}) : kInt32, {channels}}, -bias, bias)});
}

ElementType Weights(Sample& s) { return s.OneOf({kInt8, kInt8, kInt8, kInt4, kInt4, kUint8}); }

void Pointwise(Sample& s) {
  Convolve(s, {.input = Narrow(s),
               .filter = Weights(s),
               .depth = s.OneOf({s.Between(1, 70), 16 * s.Between(1, 8)}),
               .outputs = s.Between(1, 150),
               .plain_window = true});
}

// Small activations by large weights, where the choice between sums of 16 and 32 bits depends on the data.
void SmallActivations(Sample& s) {
  const int64_t depth = s.Between(4, 40) * int64_t{s.OneOf({4, 8, 16})}, channels = s.Between(30, 280);
  const ops::Conv op = {{.input_zero_point = s.OneOf({-128, -128, -110, -48, -1, 0, 20, 48, 90})}};
  s.Add(op, {s.Input({kInt8, {1, 1, s.Between(1, 70), depth}}, op.input_zero_point),
             s.Constant({kInt8, {channels, 1, 1, depth}}), s.Constant({kInt32, {channels}})});
}

// Inputs on both sides of their zero point, with or without outliers, in layers that may requantize in registers.
void CentredActivations(Sample& s) {
  const ElementType type = s.OneOf({kInt8, kUint8});
  const int64_t depth = s.Between(60, 140), channels = s.Between(60, 100);
  ops::Conv op = {{.input_zero_point = s.Between(-48, 48) + (type == kUint8 ? 128 : 0)}};
  op.requantization = s.Output(type, channels, 1 << 15);
  s.Add(op, {s.Input({type, {1, 1, s.OneOf({s.Between(4, 8), s.Between(9, 110)}), depth}}, op.input_zero_point),
             s.Constant({kInt8, {channels, 1, 1, depth}}), s.Constant({kInt32, {channels}}, -9999, 9999)});
}

void Deep(Sample& s) {
  Convolve(s, {.input = Narrow(s),
               .filter = Weights(s),
               .depth = s.OneOf({s.Between(500, 3000), s.Between(1020, 1036)}),  // i8mm works in slices of 1024.
               .outputs = s.Between(1, 100),
               .size = 2,
               .plain_window = true});
}

// Int16 inputs at the ends of their type and of each of their bytes, by weights of one sign. The sums lie on both sides
// of 2^30 and 2^31, where wide ones change from vector to scalar code.
void ExtremeWords(Sample& s) {
  const int64_t depth = s.OneOf({256, 512, s.Between(200, 1200)}), channels = s.Between(1, 40);
  const int64_t weight = s.OneOf({-128, -128, 127}), spread = s.OneOf({0, 3});
  const bool wide = !s.OneIn(4);
  const ops::Conv op = {{.requantization = s.Output(kInt16, channels, 0x1p32, wide)}};
  s.Add(op,
        {s.Input({kInt16, {1, 1, s.Between(1, 40), depth}}),
         s.Constant({kInt8, {channels, 1, 1, depth}}, std::min(weight, 127 - spread),
                    std::min<int64_t>(weight + spread, 127)),
         s.Constant({wide ? kInt64 : kInt32, {channels}}, s.OneOf({-9999, INT32_MIN}), s.OneOf({9999, INT32_MAX}))});
  const std::span words(reinterpret_cast<int16_t*>(s.inputs[0].data()), s.inputs[0].size() / sizeof(int16_t));
  const int16_t limit = s.OneOf<int16_t>({8192, 16384, INT16_MAX});
  for (size_t first = 0; first < words.size(); first += depth) {
    const int32_t value = s.OneOf({-limit - 1, int32_t{limit}, limit - 255, -limit + 254, -1, 127, 128});
    std::ranges::fill(words.subspan(first, depth), static_cast<int16_t>(value));
  }
}

void Spatial(Sample& s) {
  Convolve(s, {.input = Narrow(s),
               .filter = Weights(s),
               .groups = s.OneOf({1, 1, 1, 3}),
               .depth = s.OneOf({1, 3, 3, 16, s.Between(2, 50)}),
               .outputs = s.Between(1, s.OneOf({8, 40})),
               .height = s.OneOf({1, 2, 3, 3, 5}),
               .width = s.OneOf({1, 2, 3, 3, 7}),
               .size = 20,
               .fed_filter = s.OneIn(8)});
}

// One to three rows, which may also be whole images under a filter of their size.
void FewRows(Sample& s) {
  Convolve(s, {.input = Narrow(s),
               .filter = Weights(s),
               .depth = s.OneOf({s.Between(1, 40), s.Between(1, 400)}),
               .outputs = s.OneOf({s.Between(1, 40), s.Between(1, 600)}),
               .height = s.OneOf({1, 1, 3}),
               .size = s.OneOf({0, 0, 2}),
               .plain_window = true,
               .one_column = true});
}

void FewOutputs(Sample& s) {
  Convolve(s, {.input = s.OneOf({kInt8, kInt8, kUint8, kInt16}),
               .filter = Weights(s),
               .depth = s.Between(1, s.OneOf({70, 3000})),
               .outputs = s.Between(1, s.OneOf({2, 8})),
               .size = 2,
               .plain_window = true});
}

void FirstLayer(Sample& s) {
  const int32_t height = s.OneOf({1, 3, 3, 7});
  Convolve(s, {.input = Narrow(s),
               .filter = Weights(s),
               .depth = s.Between(1, 4),
               .outputs = s.Between(9, 40),
               .height = height,
               .width = s.OneOf({2, 3, 3, 5}),
               .size = height == 7 ? 20 : 45});
}

// Most of these are for Winograd.
void ThreeByThree(Sample& s) {
  const bool deep = s.OneIn(5);
  Convolve(s, {.input = s.OneOf({kInt8, kUint8}),
               .filter = Weights(s),
               .depth = int64_t{4} * (deep ? s.Between(25, 70) : s.Between(3, 10)),
               .outputs = s.Between(9, deep ? 80 : 30),
               .height = 3,
               .width = 3,
               .size = deep ? 6 : 30,
               .unit_steps = true});
}

// The greatest sums that Winograd's division by 576 has to give back.
void ExtremeThreeByThree(Sample& s) {
  const ElementType filter = s.OneOf({kInt8, kUint8});
  const int64_t depth = s.OneOf({96, 112, 128, 228, 256}), weight = s.OneOf({Traits(filter).min, Traits(filter).max});
  const ops::Conv op = {{.weight_zero_point = filter == kUint8 ? static_cast<int32_t>(255 - weight) : 0}};
  s.Add(op, {s.Input({kInt8, {1, 10, 10, depth}}), s.Constant({filter, {16, 3, 3, depth}}, weight, weight),
             s.Constant({kInt32, {16}})});
  std::ranges::fill(s.inputs[0], s.OneOf({std::byte{0x80}, std::byte{0x7F}}));
}

// A depthwise filter along time.
void Sequence(Sample& s) {
  Convolve(s, {.input = Narrow(s),
               .filter = Weights(s),
               .groups = s.OneOf({s.Between(2, 70), s.Between(100, 300)}),
               .height = s.Between(1, 40),
               .size = s.OneOf({0, 3, 200}),
               .one_column = true});
}

// oneDNN takes int8 weights only where the CPU has VNNI.
void ForOneDnn(Sample& s) {
  const bool has_vnni = std::ranges::count(AvailableIsas(), "avx512-vnni", &Isa::name) > 0;
  Convolve(s, {.input = s.OneOf({kInt8, kUint8}),
               .filter = has_vnni ? kInt8 : kInt4,
               .depth = s.Between(1, 70),
               .outputs = s.Between(1, 70),
               .height = s.Between(1, 3),
               .width = s.Between(1, 3)});
}

void Depthwise(Sample& s) {
  const int32_t side = s.OneOf({3, 3, 5, 0}), channels = s.OneOf({2, 4, 8, 16, s.Between(2, 100), s.Between(100, 300)});
  Convolve(s, {.input = Narrow(s),
               .filter = Weights(s),
               .groups = channels,
               .outputs = s.OneOf({1, 1, 1, 2, 3}),
               .height = side > 0 ? side : s.Between(1, 10),
               .width = side > 0 ? side : s.Between(1, 7),
               .size = channels <= 16 ? 150 : s.OneOf({3, 15, 40})});
}

void ByteDepthwise(Sample& s) {
  const int32_t side = s.OneOf({3, 3, 5, 0}), channels = s.OneOf({8, 16, 24, s.Between(2, 100), s.Between(100, 300)});
  Convolve(s, {.input = s.OneOf({kInt8, kUint8}),
               .filter = Weights(s),
               .groups = channels,
               .height = side > 0 ? side : s.Between(1, 10),
               .width = side > 0 ? side : s.Between(1, 7),
               .size = channels <= 24 ? 70 : s.OneOf({3, 15, 30}),
               .short_strides = true});
}

void SlidingDepthwise(Sample& s) {
  const int32_t channels = s.OneOf({8, 24, 32, 96, s.Between(2, 100), s.Between(100, 300)});
  Convolve(s, {.input = s.OneOf({kInt8, kUint8}),
               .filter = s.OneOf({kInt8, kInt8, kInt4}),
               .groups = channels,
               .height = 3,
               .width = 3,
               .size = channels <= 32 ? 70 : s.OneOf({3, 15, 40})});
}

ValueId AddTo(Sample& s, ValueId a, ValueId b) {
  const ElementType type = s.type(a).element;
  const int32_t left_shift = type == kInt16 ? 14 : 20;
  const Rounding rounding = s.OneOf({Rounding::kDouble, Rounding::kSingle});
  const AddTerm half = {s.ZeroPoint(type), left_shift, {1 << 30, 31}, rounding};
  const AddTerm less = {s.ZeroPoint(type), left_shift, s.ScaleNear(0.2, rounding), rounding};
  const Requantization output = s.Output(type, 1, std::ldexp(1, left_shift + Traits(type).bits - 3));
  return s.Add(ops::QuantizedAdd{{{half, less}, s.OneIn(3), output}}, {a, b});
}

ValueId LookUp(Sample& s, ValueId input) {
  const ElementType type = s.type(input).element;
  return s.Add(ops::Lookup{},
               {input, s.Constant({type, {1 << Traits(type).bits}}, Traits(type).min, Traits(type).max)});
}

void Followed(Sample& s) {
  const int64_t channels = s.Between(2, s.OneOf({8, 200}));
  const bool depthwise = s.OneIn(2);
  ValueId last = Convolve(s, {.input = Narrow(s),
                              .filter = kInt8,
                              .groups = depthwise ? channels : 1,
                              .depth = depthwise ? 1 : 24,
                              .outputs = depthwise ? 1 : channels,
                              .height = 3,
                              .width = 3});
  if (Traits(s.type(last).element).bits > 16) return;
  const ValueId other = s.OneIn(5) ? last : s.Input(TensorType(s.type(last)));
  last = s.OneIn(2) ? AddTo(s, last, other) : AddTo(s, other, last);
  if (s.OneIn(2)) LookUp(s, last);
}

// Three layers on a tall image, some with an epilogue.
void Chain(Sample& s) {
  const ElementType type = s.OneOf({kInt8, kInt8, kUint8});
  ValueId last = s.Input({type, {s.OneOf({1, 1, 2}), s.Between(80, 100), s.Between(8, 14), s.OneOf({3, 8, 20})}});
  for (int link = 0; link < 3; ++link) {
    const Shape input = s.type(last).shape;
    const bool depthwise = s.OneIn(3);
    const int32_t taps = depthwise || s.OneIn(3) ? s.OneOf({3, 3, 5}) : 1;
    const int64_t channels = depthwise ? input[3] : s.OneOf({4, 16, 32, s.Between(2, 40)}),
                  depth = depthwise ? 1 : input[3];
    const int32_t stride = input[1] >= 50 ? s.OneOf({1, 1, 2, 3}) : 1, dilation = s.OneOf({1, 1, 2});
    const WindowAxis down = {stride, dilation, s.OneOf({0, taps / 2, taps / 2, 9}),
                             s.OneOf({0, taps / 2, taps / 2, 9})};
    ops::Conv op = {{.window = {down, {1, 1, taps / 2, taps / 2}}, .input_zero_point = s.ZeroPoint(type)}};
    op.requantization = s.Output(type, channels, 8192 * std::sqrt(depth) * taps);
    last = s.Add(op, {last, s.Constant({kInt8, {channels, taps, taps, depth}}, -128, 127),
                      s.Constant({kInt32, {channels}}, -9999, 9999)});
    if (s.OneIn(3)) last = AddTo(s, last, s.Input(TensorType(s.type(last))));
    if (s.OneIn(3)) last = LookUp(s, last);
  }
}

Shape Image(Sample& s) {
  return {s.Between(1, 2), s.Between(4, 19), s.Between(4, 19), s.OneOf({1, 16, s.Between(1, 90)})};
}

// Two inputs, of which one may be repeated along adjacent axes.
std::vector<ValueId> Operands(Sample& s, ElementType type) {
  const Shape whole = Image(s);
  Shape part = whole;
  const int first = s.Between(0, 4);
  if (s.OneIn(2)) std::fill(part.begin() + first, part.begin() + s.Between(first, 4), 1);
  if (part[0] == 1 && s.OneIn(2)) part.erase(part.begin());
  std::vector<ValueId> operands = {s.Input({type, whole}), s.Input({type, part})};
  std::swap(operands[0], operands[s.Between(0, 1)]);
  return operands;
}

void Add(Sample& s) {
  const std::vector<ValueId> operands = Operands(s, Narrow(s));
  AddTo(s, operands[0], operands[1]);
}

void Multiply(Sample& s) {
  const ElementType type = Narrow(s);
  const Requantization output = s.Output(type, 1, std::ldexp(1, 2 * Traits(type).bits - 3));
  s.Add(ops::QuantizedMul{{{s.ZeroPoint(type), s.ZeroPoint(type)}, output}}, Operands(s, type));
}

void Rescale(Sample& s) {
  const ElementType type = s.OneOf({kInt8, kUint8, kInt16, kInt32});
  const Shape shape = Image(s);
  const Requantization output = s.Output(s.OneOf({kInt8, kUint8, kInt16, kInt32}), type == kInt32 ? shape[3] : 1,
                                         std::ldexp(1, Traits(type).bits - 2));
  s.Add(ops::Rescale{type == kInt32 ? 0 : s.ZeroPoint(type), output}, {s.Input({type, shape})});
}

void WordGroups(Sample& s) {
  const int64_t groups = s.Between(1, 70), length = s.Between(1, 40);
  s.Add(ops::Conv{{.requantization = s.Output(kInt8, groups, 1e9)}},
        {s.Input({kInt16, {s.Between(1, 90), 1, 1, groups * length}}), s.Constant({kInt16, {groups, 1, 1, length}}),
         s.Constant({kInt32, {groups}})});
}

void Lookup(Sample& s) { LookUp(s, s.Input({Narrow(s), Image(s)})); }

void Quantize(Sample& s) {
  const ElementType type = Narrow(s);
  const ValueId quantized = s.Add(ops::Quantize{type, s.OneOf({0.5F, 1.0F, 0.013F, 3.7F}), s.ZeroPoint(type)},
                                  {s.Input({kFloat32, Image(s)})});
  if (s.OneIn(2)) s.Add(ops::Dequantize{0.0371F, s.ZeroPoint(type)}, {quantized});
}

void Pool(Sample& s) {
  const auto axis = [&](int32_t taps) {
    return WindowAxis{s.Between(1, 3), 1, s.Between(0, taps - 1), s.Between(0, taps - 1)};
  };
  const int32_t height = s.Between(1, 4), width = s.Between(1, 4);
  const PoolWindow window = {height, width, {axis(height), axis(width)}};
  const ElementType type = Narrow(s);
  const ops::AveragePool average = {
      {window, s.OneOf({Division::kNearestAway, Division::kReciprocal}), s.ZeroPoint(type), s.ZeroPoint(type)}};
  s.Add(s.OneIn(3) ? Op(ops::MaxPool{window}) : Op(average), {s.Input({type, Image(s)})});
}

void Bilinear(Sample& s) {
  const Shape shape = Image(s);
  const auto taps = [&](int64_t size) {
    std::vector<ResizeTap> result(s.Between(1, 9));
    for (ResizeTap& tap : result) {
      const int32_t fraction = s.OneOf({0, 512, -1023, 2047, s.Between(0, 1023)});
      tap = {{s.Between(0, size - 1), s.Between(0, size - 1)}, static_cast<float>(fraction) / 1024};
    }
    return result;
  };
  const ElementType type = Narrow(s);
  const bool fused = type == ElementType::kUint8 && s.OneIn(2);
  s.Add(ops::Bilinear{{taps(shape[1]), taps(shape[2]), fused}}, {s.Input({type, shape})});
}

void Sum(Sample& s) {
  const ElementType type = Narrow(s);
  const int first = s.Between(0, 3);
  std::vector<int> axes(s.Between(1, 4 - first));
  std::iota(axes.begin(), axes.end(), first);
  s.Add(ops::QuantizedSum{axes, s.ZeroPoint(type), s.Output(type, 1, std::ldexp(1, Traits(type).bits + 3))},
        {s.Input({type, Image(s)})});
}

void Softmax(Sample& s) {
  std::vector<int32_t> exponentials(256);
  const double slope = s.OneOf({0.0001, 0.02, 0.1, 3.0});
  for (int i = 0; i < 256; ++i) exponentials[i] = static_cast<int32_t>(std::exp(-slope * i) * INT32_MAX);
  const TensorType input = {s.OneOf({kInt8, kUint8}), {s.Between(1, 9), s.OneOf({s.Between(1, 40), 1001, 9000})}};
  s.Add(ops::Softmax8{s.OneOf({input.element, kInt16})}, {s.Input(input), s.Table(exponentials)});
}

void Transpose(Sample& s) {
  const Shape shape = {s.Between(1, 2), s.OneOf({3, s.Between(2, 40)}), s.Between(2, 30), s.Between(2, 30)};
  const auto permutation = s.OneOf<std::vector<int>>({{0, 2, 3, 1}, {0, 3, 1, 2}, {0, 1, 3, 2}, {2, 3, 0, 1}});
  s.Add(ops::Transpose{permutation}, {s.Input({s.OneOf({kInt8, kInt16, kInt32}), shape})});
}

void MatMul(Sample& s) {
  const ElementType type = s.OneOf({kInt8, kInt8, kUint8}), left = s.OneIn(4) ? kInt16 : type;
  const int64_t depth = s.OneOf({s.Between(1, 80), 700}), columns = s.Between(1, 70);
  ops::MatMul op = {left == kInt16 ? kInt64 : kInt32, left == kInt16 ? 0 : s.ZeroPoint(left), s.ZeroPoint(type)};
  if (!s.OneIn(3)) op.requantization = s.Output(left, 1, std::ldexp(1, Traits(left).bits + 8), left == kInt16);
  s.Add(op, {s.Input({left, {s.OneOf({1, 2}), s.OneOf({1, 3}), s.Between(1, 60), depth}}),
             s.Input({type, {s.OneOf({1, 3}), depth, columns}})});
}

void Lstm(Sample& s) {
  const ElementType type = s.OneOf({kInt8, kInt16});
  const int64_t batch = s.OneOf({1, 1, 3, 50}), steps = s.Between(1, batch == 1 ? 60 : 20),
                units = s.Between(1, batch == 50 ? 20 : 70);
  const int64_t inputs = batch == 1 && s.OneIn(4) ? 700 : s.Between(1, 40);
  ops::IntegerLstm op;
  op.time_major = s.OneIn(2);
  op.input_zero_point = s.ZeroPoint(type);
  op.hidden_zero_point = s.ZeroPoint(type);
  op.saturate_terms = s.OneIn(2);
  op.gate_rounding = type == kInt8 ? Rounding::kDouble : Rounding::kSingle;
  for (auto* scales : {&op.input_scales, &op.recurrent_scales}) {
    for (Scale& scale : *scales)
      scale = type == kInt8 ? s.ScaleNear(s.OneOf({0.1, 3.0}), op.gate_rounding)
                            : Scale{s.Between(1 << 14, 32767), s.Between(21, 26)};
  }
  op.cell_rounding = s.OneOf({Rounding::kDouble, Rounding::kSingle, Rounding::kAway});
  const auto cell_scale = [&](int32_t shift) {
    return op.cell_rounding == Rounding::kAway ? Scale{1, shift} : s.ScaleNear(std::ldexp(1, -shift), op.cell_rounding);
  };
  op.forget_scale = cell_scale(15);
  op.update_scale = cell_scale(s.Between(12, 20));
  op.cell_max = s.OneOf({32767, 5000});
  op.cell_min = s.OneOf({-32768, -op.cell_max});
  op.hidden = {type,
               Rounding::kDouble,
               {s.ScaleNear(std::ldexp(1, Traits(type).bits - 31), Rounding::kDouble)},
               s.ZeroPoint(type),
               static_cast<int32_t>(Traits(type).min),
               static_cast<int32_t>(Traits(type).max)};
  const int64_t bias = type == kInt16 && s.OneIn(4) ? int64_t{1} << 34 : 1 << 14;
  const ElementType weights = s.OneOf({kInt8, kInt8, kInt4});
  const auto table = [&](int64_t low) { return s.Constant({kInt16, {1 << 16}}, low, INT16_MAX); };
  s.Add(op, {s.Input({type, {op.time_major ? steps : batch, op.time_major ? batch : steps, inputs}}),
             s.Constant({weights, {4 * units, inputs}}), s.Constant({weights, {4 * units, units}}),
             s.Constant({type == kInt8 ? kInt32 : kInt64, {4 * units}}, -bias, bias), s.Input({type, {batch, units}}),
             s.Input({kInt16, {batch, units}}), table(0), table(INT16_MIN), table(INT16_MIN)});
}

struct Family {
  const char* name;
  void (*build)(Sample& s);
  std::string_view kernel = {};  // The one to test, where several make offers.
  std::string_view backend = "highway";
};

void PrintTo(const Family& family, std::ostream* out) { *out << family.name; }

constexpr Family kFamilies[] = {
    {"Pointwise", Pointwise},
    {"SmallActivations", SmallActivations},
    {"CentredActivations", CentredActivations},
    {"Deep", Deep},
    {"ExtremeWords", ExtremeWords, "gemm"},
    {"Spatial", Spatial, "conv"},
    {"FewRows", FewRows},
    {"FewOutputs", FewOutputs, "narrow"},
    {"FirstLayer", FirstLayer, "direct conv"},
    {"ThreeByThree", ThreeByThree, "winograd"},
    {"ExtremeThreeByThree", ExtremeThreeByThree, "winograd"},
    {"Depthwise", ByteDepthwise, "depthwise"},
    {"SlidingDepthwise", SlidingDepthwise, "sliding"},
    {"BandedDepthwise", Depthwise, "banded"},
    {"Sequence", Sequence},
    {"Followed", Followed},
    {"Chain", Chain, "chain"},
    {"Add", Add},
    {"Multiply", Multiply},
    {"Rescale", Rescale},
    {"WordGroups", WordGroups},
    {"Lookup", Lookup},
    {"Quantize", Quantize},
    {"Pool", Pool},
    {"Bilinear", Bilinear},
    {"Sum", Sum},
    {"Softmax", Softmax},
    {"Transpose", Transpose},
    {"MatMul", MatMul},
    {"Lstm", Lstm},
    {"OneDnn", ForOneDnn, "", "onednn"},
};

class IntegerBackendsTest : public testing::TestWithParam<Family> {};
INSTANTIATE_TEST_SUITE_P(EveryFamily, IntegerBackendsTest, testing::ValuesIn(kFamilies),
                         testing::PrintToStringParamName());

TEST_P(IntegerBackendsTest, EqualsTheReference) {
  if (!HasBackend(GetParam().backend)) GTEST_SKIP() << "this build or CPU lacks the backend";
  if (GetParam().backend == "onednn" && std::ranges::count(AvailableIsas(), "avx512", &Isa::name) == 0) {
    GTEST_SKIP() << "with AVX2 alone, oneDNN has only reference code for these products";
  }
  if (GetParam().kernel == "sliding" &&
      std::ranges::none_of(AvailableIsas(), [](const Isa& isa) { return isa.name.ends_with("vnni"); })) {
    GTEST_SKIP() << "this CPU lacks VNNI";
  }
  ExpectEqualsTheReference(GetParam().build, GetParam().backend, 0, GetParam().kernel);
}

}  // namespace
}  // namespace bitlane::test
