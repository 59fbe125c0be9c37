#include "test/fuzz/exercise.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "absl/crc/crc32c.h"
#include "absl/strings/match.h"
#include "bitlane/debug.h"
#include "engine/api/access.h"
#include "engine/backends/reference/backend.h"
#include "engine/model/loaded_model.h"
#include "engine/support/default_float_environment.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/layout.h"
#include "graph/ops/pool.h"
#include "graph/ops/resize.h"
#include "test/fuzz/dice.h"
#include "test/support/guarded_buffer.h"

namespace bitlane::fuzz {
namespace {

using internal::LoadedModel;
using Tensors = std::vector<Tensor>;

constexpr int64_t kMostOperations = 2'000'000;

template <typename... Pieces>
absl::Status Fault(const Pieces&... pieces) {
  return absl::InternalError(absl::StrCat(pieces...));
}

Dice DiceFor(std::string_view bytes) { return Dice(static_cast<uint32_t>(absl::ComputeCrc32c(bytes))); }

SessionOptions RandomOptions(Dice& dice) {
  static const std::vector<std::string> kIsas = Isas();
  static const Runtime kRuntime = *Runtime::Create({.threads = 2});
  SessionOptions options = {.runtime = kRuntime};
  options.threads = dice.OneIn(4) ? 2 : 1;
  options.arithmetic =
      dice.Pick({"tflite", "litert", "litert-2.4", "tflite-micro", "tflite-micro-2026.10", "cmsis-nn"});
  options.rounding = dice.OneIn(4) ? "single" : "double";
  options.checked = dice.OneIn(8);
  if (dice.OneIn(2)) options.max_isa = dice.Pick(kIsas);
  if (dice.OneIn(3)) options.backends = {dice.Pick({"highway", "highway", "onednn", "xnnpack"})};
  options.limits = {.memory_bytes = 200 << 20, .nodes = 2000, .loop_iterations = 300};
  options.limits.operations = dice.OneIn(8) ? kMostOperations : 300'000;
  return options;
}

float RandomFloat(Dice& dice, bool extreme) {
  using Float = std::numeric_limits<float>;
  if (!extreme || !dice.OneIn(4)) return static_cast<float>(dice.Between(-4096, 4096)) / 1024;
  return dice.Pick({0.0F, -0.0F, Float::denorm_min(), 3e9F, Float::lowest(), Float::infinity(), Float::quiet_NaN()});
}

Tensors RandomInputs(const Graph& graph, Dice& dice) {
  Tensors inputs;
  for (const ValueId id : graph.inputs) {
    const auto& [element, shape] = graph.values[id].type;
    const TensorRef tensor = {element, shape,
                              static_cast<std::byte*>(inputs.emplace_back(ToDataType(element), shape).data())};
    const ElementTraits& traits = Traits(element);
    // Wide integers are mostly indices.
    const bool extreme = dice.OneIn(4), small = traits.bits > 16 ? !dice.OneIn(3) : dice.OneIn(4);
    for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
      if (element == ElementType::kFloat32) {
        tensor.As<float>()[i] = RandomFloat(dice, extreme);
      } else if (extreme) {
        tensor.SetInteger(i, dice.Pick({traits.min, traits.max}));
      } else {
        tensor.SetInteger(i, Wrap(small ? dice.Between(0, 1) : static_cast<int64_t>(dice.Bits()), element));
      }
    }
  }
  return inputs;
}

std::vector<TensorView> Views(const Tensors& tensors) { return {tensors.begin(), tensors.end()}; }

std::string_view BytesOf(const Tensor& tensor) { return {static_cast<const char*>(tensor.data()), tensor.byte_size()}; }

bool HasNode(const Graph& graph, absl::FunctionRef<bool(const Node&)> wanted) {
  const auto is_float = [&](ValueId id) { return graph.values[id].type.element == ElementType::kFloat32; };
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    const bool computes_floats =
        !node.op.is_view() && std::ranges::any_of(node.inputs, is_float) && std::ranges::any_of(node.outputs, is_float);
    return (computes_floats && wanted(node)) ||
           std::ranges::any_of(node.op.subgraphs(), [&](const auto& inner) { return HasNode(*inner, wanted); });
  });
}

