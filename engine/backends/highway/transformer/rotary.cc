// Recognizes rotary position embeddings in float32. Converters write concat(a cos - b sin, b cos + a sin) or
// x cos + concat(-b, a) sin, where a and b are the halves of each row of x. Some leave the row's last channels alone.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/aligned_buffer.h"
#include "engine/backends/highway/transformer/match.h"
#include "engine/dispatch/function_step.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/layout.h"
#include "graph/ops/traits.h"
#include "graph/ops/views.h"
#include "kernels/highway/transformer/rotary_kernels.h"

namespace bitlane::highway {
namespace {

// The first form has 15 nodes with its clamps, and a partial rotation a few more.
constexpr size_t kMostRotaryNodes = 24, kMostRotaryParts = 4;

// A value's rows, from left to right.
using RotaryParts = std::vector<RotaryPart>;

// The elements [begin, begin + width) of a row.
RotaryParts CutParts(const RotaryParts& parts, size_t begin, size_t width) {
  RotaryParts cut;
  for (RotaryPart part : parts) {
    const size_t skipped = std::min(begin, part.width);
    begin -= skipped;
    part.width = std::min(part.width - skipped, width);
    width -= part.width;
    for (RotaryTerm& term : std::span(part.terms).first(part.term_count)) {
      term.start += skipped;
      if (term.table != 0) term.table_start += skipped;
    }
    if (part.width > 0) cut.push_back(part);
  }
  return cut;
}

class RotaryFollower {
 public:
  RotaryFollower(const Graph& graph, ValueId x) : graph_(graph), inputs_({x}) {
    const TensorType& type = graph.values[x].type;
    rows_ = type.count() / type.shape.back();
    parts_[x] = {{.width = static_cast<size_t>(type.shape.back())}};
  }

  // Every value keeps the rows of x, so none of them is broadcast.
  bool Follow(const Node& node) {
    const TensorType& type = graph_.values[node.outputs[0]].type;
    const auto has_other_shape = [&](ValueId id) {
      const TensorType& input = graph_.values[id].type;
      return parts_.contains(id) && input.shape.back() != type.shape.back() &&
             !node.op.IsOneOf<ops::Slice, ops::Concat>();
    };
    if (type.shape.empty() || type.count() != rows_ * type.shape.back() ||
        std::ranges::any_of(node.inputs, has_other_shape)) {
      return false;
    }
    const RotaryParts parts = PartsOf(node);
    if (parts.empty() || parts.size() > kMostRotaryParts) return false;
    parts_[node.outputs[0]] = parts;
    return true;
  }

  const RotaryParts& parts(ValueId id) const { return parts_.at(id); }
  const std::vector<ValueId>& inputs() const { return inputs_; }
  const std::optional<StridedView>& table_rows() const { return table_rows_; }

 private:
  // Each of these gives no parts if the result has no such form.

  RotaryParts Known(ValueId id) const { return parts_.contains(id) ? parts_.at(id) : RotaryParts(); }

  // A sign commutes with every rounding and clamp, so it can move to the factor.
  static RotaryParts Negated(RotaryParts parts) {
    for (RotaryPart& part : parts) {
      if (part.term_count > 1) return {};  // The sum of two opposite terms is +0 either way.
      part.terms[0].scaling.factor *= -1;
    }
    return parts;
  }

  static RotaryParts Clamped(RotaryParts parts) {
    for (RotaryPart& part : parts) {
      RotaryTerm& term = part.terms[0];
      (part.term_count > 1 ? part.limit : term.table != 0 ? term.limit : term.scaling.limit) = FLT_MAX;
    }
    return parts;
  }

  static RotaryParts Sum(RotaryParts a, RotaryParts b) {
    RotaryParts sum;
    while (!a.empty() && !b.empty()) {
      if (a[0].term_count > 1 || b[0].term_count > 1) return {};
      const size_t width = std::min(a[0].width, b[0].width);
      sum.push_back({width, 2, {a[0].terms[0], b[0].terms[0]}});
      a = CutParts(a, width, SIZE_MAX);
      b = CutParts(b, width, SIZE_MAX);
    }
    return sum;
  }

  // By a number or by a table. All tables must be broadcast over the rows in one way.
  RotaryParts Product(RotaryParts parts, ValueId factor, const Shape& shape) {
    const Value& other = graph_.values[factor];
    const auto is_plain = [](const RotaryPart& part) { return part.term_count == 1 && part.terms[0].table == 0; };
    if (parts_.contains(factor) || !std::ranges::all_of(parts, is_plain)) return {};
    if (other.constant && other.type.count() == 1) {
      for (RotaryPart& part : parts) {
        if (!part.terms[0].scaling.is_identity()) return {};
        part.terms[0].scaling.factor = *other.constant_ref().As<float>();
      }
      return parts;
    }
    if (other.type.shape.empty() || other.type.shape.back() != shape.back()) return {};
    const auto rows_of = [](const Shape& whole) { return std::span(whole).first(whole.size() - 1); };
    const StridedView rows = BroadcastView(rows_of(other.type.shape), rows_of(shape));
    if (table_rows_.value_or(rows) != rows) return {};
    table_rows_ = rows;
    const size_t table = std::ranges::find(inputs_, factor) - inputs_.begin();
    if (table == inputs_.size()) inputs_.push_back(factor);
    for (size_t start = 0; RotaryPart& part : parts) {
      part.terms[0].table = table;
      part.terms[0].table_start = std::exchange(start, start + part.width);
      part.terms[0].table_length = shape.back();
    }
    return parts;
  }

