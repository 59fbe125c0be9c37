// Single layers in GMAC/s, on the reference kernels and on every instruction set; and each set's peak rate.
#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "base/aligned_buffer.h"
#include "benchmark/benchmark.h"
#include "engine/backends/highway/backend.h"
#include "engine/backends/reference/backend.h"
#include "engine/dispatch/isa.h"
#include "engine/dispatch/weight_store.h"
#include "engine/executor/program.h"
#include "graph/builder.h"
#include "graph/ops/conv.h"
#include "graph/ops/lstm.h"
#include "kernels/highway/gemm/dense.h"

namespace bitlane {
namespace {

using enum ElementType;

// A graph of one node, and its inputs.
class Layer {
 public:
  ValueId Constant(const TensorType& type) { return builder_.AddConstant(type, Random(type, /*rectified=*/false)); }

  // A table that rises from `least` like an activation.
  ValueId Ramp(int32_t least) {
    std::vector<int16_t> table(1 << 16);
    for (int32_t i = 0; i < 1 << 16; ++i) table[i] = static_cast<int16_t>(std::clamp(i + INT16_MIN, least, INT16_MAX));
    return builder_.AddConstant({kInt16, {1 << 16}}, table);
  }

  ValueId Input(const TensorType& type, bool rectified = false) {
    inputs.push_back(Random(type, rectified));
    return *builder_.AddInput(type);
  }

  void Finish(Op op, std::vector<ValueId> operands) {
    std::vector<ValueId> outputs = builder_.AddMulti(std::move(op), std::move(operands)).value();
    graph = std::move(builder_).Finish(std::move(outputs));
  }

  Graph graph;
  std::vector<SharedBytes> inputs;
  int64_t macs = 0;

 private:
  // Uniform over at most 16 bits; or like a ReLU's outputs, calibrated to 8 deviations.
  SharedBytes Random(const TensorType& type, bool rectified) {
    const auto data = AllocateBytes(type.bytes());
    const int64_t min = std::max<int64_t>(Traits(type.element).min, INT16_MIN), max = -min - 1;
    for (int64_t i = 0; i < type.count(); ++i) {
      const int64_t value =
          rectified ? min + std::llround(std::normal_distribution(0.0, static_cast<double>(max) / 4)(random_))
                    : std::uniform_int_distribution(min, max)(random_);
      TensorRef{type.element, {}, data.get()}.SetInteger(i, std::clamp(value, min, max));
    }
    return data;
  }