// Whether our own kernels give the reference's floats. The others reorder sums or approximate functions.
bool KeepsFloatBits(const Op& op) {
  using enum UnaryKind;
  if (const auto* unary = op.As<ops::Unary>()) {
    return unary->kind < kExp || unary->kind == kSqrt || unary->kind == kRsqrt || unary->kind == kReciprocal;
  }
  if (const auto* binary = op.As<ops::Binary>()) return binary->kind != BinaryKind::kPower;
  return !op.subgraphs().empty() ||
         op.IsOneOf<ops::Select, ops::Clamp, ops::Cast, ops::MaxPool, ops::Bilinear, ops::Slice, ops::Transpose,
                    ops::Tile, ops::Gather, ops::Concat, ops::Pad>();
}

// Runs the graph as it was imported, on the reference kernels alone.
class Oracle {
 public:
  Oracle(const LoadedModel& loaded, Model model, bool uses_libraries)
      : graph_(std::move(model.graph)),
        program_(Program::Compile(graph_, {.backends = {&reference::kBackend},
                                           .checked = model.checked,
                                           .state_offsets = loaded.planner().StateOffsets(model).value(),
                                           .budget = std::make_shared<Budget>(loaded.planner().limits())})),
        computes_floats_(HasNode(graph_, [](const Node&) { return true; })),
        rounds_otherwise_(
            HasNode(graph_, [&](const Node& node) { return uses_libraries || !KeepsFloatBits(node.op); })) {}

  const Graph& graph() const { return graph_; }

  Tensors AllocateOutputs() const {
    Tensors outputs;
    for (const ValueId id : graph_.outputs)
      outputs.emplace_back(ToDataType(graph_.values[id].type.element), graph_.values[id].type.shape);
    return outputs;
  }

  bool computes_floats() const { return computes_floats_; }

  // Nothing where the reference has no result. Another plan may have one, since it leaves out what nobody reads.
  std::optional<Tensors> Run(const Tensors& inputs, StreamState& state) const {
    if (!program_.ok() || program_->memory_bytes() > size_t{1} << 26) return std::nullopt;
    const DefaultFloatEnvironment environment;
    Tensors outputs = AllocateOutputs();
    std::vector<const std::byte*> from;
    for (const Tensor& input : inputs) from.push_back(static_cast<const std::byte*>(input.data()));
    std::vector<std::byte*> to;
    for (Tensor& output : outputs) to.push_back(static_cast<std::byte*>(output.data()));
    const AlignedBuffer memory(program_->memory_bytes());
    if (!program_->Run(from, to, memory.data(), {.state = state.bytes().data()}).ok()) return std::nullopt;
    return outputs;
  }

  // Whether Compare holds a result to anything.
  bool Decides(const Tensors& inputs) const { return Tolerance(inputs).has_value(); }

  absl::Status Compare(const Tensors& inputs, const Tensors& want, const absl::StatusOr<Tensors>& got) const {
    const std::optional<double> tolerance = Tolerance(inputs);
    if (!tolerance) return absl::OkStatus();
    if (!got.ok()) return Fault("only the reference has a result: ", got.status().message());
    for (size_t i = 0; i < want.size(); ++i) {
      const auto a = want[i].values<float>(), b = (*got)[i].values<float>();
      if (a.empty() && BytesOf(want[i]) != BytesOf((*got)[i])) return Fault("output ", i, " differs");
      for (size_t j = 0; j < a.size(); ++j) {
        if (a[j] == b[j] || (std::isnan(a[j]) && std::isnan(b[j]))) continue;
        if (std::abs(a[j] - b[j]) <= *tolerance * (1 + std::abs(a[j]))) continue;
        return Fault("element ", j, " of output ", i, " is ", b[j], "; the reference has ", a[j]);
      }
    }
    return absl::OkStatus();
  }

 private:
  // Rounding errors have a simple bound only in one layer of moderate floats, perhaps clamped.
  std::optional<double> Tolerance(const Tensors& inputs) const {
    if (!rounds_otherwise_) return 0;
    const auto is_layer = [](const Node& node) { return !node.op.is_view() && !node.op.IsOneOf<ops::Clamp>(); };
    const auto is_moderate = [](float value) { return std::abs(value) <= 8; };
    const auto is_tame = [&](const Value& value) {
      return value.type.element == ElementType::kFloat32 &&
             (!value.constant || std::all_of(value.constant_ref().As<float>(),
                                             value.constant_ref().As<float>() + value.type.count(), is_moderate));
    };
    const bool bounded =
        std::ranges::count_if(graph_.nodes, is_layer) == 1 &&
        std::ranges::all_of(graph_.nodes,
                            [&](const Node& node) {
                              return node.op.subgraphs().empty() && std::ranges::all_of(node.inputs, [&](ValueId id) {
                                       return is_tame(graph_.values[id]);
                                     });
                            }) &&
        std::ranges::all_of(
            inputs, [&](const Tensor& input) { return std::ranges::all_of(input.values<float>(), is_moderate); });
    return bounded ? std::optional(0.02) : std::nullopt;
  }

