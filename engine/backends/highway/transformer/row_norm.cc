// Recognizes a float32 normalization of rows: sums of a row or of its squares, any arithmetic on those, and a result
// that is linear in the row.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "base/aligned_buffer.h"
#include "engine/backends/common/exact_floats.h"
#include "engine/backends/highway/transformer/match.h"
#include "engine/dispatch/function_step.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/reduce.h"
#include "graph/ops/traits.h"
#include "graph/ops/views.h"
#include "kernels/highway/transformer/norm_kernels.h"

namespace bitlane::highway {
namespace {

// Keras's layer normalization, the longest seen, has about 30 nodes with its clamps and reshapes.
constexpr size_t kMostNormNodes = 48;

// Every list of statistics starts with these constants. A term that is multiplied by the first does not exist.
constexpr StatisticId kZeroStatistic = 0, kOneStatistic = 1;

// A value as ((x + shift) * scale + offset) * gain + bias, or as (x + shift)^2.
struct NormFormula {
  StatisticId shift = kZeroStatistic, scale = kZeroStatistic, offset = kZeroStatistic;
  std::optional<ValueId> gain = {}, bias = {};
  bool squared = false;
  float limit = INFINITY;  // Of its magnitude.

  bool has_x() const { return scale != kZeroStatistic; }
  bool is_statistic() const { return !has_x() && !gain && !bias; }                           // Just `offset`.
  bool is_by_place() const { return !has_x() && offset == kOneStatistic && gain && !bias; }  // Just `gain`.
  bool is_shifted_x() const { return scale == kOneStatistic && offset == kZeroStatistic && !gain && !bias; }
};

// The length of the rows that the node sums, or 0 if it is not a sum of consecutive elements.
int64_t SummedLength(const Graph& graph, const Node& node) {
  const auto* reduce = node.op.As<ops::Reduce>();
  if (reduce == nullptr || reduce->kind != ReduceKind::kSum) return 0;
  const Shape& shape = graph.values[node.inputs[0]].type.shape;
  int64_t length = 1;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const bool summed = std::ranges::count(reduce->axes, axis) > 0;
    if (!summed && length > 1 && shape[axis] > 1) return 0;
    if (summed) length *= shape[axis];
  }
  return length;
}

class NormFollower {
 public:
  NormFollower(const Graph& graph, ValueId x, int64_t length)
      : graph_(graph), length_(length), rows_(graph.values[x].type.count() / length) {
    formulas_[x] = {.scale = kOneStatistic};
  }

  bool Follow(const Node& node) {
    // No node adds more statistics than this.
    constexpr size_t kMostForNode = 6;
    if (statistics_.size() + kMostForNode > RowNorm::kMostStatistics) return false;
    const std::optional<NormFormula> formula = FormulaOf(node);
    const int64_t count = graph_.values[node.outputs[0]].type.count();
    if (!formula || count != (formula->is_statistic() ? rows_ : rows_ * length_)) return false;
    formulas_[node.outputs[0]] = *formula;
    return true;
  }

  const NormFormula& formula(ValueId id) const { return formulas_.at(id); }
  const std::vector<Statistic>& statistics() const { return statistics_; }

 private:
  using Kind = Statistic::Kind;
  using Formula = std::optional<NormFormula>;

  StatisticId Emit(const Statistic& statistic) {
    statistics_.push_back(statistic);
    return static_cast<StatisticId>(statistics_.size() - 1);
  }

  StatisticId Times(StatisticId a, StatisticId b) {
    if (a == kZeroStatistic || b == kOneStatistic) return a;
    return a == kOneStatistic ? b : Emit({Kind::kMultiply, a, b});
  }

  StatisticId Negative(StatisticId a) { return a == kZeroStatistic ? a : Emit({Kind::kSubtract, kZeroStatistic, a}); }

  // An input of a pointwise node, if it is broadcast as its formula says.
  Formula Operand(const Node& node, size_t i) {
    const ValueId id = node.inputs[i];
    const Value& value = graph_.values[id];
    const TensorType& result = graph_.values[node.outputs[0]].type;
    const auto spreads_as = [&](int64_t row_stride, int64_t stride) {
      return BroadcastView(value.type.shape, result.shape) == Simplified({0, {{rows_, row_stride}, {length_, stride}}});
    };
    if (const auto known = formulas_.find(id); known != formulas_.end()) {
      if (value.type.count() == result.count() || (known->second.is_statistic() && spreads_as(1, 0)))
        return known->second;
    } else if (value.constant && value.type.count() == 1) {
      return NormFormula{.offset = Emit({.kind = Kind::kConstant, .low = *value.constant_ref().As<float>()})};
    } else if (spreads_as(0, 1)) {
      return NormFormula{.offset = kOneStatistic, .gain = id};
    }
    return std::nullopt;
  }

