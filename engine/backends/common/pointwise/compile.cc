// Translates the nodes of a group into an Expression.
#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "engine/backends/common/exact_floats.h"
#include "engine/backends/common/pointwise/group.h"
#include "engine/dispatch/weight_store.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/interpolated_lookup.h"
#include "graph/ops/layout.h"
#include "graph/ops/quantized.h"
#include "graph/ops/traits.h"
#include "kernels/highway/pointwise/expression.h"
#include "kernels/highway/pointwise/linear_add.h"
#include "kernels/reference/quantized.h"

namespace bitlane::highway::pointwise {
namespace {

// The search for a linear form takes as long as adding some 300,000 elements without one.
constexpr int64_t kLeastCountForSearch = 1024;

// A table of all quotients takes as long to fill as 65536 elements on the reference.
constexpr int64_t kLeastCountForQuotients = 256;

bool HoldsBytes(const Value& value) { return Traits(value.type.element).bytes == 1; }

class GroupCompiler {
 public:
  GroupCompiler(const Site& site, const Group& group)
      : site_(site),
        group_(group),
        nodes_(std::span(site.graph.nodes).subspan(group.first, group.node_count)),
        expression_(site.options.target, value(group.outputs[0]).type.count(), MustBeExact()) {}

  absl::StatusOr<Program> Compile() && {
    for (const Node& node : nodes_) results_[node.outputs[0]] = Translate(node);
    for (const ValueId id : group_.outputs) expression_.AddOutput(results_[id], value(id).type.element);
    std::optional<Program> program = expression_.Assemble();
    if (!program) return Decline("the pointwise nodes from here on keep too many values at once");
    return *std::move(program);
  }

 private:
  struct KnownOperand {
    ValueId id;
    Broadcast broadcast;
    TermId term;
  };

  const Value& value(ValueId id) const { return site_.graph.values[id]; }

  bool MustBeExact() const {
    const auto may_approximate = [&](const Node& node) {
      const auto* binary = node.op.As<ops::Binary>();
      return value(node.outputs[0]).type.element == ElementType::kFloat32 &&
             (node.op.As<ops::Unary>() != nullptr || (binary != nullptr && binary->kind == BinaryKind::kPower));
    };
    return std::ranges::any_of(nodes_, may_approximate) && NeedsExactFloats(site_.At(group_.first));
  }

  TermId Input(const Node& node, size_t i) {
    const ValueId id = node.inputs[i];
    if (const auto result = results_.find(id); result != results_.end()) return result->second;
    const Value& input = value(id);
    const Broadcast broadcast =
        node.op.is_view() ? Broadcast() : Broadcast(input.type.shape, value(node.outputs[0]).type.shape);
    for (const KnownOperand& known : operands_) {
      if (known.id == id && known.broadcast == broadcast) return known.term;
    }
    const size_t place =
        id == group_.source ? Operand::kSource : std::ranges::find(group_.inputs, id) - group_.inputs.begin();
    operands_.push_back({id, broadcast, expression_.Read({place, input.constant, broadcast}, input.type.element)});
    return operands_.back().term;
  }

  TermId Translate(const Node& node) {
    const Op& op = node.op;
    const ElementType type = value(node.inputs[0]).type.element, result = value(node.outputs[0]).type.element;
    const TermId x = Input(node, 0);
    if (op.is_view()) return expression_.Reinterpret(x, type, result);
    if (op.As<ops::Cast>()) return expression_.Cast(x, result);
    if (const auto* unary = op.As<ops::Unary>()) return expression_.Unary(unary->kind, x, type);
    if (const auto* clamp = op.As<ops::Clamp>()) return expression_.Clamp(x, clamp->min, clamp->max, type);
    if (const auto* to = op.As<ops::Quantize>()) return expression_.Quantize(x, result, to->scale, to->zero_point);
    if (const auto* from = op.As<ops::Dequantize>()) return expression_.Dequantize(x, from->scale, from->zero_point);
    if (const auto* rescale = op.As<ops::Rescale>()) {
      return expression_.Rescale(x, rescale->input_zero_point, 0, rescale->output);
    }
    const Value& second = value(node.inputs[1]);
    if (op.As<ops::Lookup>()) return expression_.Lookup(x, type, second.constant, result);
    if (op.As<ops::InterpolatedLookup>()) return expression_.InterpolatedLookup(x, second.constant_ref().As<int16_t>());

    const TermId y = Input(node, 1);
    if (const auto* binary = op.As<ops::Binary>()) return expression_.Binary(binary->kind, x, y, type);
    if (const auto* multiply = op.As<ops::QuantizedMul>()) return expression_.QuantizedMul(x, y, *multiply);
    if (const auto* add = op.As<ops::QuantizedAdd>()) {
      std::shared_ptr<const LinearAdd> form = LinearFormOf(node, *add);
      return form ? expression_.QuantizedAdd(x, y, type, std::move(form)) : expression_.QuantizedAdd(x, y, *add);
    }
    if (const auto* divide = op.As<ops::QuantizedDiv>()) return LookUpQuotient(node, *divide, x, y);
    return expression_.Select(x, y, Input(node, 2), result);
  }

