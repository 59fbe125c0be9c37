#include "engine/model/planner.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "engine/model/carry.h"
#include "engine/model/merge_policy.h"
#include "engine/model/options.h"
#include "engine/model/trace_graph.h"
#include "engine/threads/fork.h"
#include "graph/batching/batch.h"
#include "graph/rewrites/optimize.h"
#include "graph/rewrites/signedness.h"
#include "graph/work.h"

namespace bitlane::internal {
namespace {

absl::Status CheckOperations(const Graph& graph, const ModelLimits& limits) {
  const double operations = Operations(graph);
  if (operations <= static_cast<double>(limits.operations)) return absl::OkStatus();
  return PastLimit("operations", limits.operations, "a run takes ", operations, " operations");
}

std::vector<TensorType> TypesOf(const Graph& graph, const std::vector<ValueId>& ids) {
  std::vector<TensorType> types;
  for (const ValueId id : ids) types.push_back(graph.values[id].type);
  return types;
}

// The graph that the plan runs.
absl::StatusOr<Graph> Rewrite(const PlanKey& key, Stage& stage, const PlanOptions& options,
                              const BuildContext& context) {
  Model& model = stage.model;
  const ForkDelay delay;  // Folding may be the first to use a static of the reference backend.
  // The stages of a trace only find its sizes, but with the same kernels.
  if (key.traced && stage.asks) return std::move(model.graph);
  if (key.traced) return TraceGraph(std::move(model.graph), key.replaced);
  // Fusion would hide the values that a checked model must check.
  BITLANE_ASSIGN_OR_RETURN(Graph graph, model.checked ? std::move(model.graph) : Optimize(model.graph, context));
  model.graph = {};
  // The reference backend alone gains nothing from this, and so can check it.
  const std::optional<ElementType> bytes = highway::ProfileOf(options.target).best_bytes();
  if (bytes && options.backends.size() > 1 && !model.checked) rewrites::PreferForActivations(*bytes, graph);
  // A rewrite may trade more work for a faster kernel.
  BITLANE_RETURN_IF_ERROR(CheckOperations(graph, context.budget->limits()));
  if (key.batch == 1) return graph;
  return Batch(graph, model.variables, static_cast<int64_t>(key.batch), context);
}

}  // namespace

Planner::Planner(const FileImage& image, const Importer& importer, const StateLayout& layout, Options options)
    : image_(image),
      importer_(importer),
      layout_(layout),
      options_(std::move(options)),
      weights_(image.bytes(), image.releaser()) {
  std::vector<size_t> order(layout.variables().size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) -> const std::string& { return layout.variables()[i].key; });
  for (const size_t i : order) {
    by_key_.push_back(layout.variables()[i]);
    offset_by_key_.push_back(layout.offsets()[i]);
  }
}

// The state counts three times: a stream's, its undo log, and that of a run without a stream.
size_t Planner::fixed_bytes() const { return image_.file().size + 3 * layout_.bytes(); }

BuildContext Planner::NewContext() const {
  BuildContext context = MakeBuildContext(limits(), options_.import.checked);
  context.budget->Reserve(fixed_bytes()).IgnoreError();
  return context;
}

absl::StatusOr<Model> Planner::Import(const Entry& entry, std::span<const Shape> shapes, const BuildContext& context,
                                      Staging& staging) const {
  BITLANE_RETURN_IF_ERROR(entry.status);
  std::vector<Shape> by_port;
  for (const Port& port : entry.inputs.ports) by_port.push_back(port.type.shape);
  for (size_t i = 0; i < shapes.size(); ++i) {
    const size_t port = entry.inputs.visible[i];
    if (shapes[i] != by_port[port]) BITLANE_RETURN_IF_ERROR(importer_.CheckShape(entry.point->inputs[port], shapes[i]));
    by_port[port] = shapes[i];
  }
  ImportOptions options = options_.import;
  options.variables = by_key_;
  options.building = context;
  options.staging = &staging;
  const ForkDelay delay;  // Importers have statics.
  return importer_.Import(*entry.point, by_port, options);
}

absl::StatusOr<std::vector<size_t>> Planner::StateOffsets(const Model& model) const {
  std::vector<size_t> offsets;
  for (const Variable& variable : model.variables) {
    const auto found = std::ranges::lower_bound(by_key_, variable.key, {}, &Variable::key);
    if (found == by_key_.end() || found->key != variable.key || found->type != variable.type) {
      return InputError("with these sizes, the model has a variable ", Quote(variable.name), " ",
                        Describe(variable.type),
                        " that streams lack; expected the session to be opened with such shapes");
    }
    offsets.push_back(offset_by_key_[found - by_key_.begin()]);
  }
  return offsets;
}

