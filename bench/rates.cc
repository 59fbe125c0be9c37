// Every algorithm for integer convolutions on many shapes, with the tasks that each says it does. fit_rates.py turns
// the results into the rates of a CpuProfile.
#include <algorithm>
#include <cmath>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "benchmark/benchmark.h"
#include "engine/dispatch/isa.h"
#include "engine/dispatch/weight_store.h"
#include "engine/executor/program.h"
#include "engine/model/options.h"
#include "graph/builder.h"
#include "graph/ops/conv.h"
#include "kernels/highway/conv/conv_layer.h"

namespace bitlane::highway {
namespace {

struct RateCase {
  int64_t side, inputs, outputs;  // No outputs stands for a depthwise layer.
  int32_t taps = 1, stride = 1;
  bool rectified = true;  // Whether its input comes from a ReLU, or else is centred on zero.
};

// clang-format off
constexpr RateCase kRateCases[] = {
    // Fully connected.
    {1, 32, 24}, {1, 128, 128}, {1, 640, 128}, {1, 256, 768}, {1, 1280, 1000}, {1, 2048, 2000}, {1, 300, 1}, {1, 4096, 2},
    // Pointwise.
    {48, 8, 16}, {56, 16, 96, 1, 1, false}, {56, 24, 144, 1, 1, false}, {56, 32, 16}, {56, 64, 256}, {28, 144, 32},
    {14, 96, 576, 1, 1, false}, {14, 512, 512}, {7, 960, 160}, {7, 1024, 1024}, {4, 128, 128}, {40, 48, 21}, {40, 16, 2},
    // First layers.
    {96, 3, 8, 3, 2, false}, {112, 3, 32, 3, 2, false}, {64, 3, 64, 7, 2, false}, {32, 3, 16, 3, 1, false},
    {40, 1, 64, 5, 2, false},
    // Other spatial layers.
    {64, 8, 8, 3}, {48, 16, 16, 3}, {64, 16, 32, 3, 2}, {40, 32, 32, 3}, {28, 64, 64, 3}, {28, 64, 128, 3, 2},
    {20, 128, 64, 3}, {14, 256, 256, 3}, {10, 128, 128, 3}, {7, 512, 256, 3}, {8, 64, 64, 3}, {28, 128, 256, 1, 2},
    // Depthwise.
    {48, 8, 0, 3}, {48, 16, 0, 3, 2}, {112, 32, 0, 3}, {56, 96, 0, 3, 2}, {56, 144, 0, 3}, {28, 72, 0, 3}, {14, 576, 0, 3},
    {14, 576, 0, 3, 2}, {7, 960, 0, 3}, {6, 128, 0, 3}, {28, 240, 0, 5}, {28, 96, 0, 5, 2}, {7, 576, 0, 5}, {14, 96, 0, 7},
};
// clang-format on

ConvShape ShapeOf(const RateCase& c, ElementType type) {
  const WindowAxis axis = {c.stride, 1, c.taps / 2, c.taps / 2};
  const int64_t side = axis.OutputSize(c.side, c.taps);
  return {.input_type = type,
          .filter_type = ElementType::kInt8,
          .accumulator = type == ElementType::kInt16 ? ElementType::kInt64 : ElementType::kInt32,
          .images = 1,
          .input_height = c.side,
          .input_width = c.side,
          .input_channels = c.inputs,
          .output_height = side,
          .output_width = side,
          .output_channels = c.outputs == 0 ? c.inputs : c.outputs,
          .filter_height = c.taps,
          .filter_width = c.taps,
          .group_channels = c.outputs == 0 ? 1 : c.inputs,
          .window = {axis, axis}};
}

ConvParams ParamsOf(const RateCase& c, const ConvShape& shape) {
  if (shape.input_type == ElementType::kInt16) {
    return {shape.window, 0, 0, {{ElementType::kInt16, Rounding::kSingle, {{23'000, 24}}, 0, INT16_MIN, INT16_MAX}}};
  }
  const auto least = static_cast<int32_t>(Traits(shape.input_type).min);
  return {shape.window,
          c.rectified ? least : least + 128,
          0,
          {{shape.input_type, Rounding::kDouble, {{1'500'000'000, 39}}, least, least, least + 255}}};
}

// Bell-shaped about `centre`, and calibrated so that the type's range is nine deviations wide.
std::vector<std::byte> BellShaped(ElementType type, int64_t count, int64_t centre) {
  const int64_t min = Traits(type).min, max = Traits(type).max;
  std::minstd_rand random(1);
  std::normal_distribution normal(static_cast<double>(centre), static_cast<double>(max - min) / 9);
  std::vector<std::byte> bytes(count * Traits(type).bytes);
  for (int64_t i = 0; i < count; ++i)
    TensorRef{type, {}, bytes.data()}.SetInteger(i, std::clamp<int64_t>(std::llround(normal(random)), min, max));
  return bytes;
}

void ReportTasks(benchmark::State& state, int64_t target, const Effort& effort) {
  for (size_t task = 0; task < kTaskCount; ++task) {
    const std::string name(NameOf(static_cast<Task>(task)));
    state.counters["count " + name] = 0;
    state.counters["rate " + name] = ProfileOf(target).rates[task];
  }
  for (const auto [task, times] : effort.counts()) state.counters[absl::StrCat("count ", NameOf(task))] = times;
}

void TimeLayer(benchmark::State& state, int64_t target, const ConvShape& shape, const ConvParams& params,
               const std::shared_ptr<const ConvLayer>& layer) {
  const auto input =
      BellShaped(shape.input_type, shape.input_bytes() / shape.input_element_bytes(), params.input_zero_point);
  const std::vector<std::byte> bias(shape.output_channels * sizeof(int64_t));
  ConvLayer::Weights weights;
  weights.panels = std::make_shared<Panels>(
      layer->PackPanels(BellShaped(shape.filter_type, shape.output_channels * shape.depth(), 0).data()));
  weights.stages = std::make_shared<ConvLayer::Stages>(
      layer->MakeStages(weights.panels.get(), {shape.accumulator, {}, bias.data()}, params));
  const AlignedBuffer output(shape.output_pixels() * shape.output_channels * shape.input_element_bytes());
  const AlignedBuffer scratch(layer->scratch_bytes());
  while (state.KeepRunning())
    layer->Run(weights, {input.data(), {}, output.data(), scratch.data(), [](Range, Range) {}}, 0, layer->work());
  ReportTasks(state, target, layer->effort());
}

// oneDNN's integer convolution is no ConvLayer, so it runs as a graph of one node. Without VNNI it takes only INT4
// weights, which it multiplies as it would int8 ones.
void TimeLibrary(benchmark::State& state, const Backend* backend, int64_t target, const ConvShape& shape,
                 const ConvParams& params) {
  const ElementType weights = ProfileOf(target).has_dot_products() ? ElementType::kInt8 : ElementType::kInt4;
  const TensorType filter = {weights,
                             {shape.output_channels, shape.filter_height, shape.filter_width, shape.group_channels}};
  const TensorType image = {shape.input_type, {1, shape.input_height, shape.input_width, shape.input_channels}};
  GraphBuilder builder;
  const std::vector<ValueId> operands = {
      builder.AddInput(image).value(), builder.AddConstant(filter, BellShaped(weights, filter.count(), 0)),
      builder.AddConstant({ElementType::kInt32, {shape.output_channels}}, std::vector<int32_t>(shape.output_channels))};
  const std::vector<ValueId> results = builder.AddMulti(ops::Conv{params}, operands).value();
  const Graph graph = std::move(builder).Finish(results);
  WeightStore store;
  const absl::StatusOr<Program> program =
      Program::Compile(graph, {.backends = {backend}, .target = target, .weights = &store});
  if (!program.ok()) return state.SkipWithMessage(std::string(program.status().message()));

  const auto input = BellShaped(shape.input_type, image.count(), params.input_zero_point);
  const AlignedBuffer output(graph.values[results[0]].type.bytes()), memory(program->memory_bytes());
  const std::vector<const std::byte*> inputs = {input.data()};
  const std::vector<std::byte*> outputs = {output.data()};
  while (state.KeepRunning()) program->Run(inputs, outputs, memory.data(), {}).IgnoreError();
  ReportTasks(state, target, program->steps()[0].offer.effort);
}

bool RegisterRates() {
  const auto library = std::ranges::find(AllBackends(), "onednn", &Backend::name);
  for (const Isa& isa : AvailableIsas()) {
    for (const ElementType type :
         {ProfileOf(isa.target).best_bytes().value_or(ElementType::kInt8), ElementType::kInt16}) {
      for (const RateCase& c : kRateCases) {
        const ConvShape shape = ShapeOf(c, type);
        const ConvParams params = ParamsOf(c, shape);
        const std::string name =
            absl::StrCat("rates/", isa.name, "/", Traits(type).name, " ", c.side, "x", c.side, "x", c.inputs, " to ",
                         shape.output_channels, " by ", c.taps, " stride ", c.stride, "/");
        for (const auto& layer : ConvLayersFor(isa.target, shape, params))
          benchmark::RegisterBenchmark(name + layer->name(), TimeLayer, isa.target, shape, params, layer);
        // oneDNN always uses the best instruction set.
        if (library != AllBackends().end() && &isa == &AvailableIsas().front() && type != ElementType::kInt16 &&
            c.outputs > 0)
          benchmark::RegisterBenchmark(name + "onednn", TimeLibrary, *library, isa.target, shape, params);
      }
    }
  }
  return true;
}

[[maybe_unused]] const bool kRatesRegistered = RegisterRates();

}  // namespace
}  // namespace bitlane::highway
