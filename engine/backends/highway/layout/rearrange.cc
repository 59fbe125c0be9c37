// Slices, transpositions and repetitions. A chain of them is one copy, and none if its result lies in one run.
#include <utility>
#include <vector>

#include "engine/backends/highway/layout/copy_step.h"
#include "engine/backends/highway/layout/offers.h"
#include "engine/backends/highway/layout/strided_view.h"

namespace bitlane::highway {
namespace {

// Bounds the offers for a node. A converted depth-to-space or resize takes about half as many nodes.
constexpr size_t kLongestChain = 6;

Offer OfferView(const Site& first, const Site& last, const StridedView& view) {
  const size_t element_bytes = Traits(first.input(0).type.element).bytes;
  const std::vector<StridedView::Loop> loops = view.Loops();
  std::vector<CopyAxis> axes(loops.size());
  auto to = static_cast<ptrdiff_t>(element_bytes);
  for (size_t i = loops.size(); i-- > 0; to *= loops[i].size) {
    axes[i] = {static_cast<size_t>(loops[i].size), loops[i].stride * static_cast<ptrdiff_t>(element_bytes), to};
  }
  const CopyPiece piece = {.copy = {first.options.target, element_bytes, axes}, .from = view.start() * element_bytes};
  Offer offer = piece.copy.is_one_run() ? Offer{.kernel = "view", .prepare = nullptr, .view_offset = piece.from}
                                        : OfferCopies(piece.copy.transposes() ? "transpose" : "copy", {piece});
  offer.node_count = last.index + 1 - first.index;
  offer.inputs = {first.node().inputs[0]};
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
  StridedView view(site.input(0).type.shape);
  for (size_t index = site.index; index < site.index + kLongestChain; ++index) {
    const Site last = site.At(index);
    if (!view.Follow(last)) break;
    if (!last.node().op.is_view()) offers.push_back(OfferView(site, last, view));
    if (!CanChainNext(last)) break;
  }
  return offers;
}

}  // namespace bitlane::highway