  // Null if there is none.
  std::shared_ptr<const LinearAdd> LinearFormOf(const Node& node, const QuantizedAddParams& params) const {
    const Value& output = value(node.outputs[0]);
    const auto has_its_type = [&](ValueId id) { return value(id).type.element == output.type.element; };
    if (!HoldsBytes(output) || !std::ranges::all_of(node.inputs, has_its_type) ||
        output.type.count() < kLeastCountForSearch) {
      return nullptr;
    }
    WeightStore& store = *site_.options.weights;
    WeightStore::Key key = store.KeyOf(params.subtract, params.output);
    for (const auto& [zero_point, left_shift, scale, rounding] : params.terms) {
      for (const int32_t part : {zero_point, left_shift, scale.multiplier, scale.shift}) key.Add(part);
      key.Add(scale.real);
      key.Add(rounding);
    }
    const auto form = store.Get<std::optional<LinearAdd>>(std::move(key),
                                                          [&] { return FindLinearAdd(site_.options.target, params); });
    const std::optional<LinearAdd>& found = *form;
    return found ? std::shared_ptr<const LinearAdd>(form, &*found) : nullptr;
  }

  // The quotients of all pairs of bytes are a table, indexed by the bits of both.
  TermId LookUpQuotient(const Node& node, const QuantizedDivParams& params, TermId x, TermId y) {
    using enum ElementType;
    const ElementType dividend = value(node.inputs[0]).type.element, divisor = value(node.inputs[1]).type.element;
    WeightStore& store = *site_.options.weights;
    const auto table =
        store.Get<AlignedBuffer>(store.KeyOf(std::string_view("quotients"), dividend, divisor, params.zero_points[0],
                                             params.zero_points[1], params.output),
                                 [&] {
                                   const Shape column = {256, 1}, row = {256}, square = {256, 256};
                                   std::vector<uint8_t> bits(256);
                                   std::iota(bits.begin(), bits.end(), 0);
                                   const std::byte* const all = std::as_bytes(std::span(bits)).data();
                                   AlignedBuffer quotients(TensorType{params.output.type, square}.bytes());
                                   reference::QuantizedDiv(params, {dividend, column, all}, {divisor, row, all},
                                                           {params.output.type, square, quotients.data()});
                                   return quotients;
                                 });
    const TermId high =
        expression_.Binary(BinaryKind::kShiftLeft, expression_.Cast(x, kUint8), expression_.Integer(8), kInt32);
    const TermId index = expression_.Binary(BinaryKind::kAdd, high, expression_.Cast(y, kUint8), kInt32);
    return expression_.Lookup(index, kUint16, SharedBytes(table, table->data()), params.output.type);
  }

  const Site& site_;
  const Group& group_;
  std::span<const Node> nodes_;
  Expression expression_;
  std::map<ValueId, TermId> results_;
  std::vector<KnownOperand> operands_;
};

}  // namespace

absl::Status CheckNode(const Graph& graph, const Node& node) {
  const auto input = [&](size_t i) -> const Value& { return graph.values[node.inputs[i]]; };
  if (ops::IsLookup(node.op) && !input(1).constant) {
    return Decline("the table is not constant");
  }
  if (node.op.As<ops::QuantizedDiv>()) {
    if (!HoldsBytes(input(0)) || !HoldsBytes(input(1))) return Decline("only bytes are divided");
    if (graph.values[node.outputs[0]].type.count() < kLeastCountForQuotients)
      return Decline("too few quotients to tabulate");
  }
  return absl::OkStatus();
}

absl::StatusOr<Program> Compile(const Site& site, const Group& group) { return GroupCompiler(site, group).Compile(); }

}  // namespace bitlane::highway::pointwise