  RotaryParts Joined(const Node& node) const {
    RotaryParts joined;
    for (const ValueId id : node.inputs) {
      if (!parts_.contains(id) || joined.size() > kMostRotaryParts) return {};
      joined.insert(joined.end(), parts_.at(id).begin(), parts_.at(id).end());
    }
    return joined;
  }

  RotaryParts PartsOf(const Node& node) {
    const Op& op = node.op;
    const Shape& shape = graph_.values[node.outputs[0]].type.shape;
    RotaryParts first = Known(node.inputs[0]);
    if (op.is_view()) return first;
    if (ops::IsFiniteClamp(op)) return Clamped(first);
    if (const auto* unary = op.As<ops::Unary>())
      return unary->kind == UnaryKind::kNegate ? Negated(first) : RotaryParts();
    if (const auto* concat = op.As<ops::Concat>())
      return concat->axis + 1 == std::ssize(shape) ? Joined(node) : RotaryParts();
    if (const auto* slice = op.As<ops::Slice>()) {
      const bool in_order = std::ranges::all_of(slice->step, [](int64_t step) { return step == 1; });
      return in_order ? CutParts(first, slice->start.back(), shape.back()) : RotaryParts();
    }
    const auto* binary = op.As<ops::Binary>();
    if (binary == nullptr) return {};
    const RotaryParts second = Known(node.inputs[1]);
    if (binary->kind == BinaryKind::kAdd) return Sum(first, second);
    if (binary->kind == BinaryKind::kSubtract) return Sum(first, Negated(second));
    if (binary->kind != BinaryKind::kMultiply) return {};
    return first.empty() ? Product(second, node.inputs[0], shape) : Product(first, node.inputs[1], shape);
  }

  const Graph& graph_;
  int64_t rows_;
  std::map<ValueId, RotaryParts> parts_;
  std::vector<ValueId> inputs_;
  std::optional<StridedView> table_rows_;  // The row of each table that belongs to a row of x.
};

bool MixesChannels(const RotaryPart& part) {
  return part.term_count == 2 && part.terms[0].start != part.terms[1].start && part.terms[0].table != 0;
}

std::optional<Offer> OfferRotaryOf(const Site& site, ValueId x) {
  const TensorType& type = site.graph.values[x].type;
  if (type.shape.empty() || type.count() < 2) return std::nullopt;
  RotaryFollower follower(site.graph, x);
  Offer offer = {.kernel = "rotary embedding", .prepare = nullptr};
  FollowFloatNodes(
      site, kMostRotaryNodes, [&](const Node& node) { return follower.Follow(node); },
      [&](const Node& last, size_t node_count) {
        if (std::ranges::none_of(follower.parts(last.outputs[0]), MixesChannels)) return;
        offer.node_count = node_count;
        offer.inputs = follower.inputs();
        offer.outputs = last.outputs;
      });
  if (offer.outputs.empty()) return std::nullopt;

  // A unit of about 4K elements repays a call, and stays in L1 from one part to the next.
  const size_t length = type.shape.back(), output_length = site.graph.values[offer.outputs[0]].type.shape.back();
  const int64_t rows = type.count() / type.shape.back(), unit = DivideUp<int64_t>(4096, type.shape.back());
  offer.effort = site.OnePass().Add(Task::kInstruction, rows, 10 + 8 * DivideUp(output_length, site.cpu().lanes));
  offer.work = DivideUp(rows, unit);
  offer.prepare = [=, parts = follower.parts(offer.outputs[0]),
                   table_rows = follower.table_rows().value_or(StridedView()),
                   rotate = RotateFor(site.options.target)] {
    return MakeStep([=](const Call& call) {
      for (int64_t first = call.begin * unit; first < std::min(call.end * unit, rows); first += unit) {
        table_rows.ForEachRun(
            first, std::min(unit, rows - first), [&](size_t done, size_t table_row, StridedView::Axis run) {
              RotaryRows some = {call.inputs.data(),
                                 first + done,
                                 static_cast<size_t>(run.size),
                                 length,
                                 table_row,
                                 static_cast<size_t>(run.stride),
                                 reinterpret_cast<float*>(call.outputs[0]) + (first + done) * output_length,
                                 output_length};
              for (const RotaryPart& part : parts) {
                rotate(part, some);
                some.output += part.width;
              }
            });
      }
    });
  };
  return offer;
}

}  // namespace

// The first node is a slice of x, or a product in which either operand may be x.
std::optional<Offer> OfferRotary(const Site& site) {
  const Node& node = site.node();
  if (node.op.As<ops::Slice>() != nullptr) return OfferRotaryOf(site, node.inputs[0]);
  const auto* binary = node.op.As<ops::Binary>();
  if (binary == nullptr || binary->kind != BinaryKind::kMultiply) return std::nullopt;
  std::optional<Offer> offer = OfferRotaryOf(site, node.inputs[0]);
  return offer ? offer : OfferRotaryOf(site, node.inputs[1]);
}

}  // namespace bitlane::highway
