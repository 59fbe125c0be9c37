// Recognizes attention in consecutive nodes: a product, what scales and masks its scores, a softmax and a product.
#include "kernels/highway/attention/attention.h"

#include <cfloat>
#include <cmath>
#include <optional>

#include "engine/backends/common/epilogue.h"
#include "engine/backends/highway/attention/offers.h"
#include "engine/backends/highway/reduce/offers.h"
#include "engine/dispatch/function_step.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/traits.h"
#include "graph/ops/views.h"

namespace bitlane::highway {
namespace {

// Walks along nodes of which each is the only reader of the one before.
class ScoreChain {
 public:
  explicit ScoreChain(const Site& start) : start_(start), last_(start.index) { SkipReshapes(); }

  size_t node_count() const { return last_ + 1 - start_.index; }
  ValueId value() const { return start_.graph.nodes[last_].outputs[0]; }

  // The node that alone reads the chain's value, if it is next.
  std::optional<Site> Peek() const { return last().FeedsOnlyNext() ? std::optional(last().Next()) : std::nullopt; }

  Site last() const { return start_.At(last_); }
  void Take(size_t count = 1) { last_ += count; }

  void SkipReshapes() {
    while (const std::optional<Site> next = Peek()) {
      if (!next->node().op.is_view() || next->input(0).type.element != next->output().type.element) return;
      Take();
    }
  }

  // The other operand of the next node, if that is of this kind and does not broadcast the chain's value.
  std::optional<ValueId> PeekOperand(BinaryKind kind) const {
    const std::optional<Site> next = Peek();
    const auto* binary = next ? next->node().op.As<ops::Binary>() : nullptr;
    if (binary == nullptr || binary->kind != kind) return std::nullopt;
    const size_t own = next->node().inputs[0] == value() ? 0 : 1;
    const ValueId other = next->node().inputs[1 - own];
    const bool fits = other != value() && next->input(own).type.count() == next->output().type.count();
    return fits && (own == 0 || kind != BinaryKind::kDivide) ? std::optional(other) : std::nullopt;
  }

  // Takes the next node and a clamp to finite values after it. Returns the limit of the result's magnitude.
  float TakeWithClamp() {
    Take();
    SkipReshapes();
    const std::optional<Site> next = Peek();
    if (!next || !ops::IsFiniteClamp(next->node().op)) return INFINITY;
    Take();
    SkipReshapes();
    return FLT_MAX;
  }