  Formula Plus(NormFormula a, NormFormula b) {
    if (b.has_x() || a.is_by_place()) std::swap(a, b);
    if (b.has_x() || (a.bias && (b.bias || b.is_by_place()))) return std::nullopt;
    if (b.is_by_place()) {
      a.bias = b.gain;
      return a;
    }
    if (a.gain != b.gain) return std::nullopt;
    if (a.is_shifted_x() && a.shift == kZeroStatistic) {
      a.shift = b.offset;  // Centring before scaling loses no bits to a large mean.
    } else {
      a.offset = a.offset == kZeroStatistic ? b.offset : Emit({Kind::kAdd, a.offset, b.offset});
    }
    if (b.bias) a.bias = b.bias;
    return a;
  }

  Formula Minus(const NormFormula& a, NormFormula b) {
    if (b.bias) return std::nullopt;
    b.scale = Negative(b.scale);
    b.offset = Negative(b.offset);
    return Plus(a, b);
  }

  Formula Product(NormFormula a, NormFormula b) {
    if (a.is_shifted_x() && b.is_shifted_x() && a.shift == b.shift) {
      a.squared = true;
      return a;
    }
    if (b.has_x()) std::swap(a, b);
    if (b.has_x() || a.bias || b.bias || (a.gain && b.gain)) return std::nullopt;
    a.scale = Times(a.scale, b.offset);
    a.offset = Times(a.offset, b.offset);
    if (b.gain) a.gain = b.gain;
    return a;
  }

  Formula Quotient(const NormFormula& a, const NormFormula& b) {
    if (!b.is_statistic()) return std::nullopt;
    if (a.is_statistic()) return NormFormula{.offset = Emit({Kind::kDivide, a.offset, b.offset})};
    return Product(a, {.offset = Emit({Kind::kDivide, kOneStatistic, b.offset})});
  }

  Formula OfBinary(BinaryKind kind, const Node& node) {
    Formula a = Operand(node, 0), b = Operand(node, 1);
    if (!a || !b || a->squared || b->squared) return std::nullopt;
    a->limit = b->limit = INFINITY;
    if (kind == BinaryKind::kAdd) return Plus(*a, *b);
    if (kind == BinaryKind::kSubtract) return Minus(*a, *b);
    if (kind == BinaryKind::kMultiply) return Product(*a, *b);
    return kind == BinaryKind::kDivide ? Quotient(*a, *b) : std::nullopt;
  }

  Formula OfStatistic(const Op& op, StatisticId a) {
    const auto inverse = [&](StatisticId id) { return Emit({Kind::kDivide, kOneStatistic, id}); };
    if (const auto* clamp = op.As<ops::Clamp>()) {
      return NormFormula{
          .offset = Emit({Kind::kClamp, a, a, static_cast<float>(clamp->min), static_cast<float>(clamp->max)})};
    }
    const auto* unary = op.As<ops::Unary>();
    if (unary == nullptr) return std::nullopt;
    if (unary->kind == UnaryKind::kNegate) return NormFormula{.offset = Negative(a)};
    if (unary->kind == UnaryKind::kSqrt) return NormFormula{.offset = Emit({Kind::kSqrt, a})};
    if (unary->kind == UnaryKind::kRsqrt) return NormFormula{.offset = inverse(Emit({Kind::kSqrt, a}))};
    return unary->kind == UnaryKind::kReciprocal ? Formula({.offset = inverse(a)}) : std::nullopt;
  }