  const Graph graph_;
  const absl::StatusOr<Program> program_;
  const bool computes_floats_, rounds_otherwise_;
};

absl::StatusOr<Model> ImportOpened(const LoadedModel& model, Staging& guesses) {
  return model.Import(LoadedModel::KeyFor(LoadedModel::EntryOf(model.opened())), guesses);
}

// Any other error means that memory ran out within the limits, or that a backend failed.
absl::Status CheckRefusal(const absl::Status& status) { return absl::IsInternal(status) ? status : absl::OkStatus(); }

absl::StatusOr<Tensors> RunGuarded(Stream& stream, const Tensors& inputs, Tensors outputs) {
  std::deque<test::GuardedBuffer> memory;
  std::vector<TensorView> from;
  for (const Tensor& input : inputs) {
    std::byte* const copy = memory.emplace_back(input.byte_size()).begin();
    std::ranges::copy(std::as_bytes(std::span(BytesOf(input))), copy);
    from.emplace_back(input.type(), copy, input.byte_size(), input.shape());
  }
  std::vector<TensorBuffer> to;
  for (const Tensor& output : outputs)
    to.emplace_back(output.type(), memory.emplace_back(output.byte_size()).begin(), output.byte_size());
  BITLANE_RETURN_IF_ERROR(stream.Run(from, to));
  for (size_t i = 0; i < outputs.size(); ++i)
    std::ranges::copy(memory[inputs.size() + i], static_cast<std::byte*>(outputs[i].data()));
  return outputs;
}

// Two calls, or one if there is no state.
absl::Status RunStream(const Oracle& oracle, Stream stream, StreamState state, Dice& dice, Outcome& outcome) {
  for (int call = 0; call < (state.bytes().empty() ? 1 : 2); ++call) {
    const Tensors inputs = RandomInputs(oracle.graph(), dice);
    const std::optional<Tensors> want = oracle.Run(inputs, state);
    const absl::StatusOr<Tensors> got = RunGuarded(stream, inputs, oracle.AllocateOutputs());
    BITLANE_RETURN_IF_ERROR(CheckRefusal(got.status()));
    if (!want) break;
    BITLANE_RETURN_IF_ERROR(At(absl::StrCat("call ", call), oracle.Compare(inputs, *want, got)));
    outcome.compared |= oracle.Decides(inputs);
    for (const Tensor& output : *want) {
      if (!oracle.computes_floats() && output.type() != DataType::kFloat32) outcome.integers += BytesOf(output);
    }
  }
  return absl::OkStatus();
}

absl::Status RunMerged(const Oracle& oracle, const Session& session, Dice& dice) {
  const LoadedModel& model = internal::Access::Model(session);
  std::vector<Tensors> inputs(dice.Pick({2, 4}));
  std::vector<std::vector<TensorView>> requests;
  for (Tensors& request : inputs) requests.push_back(Views(request = RandomInputs(oracle.graph(), dice)));
  BITLANE_ASSIGN_OR_RETURN(const std::vector<Answer> answers, session.RunBatch(requests));
  for (size_t i = 0; i < inputs.size(); ++i) {
    StreamState state = model.state_layout().Fresh();
    const std::optional<Tensors> want = oracle.Run(inputs[i], state);
    if (want) BITLANE_RETURN_IF_ERROR(At("a batch", oracle.Compare(inputs[i], *want, answers[i])));
  }
  return absl::OkStatus();
}