  std::minstd_rand random_{1};
  GraphBuilder builder_;
};

struct ConvCase {
  const char* name;
  int64_t size, inputs, outputs;
  int32_t taps, stride;
  bool depthwise = false;
};

constexpr ConvCase kConvCases[] = {
    {"depthwise_3x3_56x56x144", 56, 144, 144, 3, 1, true}, {"depthwise_3x3_s2_112x112x96", 112, 96, 96, 3, 2, true},
    {"depthwise_5x5_28x28x240", 28, 240, 240, 5, 1, true}, {"first_3x3_s2_224x224x3_32", 224, 3, 32, 3, 2},
    {"pointwise_56x56x24_144", 56, 24, 144, 1, 1},         {"pointwise_14x14x512_512", 14, 512, 512, 1, 1},
    {"conv_3x3_28x28x128_128", 28, 128, 128, 3, 1},        {"dense_1280_1000", 1, 1280, 1000, 1, 1},
};

void BuildConv(const ConvCase& c, ElementType type, ElementType weights, Layer& layer) {
  const WindowAxis axis = {c.stride, 1, c.taps / 2, c.taps / 2};
  const auto min = static_cast<int32_t>(Traits(type).min);
  const bool is_int8 = type == kInt8;
  const Requantization output = {type,
                                 is_int8 ? Rounding::kDouble : Rounding::kSingle,
                                 {is_int8 ? Scale{1'500'000'000, 39} : Scale{23'000, 24}},
                                 0,
                                 min,
                                 -min - 1};
  const int64_t depth = c.depthwise ? 1 : c.inputs, side = axis.OutputSize(c.size, c.taps);
  layer.macs = side * side * c.outputs * c.taps * c.taps * depth;
  layer.Finish(ops::Conv{{{axis, axis}, is_int8 ? min : 0, 0, output}},
               {layer.Input({type, {1, c.size, c.size, c.inputs}}, /*rectified=*/c.inputs > 3),
                layer.Constant({weights, {c.outputs, c.taps, c.taps, depth}}),
                layer.Constant({is_int8 ? kInt32 : kInt64, {c.outputs}})});
}

void BuildLstm(int64_t units, ElementType type, Layer& layer) {
  constexpr int64_t kSteps = 50;
  const bool is_int8 = type == kInt8;
  ops::IntegerLstm op;
  op.gate_rounding = is_int8 ? Rounding::kDouble : Rounding::kSingle;
  op.input_scales.fill(is_int8 ? Scale{1'500'000'000, 36} : Scale{23'000, 28});
  op.recurrent_scales = op.input_scales;
  op.forget_scale = op.update_scale = {1 << 30, 45};
  op.hidden = {type,
               Rounding::kDouble,
               {{1 << 30, is_int8 ? 53 : 45}},
               0,
               static_cast<int32_t>(Traits(type).min),
               static_cast<int32_t>(Traits(type).max)};
  layer.macs = kSteps * 8 * units * units;
  const TensorType weights = {kInt8, {4 * units, units}};
  layer.Finish(op, {layer.Input({type, {1, kSteps, units}}), layer.Constant(weights), layer.Constant(weights),
                    layer.Constant({is_int8 ? kInt32 : kInt64, {4 * units}}), layer.Input({type, {1, units}}),
                    layer.Input({kInt16, {1, units}}), layer.Ramp(0), layer.Ramp(-INT16_MAX), layer.Ramp(-INT16_MAX)});
}

void ReportRate(benchmark::State& state, int64_t macs) {
  state.counters["GMAC"] = {static_cast<double>(macs) / 1e9, benchmark::Counter::kIsIterationInvariantRate};
}

// A null `isa` stands for the reference kernels.
void RunLayer(benchmark::State& state, const std::function<void(Layer&)>& build, const Isa* isa) {
  Layer layer;
  build(layer);
  WeightStore weights;
  const PlanOptions options = {.backends = {isa == nullptr ? &reference::kBackend : &highway::kBackend},
                               .target = isa == nullptr ? 0 : isa->target,
                               .weights = &weights};
  const Program program = Program::Compile(layer.graph, options).value();
  const AlignedBuffer memory(program.memory_bytes());
  std::vector<const std::byte*> inputs;
  inputs.reserve(layer.inputs.size());
  for (const SharedBytes& input : layer.inputs) inputs.push_back(input.get());
  std::vector<AlignedBuffer> buffers;
  std::vector<std::byte*> outputs;
  outputs.reserve(layer.graph.outputs.size());
  for (const ValueId id : layer.graph.outputs)
    outputs.push_back(buffers.emplace_back(layer.graph.values[id].type.bytes()).data());
  while (state.KeepRunning()) program.Run(inputs, outputs, memory.data(), {}).IgnoreError();
  ReportRate(state, layer.macs);
}

// The product kernel alone, on operands in L1. Bytes take its fastest exact form, int16 its slowest.
void RunPeak(benchmark::State& state, ElementType type, const Isa* isa) {
  constexpr size_t kRows = 32, kDepth = 256, kChannels = 64;
  const highway::Gemm gemm(
      isa->target,
      {.input = type, .weights = kInt4, .depth = kDepth, .channels = kChannels, .words_only = type == kInt16});
  const AlignedBuffer packed(gemm.packed_bytes()), scratch(gemm.scratch_bytes(kRows)),
      sums(highway::DenseScratchBytes(gemm));
  const auto zeros = AllocateBytes(kChannels * kDepth);
  gemm.Pack({zeros.get(), kDepth}, packed.As<int8_t>());
  const highway::PreparedRows rows = gemm.Prepare(zeros.get(), kRows, scratch.data());
  std::optional<amx::TileScope> tiles;
  if (gemm.UsesTiles(kRows)) tiles.emplace();
  while (state.KeepRunning()) {
    gemm.Multiply(rows, {0, kRows, packed.As<int8_t>(), gemm.block_panels()},
                  reinterpret_cast<const int32_t*>(zeros.get()), sums.As<int32_t>());
  }
  ReportRate(state, static_cast<int64_t>(kRows * kDepth * gemm.block_panels() * gemm.lanes()));
}

void RegisterLayer(const std::string& name, const std::function<void(Layer&)>& build) {
  benchmark::RegisterBenchmark(absl::StrCat(name, "/reference"), RunLayer, build, nullptr)
      ->Unit(benchmark::kMicrosecond);
  for (const Isa& isa : AvailableIsas()) {
    benchmark::RegisterBenchmark(absl::StrCat(name, "/", isa.name), RunLayer, build, &isa)
        ->Unit(benchmark::kMicrosecond);
  }
}

bool RegisterAll() {
  for (const ElementType type : {kInt8, kInt16}) {
    const std::string_view name = Traits(type).name;
    for (const Isa& isa : AvailableIsas())
      benchmark::RegisterBenchmark(absl::StrCat("peak/", name, "/", isa.name), RunPeak, type, &isa);
    for (const ConvCase& c : kConvCases) {
      for (const ElementType weights : {kInt8, kInt4}) {
        if (type == kInt16 && weights == kInt4) continue;
        RegisterLayer(absl::StrCat(c.name, "/", name, "x", Traits(weights).name),
                      [=](Layer& layer) { BuildConv(c, type, weights, layer); });
      }
    }
    for (const int64_t units : {128, 512}) {
      RegisterLayer(absl::StrCat("lstm_", units, "/", name, "xint8"),
                    [=](Layer& layer) { BuildLstm(units, type, layer); });
    }
  }
  return true;
}

[[maybe_unused]] const bool kRegistered = RegisterAll();

}  // namespace
}  // namespace bitlane
