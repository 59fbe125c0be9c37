#include "engine/dispatch/dispatcher.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "engine/dispatch/weight_store.h"
#include "engine/threads/fork.h"
#include "graph/work.h"

namespace bitlane {
namespace {

// About what any step takes, with its description.
constexpr size_t kStepBytes = 1024;

// The best way to run the graph from one node to its end.
struct Choice {
  PlannedStep first;
  double total_cost = std::numeric_limits<double>::infinity();
};

std::vector<int32_t> LastReaders(const Graph& graph) {
  std::vector<int32_t> last(graph.values.size(), -1);
  int32_t index = 0;
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) last[id] = index;
    ++index;
  }
  for (const ValueId id : graph.outputs) last[id] = index;
  return last;
}

using Verdicts = std::vector<std::pair<std::string_view, std::string>>;

// `later` holds the choices for all nodes after the site. The backends of `withdrawn` are not asked.
absl::StatusOr<Choice> Choose(const Site& site, const std::vector<Choice>& later, const Verdicts& withdrawn = {}) {
  const ForkDelay delay;  // Backends have locks and statics of their own.
  Choice best;
  Verdicts verdicts = withdrawn;
  for (const Backend* backend : site.options.backends) {
    if (std::ranges::count(withdrawn, backend->name, &Verdicts::value_type::first) > 0) continue;
    Offers offers = backend->offer(site);
    if (offers.ok() && offers->empty()) offers = Decline("no kernel for ", site.node().op.name());
    if (!offers.ok()) {
      // Anything but a refusal, such as an error in a subgraph, is the model's error.
      if (!absl::IsUnimplemented(offers.status())) return At(Describe(site.node()), offers.status());
      verdicts.emplace_back(backend->name, offers.status().message());
      continue;
    }
    const auto cost_of = [&](const Offer& offer) { return site.cpu().Nanoseconds(offer.effort); };
    const Offer& cheapest = *std::ranges::min_element(*offers, {}, cost_of);
    verdicts.emplace_back(backend->name, absl::StrCat(cheapest.kernel, " would be slower (about ",
                                                      std::round(cost_of(cheapest) / 10) / 100, " us)"));
    for (Offer& offer : *offers) {
      const double cost = cost_of(offer), total = cost + later[site.index + offer.node_count].total_cost;
      if (total >= best.total_cost) continue;
      best.total_cost = total;
      best.first.backend = backend->name;
      best.first.cost = cost;
      best.first.offer = std::move(offer);
    }
  }
  if (best.first.backend.empty()) return UnsupportedError(Describe(site.node()), ": ", verdicts.back().second);
  std::erase_if(verdicts, [&](const auto& verdict) { return verdict.first == best.first.backend; });
  best.first.declined = std::move(verdicts);
  BITLANE_RETURN_IF_ERROR(
      At(Describe(site.node()), site.options.budget->Reserve(kStepBytes + best.first.offer.prepared_bytes)));
  return best;
}

absl::Status Prepare(const Graph& graph, size_t index, PlannedStep& planned) {
  const ForkDelay delay;
  Offer& offer = planned.offer;
  const std::span nodes = std::span(graph.nodes).subspan(index, offer.node_count);
  if (nodes.size() == 1 && offer.outputs.empty()) {
    offer.inputs = nodes[0].inputs;
    offer.outputs = nodes[0].outputs;
  }
  for (const Node& node : nodes) {
    planned.sources.insert(planned.sources.end(), node.sources.begin(), node.sources.end());
    if (offer.inner.empty()) planned.macs += Macs(graph, node);
  }
  std::ranges::sort(planned.sources, {}, &Source::index);
  planned.sources.erase(std::ranges::unique(planned.sources).begin(), planned.sources.end());
  if (offer.prepare) {
    BITLANE_ASSIGN_OR_RETURN(planned.step, std::exchange(offer.prepare, nullptr)());
  }
  return absl::OkStatus();
}

// Follows the choices from the first node on. It is not inlined, since Dispatch is on the stack once for each level of
// nested subgraphs.
[[gnu::noinline]] absl::StatusOr<std::vector<PlannedStep>> PrepareAll(const Graph& graph, const PlanOptions& options,
                                                                      const std::vector<int32_t>& last_reader,
                                                                      std::vector<Choice>& choices) {
  std::vector<PlannedStep> steps;
  for (size_t index = 0; index < graph.nodes.size(); index += steps.back().offer.node_count) {
    PlannedStep& planned = steps.emplace_back(std::move(choices[index].first));
    for (Verdicts withdrawn;;) {
      const absl::Status status = Prepare(graph, index, planned);
      if (options.weights) options.weights->Charge(status.ok() ? kStepBytes + planned.offer.prepared_bytes : 0);
      if (status.ok()) break;
      if (!absl::IsUnimplemented(status)) return At(Describe(graph.nodes[index]), status);
      withdrawn.emplace_back(planned.backend, status.message());
      BITLANE_ASSIGN_OR_RETURN(Choice next, Choose({graph, index, last_reader, options}, choices, withdrawn));
      planned = std::move(next.first);
    }
  }
  return steps;
}

}  // namespace

absl::StatusOr<std::vector<PlannedStep>> Dispatch(const Graph& graph, const PlanOptions& options) {
  const std::vector<int32_t> last_reader = LastReaders(graph);
  std::vector<Choice> choices(graph.nodes.size() + 1);
  choices.back().total_cost = 0;
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    BITLANE_ASSIGN_OR_RETURN(choices[index], Choose({graph, index, last_reader, options}, choices));
  }
  return PrepareAll(graph, options, last_reader, choices);
}

}  // namespace bitlane
