// Slices, transpositions and repetitions. A chain of them is one copy, and none if its result lies in one run.
#include <optional>
#include <vector>

#include "engine/backends/highway/layout/copy_step.h"
#include "engine/backends/highway/layout/offers.h"
#include "engine/backends/highway/layout/progressions.h"
#include "graph/ops/layout.h"
#include "graph/ops/views.h"

namespace bitlane::highway {
namespace {

// Bounds the offers for a node. A converted depth-to-space or resize takes about half as many nodes.
constexpr size_t kLongestChain = 6;

// A Gather's indices as a view, if they are one progression repeated at equal distances, as those of a
// nearest-neighbour resize by a whole factor are.
std::optional<StridedView> RegularIndices(const Site& gather) {
  constexpr size_t kMostRepeats = 1 << 12;
  const std::optional<std::vector<Progression>> found = IndexProgressions(gather, kMostRepeats);
  if (!found) return std::nullopt;
  const Progression inner = found->front();
  const int64_t distance = found->size() > 1 ? (*found)[1].first - inner.first : 0;
  for (int64_t i = 0; const Progression& next : *found) {
    if (next.size != inner.size || next.step != inner.step || next.first != inner.first + i++ * distance)
      return std::nullopt;
  }
  return Simplified({inner.first, {{std::ssize(*found), distance}, {inner.size, inner.step}}});
}

// The view of the site's output, given that of its first input.
std::optional<StridedView> ViewOfOutput(const Site& site, const StridedView& input) {
  const Op& op = site.node().op;
  const Shape& shape = site.input(0).type.shape;
  if (HasView(op)) return ViewAfter(op, input, shape);
  const auto* gather = op.As<ops::Gather>();
  const std::optional<StridedView> indices = gather != nullptr ? RegularIndices(site) : std::nullopt;
  return indices ? ViewAlong(gather->axis, *indices, input, shape) : std::nullopt;
}

Offer OfferView(const Site& first, const Site& last, const StridedView& view) {
  const size_t element_bytes = Traits(first.input(0).type.element).bytes;
  const std::vector<StridedView::Axis>& loops = view.axes;
  std::vector<CopyAxis> axes(loops.size());
  auto to = static_cast<ptrdiff_t>(element_bytes);
  for (size_t i = loops.size(); i-- > 0; to *= loops[i].size) {
    axes[i] = {static_cast<size_t>(loops[i].size), loops[i].stride * static_cast<ptrdiff_t>(element_bytes), to};
  }
  const CopyPiece piece = {.copy = {first.options.target, element_bytes, axes}, .from = view.offset * element_bytes};
  Offer offer = piece.copy.is_one_run()
                    ? Offer{.kernel = "view", .prepare = nullptr, .view_offset = piece.from}
                    : OfferCopies(first.cpu(), piece.copy.transposes() ? "transpose" : "copy", {piece});
  offer.node_count = last.index + 1 - first.index;
  offer.inputs.assign(1, first.node().inputs[0]);
  offer.outputs = last.node().outputs;
  return offer;
}

// Whether the next node could rearrange the site's output, which nothing else reads.
bool CanChainNext(const Site& site) {
  if (!site.FeedsOnlyNext()) return false;
  const Site next = site.Next();
  return next.node().inputs[0] == site.node().outputs[0] && next.node().outputs.size() == 1 &&
         next.output().type.count() > 0;
}

}  // namespace

std::vector<Offer> OfferRearrangements(const Site& site) {
  std::vector<Offer> offers;
  std::optional<StridedView> view = EvenlySpaced(site.input(0).type.count());
  for (size_t index = site.index; index < site.index + kLongestChain; ++index) {
    const Site last = site.At(index);
    view = ViewOfOutput(last, *view);
    if (!view) break;
    if (!last.node().op.is_view()) offers.push_back(OfferView(site, last, *view));
    if (!CanChainNext(last)) break;
  }
  return offers;
}

}  // namespace bitlane::highway