// A constant that was computed at import, such as a table, is the same in most plans, and they keep one copy. A small
// one in the file is copied out: reading it there would keep the packed weights around it resident.
void Planner::ShareConstants(Graph& graph, WeightStore& weights) const {
  constexpr size_t kLeastSharedBytes = 1 << 10, kLeastLeftInFile = 64 << 10;
  const std::span<const std::byte> file = image_.bytes();
  for (Value& value : graph.values) {
    if (!value.constant) continue;
    const size_t bytes = value.type.bytes();
    const bool in_file = std::less_equal()(file.data(), value.constant.get()) &&
                         std::less()(value.constant.get(), file.data() + file.size());
    if (in_file && (bytes >= kLeastLeftInFile || image_.releaser() == nullptr)) continue;
    if (in_file) {
      const auto copy = AllocateBytes(bytes);
      std::copy_n(value.constant.get(), bytes, copy.get());
      value.constant = copy;
    }
    if (bytes < kLeastSharedBytes) continue;
    const auto shared = weights.Get<SharedBytes>(weights.KeyOf(value), [&] { return value.constant; });
    value.constant = {shared, shared->get()};
    weights.Charge(bytes);
  }
  for (Node& node : graph.nodes) {
    std::vector<std::shared_ptr<const Graph>> subgraphs = node.op.subgraphs();
    for (std::shared_ptr<const Graph>& subgraph : subgraphs) {
      Graph copy = *subgraph;
      ShareConstants(copy, weights);
      subgraph = std::make_shared<const Graph>(std::move(copy));
    }
    node.op = node.op.WithSubgraphs(subgraphs);
  }
}

absl::StatusOr<std::shared_ptr<const Plan>> Planner::Compile(const Entry& entry, const PlanKey& key, Stage stage,
                                                             const BuildContext& context) const {
  Model& model = stage.model;
  ReadCarriedInputs(entry, model);
  if (!stage.asks) BITLANE_RETURN_IF_ERROR(WriteCarriedOutputs(entry, model));
  BITLANE_RETURN_IF_ERROR(CheckOperations(model.graph, limits()));
  BITLANE_ASSIGN_OR_RETURN(Graph graph, Rewrite(key, stage, options_.plan, context));
  WeightStore weights = weights_;
  ShareConstants(graph, weights);

  size_t operand_bytes = 0;
  for (const std::vector<ValueId>* ids : {&graph.inputs, &graph.outputs}) {
    for (const ValueId id : *ids) operand_bytes += graph.values[id].type.bytes();
  }
  BITLANE_RETURN_IF_ERROR(context.budget->Reserve(operand_bytes));
  PlanOptions options = options_.plan;
  options.checked = model.checked;
  if (model.checked) options.backends = {options.backends.back()};  // Only the reference kernels check requirements.
  options.weights = &weights;
  options.budget = context.budget;
  BITLANE_ASSIGN_OR_RETURN(options.state_offsets, StateOffsets(model));
  BITLANE_ASSIGN_OR_RETURN(Program program, Program::Compile(graph, options));
  BITLANE_RETURN_IF_ERROR(context.budget->Reserve(program.memory_bytes()));

  auto plan =
      std::make_shared<Plan>(Plan{std::move(program), TypesOf(graph, graph.inputs), TypesOf(graph, graph.outputs)});
  for (const TensorType& type : plan->outputs) plan->output_types.push_back(ToDataType(type.element));
  for (size_t i = 0; !key.traced && !stage.asks && i < entry.outputs.infos.size(); ++i) {
    const Port& port = entry.outputs.ports[entry.outputs.visible[i]];
    if (port.encoding != Encoding::kNone) plan->output_types[i] = DataTypeOfPort(port);
  }
  plan->asks = stage.asks;
  plan->kept = std::move(stage.kept);
  constexpr double kLongestTime = 1e18;
  double cost = 0;
  for (const PlannedStep& step : plan->program.steps()) cost += step.cost;
  plan->nanoseconds = static_cast<int64_t>(std::min(kLongestTime, cost));
  plan->operations = Operations(graph);
  plan->own_bytes = weights.unshared_bytes();
  plan->run_bytes = operand_bytes + plan->program.memory_bytes();
  if (key.traced && !stage.asks) {
    for (const ValueId id : graph.outputs) plan->traced.push_back(DescribeEntryTensor(graph.values[id], entry));
    std::ranges::transform(plan->traced, plan->output_types.begin(), &TensorInfo::type);
  } else if (key.batch == 1 && !stage.asks && key.answers.empty()) {
    plan->largest_batch = LargestBatch(graph, model.variables, plan->program, highway::ProfileOf(options.target),
                                       options_.max_batch, NewContext());
  }
  plan->variables = std::move(model.variables);
  plan->state_offsets = std::move(options.state_offsets);
  return plan;
}

}  // namespace bitlane::internal