// Where sizes depend on the data, no one graph can be the oracle, and it knows only the bits of a float16 and its like.
// But a run that makes the plans of its stages must agree with one that finds them.
absl::Status RunWithoutOracle(Graph guessed, const Session& session, Dice& dice) {
  guessed.inputs.resize(session.inputs().size());  // Any others stand in for results that a guess has spoiled.
  for (int call = 0; call < 3; ++call) {
    const Tensors inputs = RandomInputs(guessed, dice);
    std::vector<TensorView> views;
    for (const Tensor& input : inputs)
      views.emplace_back(session.inputs()[views.size()].type, input.data(), input.byte_size(), input.shape());
    const absl::StatusOr<Tensors> first = session.Run(views), second = session.Run(views);
    BITLANE_RETURN_IF_ERROR(CheckRefusal(first.status()));
    BITLANE_RETURN_IF_ERROR(CheckRefusal(session.Trace(views).status()));
    const auto same = [](const Tensor& a, const Tensor& b) {
      return a.shape() == b.shape() && BytesOf(a) == BytesOf(b);
    };
    if (first.ok() && second.ok() && !std::ranges::equal(*first, *second, same)) return Fault("two runs differ");
  }
  return absl::OkStatus();
}

bool HasEncodedType(const std::vector<TensorInfo>& infos) {
  return std::ranges::any_of(infos, [](const TensorInfo& info) { return info.type >= DataType::kFloat16; });
}

// The limit on operations does not count what no operator reads, but making up such an input takes time too.
bool HasHugeInput(const Graph& graph) {
  return std::ranges::any_of(graph.inputs, [&](ValueId id) { return graph.values[id].type.count() > kMostOperations; });
}

}  // namespace

absl::StatusOr<Outcome> Exercise(std::string_view file) {
  Dice dice = DiceFor(file);
  SessionOptions options = RandomOptions(dice);
  const absl::StatusOr<Session> session = Session::LoadFromMemory(file, options);
  if (absl::StrContains(session.status().message(), "a run takes")) {
    // What is too slow to run can still be planned.
    options.limits.operations = Limits().operations;
    BITLANE_RETURN_IF_ERROR(CheckRefusal(Session::LoadFromMemory(file, options).status()));
  }
  BITLANE_RETURN_IF_ERROR(CheckRefusal(session.status()));
  if (!session.ok()) return Outcome{};

  Outcome outcome = {.loaded = true, .integers = {}};
  const LoadedModel& model = internal::Access::Model(*session);
  Staging guesses;
  absl::StatusOr<Model> imported = ImportOpened(model, guesses);
  // It may need other sizes than its placeholders, or have loaded for the sake of another signature.
  BITLANE_RETURN_IF_ERROR(CheckRefusal(imported.status()));
  if (!imported.ok() || HasHugeInput(imported->graph)) return outcome;
  if (guesses.has_asked() || HasEncodedType(session->inputs()) || HasEncodedType(session->outputs())) {
    BITLANE_RETURN_IF_ERROR(RunWithoutOracle(std::move(imported->graph), *session, dice));
    return outcome;
  }
  const Oracle oracle(model, *std::move(imported), options.backends != std::vector<std::string>{"highway"});
  BITLANE_RETURN_IF_ERROR(RunStream(oracle, session->NewStream(), model.state_layout().Fresh(), dice, outcome));
  if (dice.OneIn(4)) BITLANE_RETURN_IF_ERROR(RunMerged(oracle, *session, dice));
  if (dice.OneIn(4)) {
    // A trace gives each tensor an allocation of its own, whose bounds AddressSanitizer knows.
    BITLANE_RETURN_IF_ERROR(CheckRefusal(session->Trace(Views(RandomInputs(oracle.graph(), dice))).status()));
    if (session->Plan().size() != debug::StepLayers(*session)->size()) return Fault("the plan has two lengths");
    BITLANE_RETURN_IF_ERROR(CheckRefusal(debug::Layers(*session).status()));
  }
  return outcome;
}

absl::StatusOr<Outcome> ExerciseState(const Session& session, std::string_view saved) {
  const absl::StatusOr<Stream> stream = session.ResumeStream(saved);
  BITLANE_RETURN_IF_ERROR(CheckRefusal(stream.status()));
  if (!stream.ok()) return Outcome{};
  if (stream->Save().value_or("") != saved) return Fault("the state is saved as other bytes");
  BITLANE_RETURN_IF_ERROR(stream->State().status());

  Dice dice = DiceFor(saved);
  Outcome outcome = {.loaded = true, .integers = {}};
  const LoadedModel& model = internal::Access::Model(session);
  Staging guesses;
  BITLANE_RETURN_IF_ERROR(RunStream(Oracle(model, ImportOpened(model, guesses).value(), false), *stream,
                                    *model.state_format().Read(saved), dice, outcome));
  return outcome;
}

}  // namespace bitlane::fuzz