 private:
  const Site& start_;
  size_t last_;
};

Scaling TakeScoreScaling(const Graph& graph, ScoreChain& chain) {
  for (const BinaryKind kind : {BinaryKind::kMultiply, BinaryKind::kDivide}) {
    const std::optional<ValueId> id = chain.PeekOperand(kind);
    if (!id || !graph.values[*id].constant || graph.values[*id].type.count() != 1) continue;
    const float number = *graph.values[*id].constant_ref().As<float>();
    const float factor = kind == BinaryKind::kDivide ? 1 / number : number;
    if (std::isnormal(factor)) return {factor, chain.TakeWithClamp()};
  }
  return {};
}

// Returns the mask's value, if the next node adds one whose rows have `length` consecutive elements.
std::optional<ValueId> TakeScoreMask(const Graph& graph, ScoreChain& chain, int64_t length, ScoreMask& mask) {
  const std::optional<ValueId> id = chain.PeekOperand(BinaryKind::kAdd);
  const std::optional<Site> sum = chain.Peek();
  if (!id || !sum) return std::nullopt;
  StridedView rows = BroadcastView(graph.values[*id].type.shape, sum->output().type.shape);
  if (TakeInnermost(rows, length) != 1) return std::nullopt;
  mask.rows = rows;
  mask.limit = chain.TakeWithClamp();
  return id;
}

std::unique_ptr<Step> MakeAttentionStep(const AttentionPlan& plan, const Epilogue& epilogue) {
  return MakeStep([attention = Attention(plan), masked = plan.mask.rows.has_value(), length = plan.softmax.length,
                   epilogue](const Call& call) {
    const auto adjust = [&](size_t first_row, size_t rows, std::byte* tile) {
      epilogue.Run(call, first_row * length, rows * length, tile, tile);
    };
    const auto* mask = masked ? reinterpret_cast<const float*>(call.inputs[3]) : nullptr;
    attention.Run({call.inputs[0], call.inputs[1], call.inputs[2], mask, call.outputs[0]},
                  epilogue.empty() ? std::nullopt : std::optional<Attention::Adjust>(adjust), call.begin, call.end,
                  call.scratch);
  });
}

}  // namespace

Offers OfferFusedAttention(const Site& site, const ProductPlan& scores) {
  const int64_t length = scores.product.columns;
  const StridedView in_order = EvenlySpaced(scores.product.output_rows.count(), length);
  if (scores.product.output_rows != in_order) return NoOffers();
  ScoreChain chain(site);
  ScoreMask mask;
  std::optional<ValueId> mask_id;
  if (scores.form == ProductForm::kFloats) {
    mask.scaling = TakeScoreScaling(site.graph, chain);
    mask_id = TakeScoreMask(site.graph, chain, length, mask);
  }
  // The pointwise engine does whatever else comes before the softmax: an integer mask, a cap, a select.
  const Epilogue epilogue(chain.last(), Epilogue::Placement::kApart);
  chain.Take(epilogue.node_count());
  if (chain.value() != epilogue.output()) return NoOffers();
  chain.SkipReshapes();

  const std::optional<Site> softmax = chain.Peek();
  if (!softmax || !ops::IsSoftmax(softmax->node().op) || softmax->node().inputs[0] != chain.value()) return NoOffers();
  BITLANE_ASSIGN_OR_RETURN(const SoftmaxRows rows, SoftmaxRowsAt(*softmax));
  // All stages work in one tile, so their elements must be as wide.
  const size_t width = Traits(scores.output_type()).bytes;
  if (std::cmp_not_equal(rows.length, length) || Traits(rows.input_type).bytes != width ||
      Traits(rows.output_type).bytes != width) {
    return NoOffers();
  }
  chain.Take();
  chain.SkipReshapes();

  const std::optional<Site> last = chain.Peek();
  if (!last) return NoOffers();
  BITLANE_ASSIGN_OR_RETURN(const ProductPlan weighted, PlanProductAt(*last));
  if (last->node().inputs[1] == chain.value() || weighted.product.depth != length ||
      weighted.product.a_rows != in_order || !weighted.product.a_scaling.is_identity()) {
    return NoOffers();
  }

  // The step's inputs are the queries, keys, values, perhaps a mask, the softmax's tables, and the epilogue's own.
  std::vector<ValueId> inputs = {site.node().inputs[0], site.node().inputs[1], last->node().inputs[1]};
  if (mask_id) inputs.push_back(*mask_id);
  inputs.insert(inputs.end(), softmax->node().inputs.begin() + 1, softmax->node().inputs.end());
  const AttentionPlan plan = {scores, weighted, rows, mask};
  // The scores stay in the cache, which saves the separate steps' calls and traffic.
  Effort effort = site.cpu().Traffic(site.input(0).type.bytes(), last->output().type.bytes());
  effort.Add(scores.effort()).Add(SoftmaxEffort(*softmax)).Add(weighted.effort());
  Offer offer = {.kernel = absl::StrCat("attention ", Traits(scores.a_type).name),
                 .effort = effort,
                 .prepare = [plan, epilogue] { return MakeAttentionStep(plan, epilogue); },
                 .work = plan.blocks().count(),
                 .scratch_bytes = plan.scratch_bytes(),
                 .prepared_bytes = StageBytes(length + weighted.product.columns, 2),
                 .inputs = std::move(inputs)};
  epilogue.AddTo(offer);
  offer.node_count = chain.node_count() + 1;
  offer.outputs = last->node().outputs;
  return std::vector{offer};
}

}  // namespace bitlane::highway