  Formula FormulaOf(const Node& node) {
    if (const auto* binary = node.op.As<ops::Binary>()) return OfBinary(binary->kind, node);
    const auto known = formulas_.find(node.inputs[0]);
    if (known == formulas_.end()) return std::nullopt;
    NormFormula input = known->second;
    if (node.op.is_view()) return input;
    if (input.is_statistic()) return OfStatistic(node.op, input.offset);
    if (ops::IsFiniteClamp(node.op)) {
      input.limit = FLT_MAX;
      return input;
    }
    if (!input.is_shifted_x() || SummedLength(graph_, node) != length_) return std::nullopt;
    const Kind kind = input.squared ? Kind::kSumOfSquares : Kind::kSum;
    return NormFormula{.offset = Emit({.kind = kind, .a = input.shift, .high = input.limit})};
  }

  const Graph& graph_;
  int64_t length_, rows_;
  std::map<ValueId, NormFormula> formulas_;
  std::vector<Statistic> statistics_ = {{.kind = Kind::kConstant, .low = 0}, {.kind = Kind::kConstant, .low = 1}};
};

// A normalization starts with its first sum, or with the square, clamp and reshape before that. 0 if none does.
int64_t NormLengthAt(const Site& site) {
  for (size_t i = site.index; i < std::min(site.index + 4, site.graph.nodes.size()); ++i) {
    if (const int64_t length = SummedLength(site.graph, site.graph.nodes[i]); length > 1) return length;
  }
  return 0;
}

int64_t CountRowSums(const std::vector<Statistic>& statistics) {
  return std::ranges::count_if(statistics, [](const Statistic& statistic) {
    return statistic.kind == Statistic::Kind::kSum || statistic.kind == Statistic::Kind::kSumOfSquares;
  });
}

// In the units of the separate steps that it competes with: two instructions for a vector of each sum, a dozen to add
// up its lanes, and three for a vector of the result.
Effort RowNormEffort(const CpuProfile& cpu, const RowNorm& norm, int64_t rows) {
  const size_t sums = CountRowSums(norm.statistics), vectors = DivideUp<size_t>(norm.length, cpu.lanes);
  const size_t bytes = rows * norm.length * sizeof(float);
  return cpu.Traffic(bytes, bytes)
      .Add(Task::kCall)
      .Add(Task::kInstruction, rows, sums * (12 + 2 * vectors) + 3 * vectors);
}

}  // namespace

std::optional<Offer> OfferRowNorm(const Site& site) {
  const ValueId x = site.node().inputs[0];
  const int64_t length = NormLengthAt(site), count = site.input(0).type.count();
  if (length == 0 || count % length != 0) return std::nullopt;

  NormFollower follower(site.graph, x, length);
  Offer offer = {.kernel = "normalize rows", .prepare = nullptr};
  RowNorm norm = {};
  NormFormula result;
  FollowFloatNodes(
      site, kMostNormNodes, [&](const Node& node) { return follower.Follow(node); },
      [&](const Node& last, size_t node_count) {
        const NormFormula& formula = follower.formula(last.outputs[0]);
        if (!formula.has_x() || formula.squared || CountRowSums(follower.statistics()) == 0) return;
        result = formula;
        norm = {static_cast<size_t>(length),
                follower.statistics(),
                formula.shift,
                formula.scale,
                formula.offset,
                formula.limit};
        offer.node_count = node_count;
        offer.outputs = last.outputs;
      });
  if (offer.outputs.empty() || NeedsExactFloats(site)) return std::nullopt;

  // A unit of about 4K elements repays a call, and eight rows share the work on their statistics.
  const int64_t rows = count / length, unit = length > 4096 ? 1 : RoundUp<int64_t>(DivideUp<int64_t>(4096, length), 8);
  offer.inputs = {x};
  if (result.gain) offer.inputs.push_back(*result.gain);
  if (result.bias) offer.inputs.push_back(*result.bias);
  offer.effort = RowNormEffort(site.cpu(), norm, rows);
  offer.work = DivideUp(rows, unit);
  offer.in_place = x;
  offer.prepare = [=, normalize = NormalizeRowsFor(site.options.target)] {
    return MakeStep([=](const Call& call) {
      const auto floats = [](const std::byte* bytes) { return reinterpret_cast<const float*>(bytes); };
      const int64_t first = call.begin * unit;
      normalize(norm,
                {floats(call.inputs[0]) + first * length, result.gain ? floats(call.inputs[1]) : nullptr,
                 result.bias ? floats(call.inputs.back()) : nullptr,
                 reinterpret_cast<float*>(call.outputs[0]) + first * length},
                std::min(call.end * unit, rows) - first);
    });
  };
  return offer;
}

}  // namespace bitlane::highway
