// Concat and Pad: each input, and each margin, is a box of the output.
#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "engine/backends/highway/layout/copy_step.h"
#include "engine/backends/highway/layout/offers.h"
#include "graph/ops/layout.h"

namespace bitlane::highway {
namespace {

// The bytes between two positions along an axis.
size_t StrideBytes(const TensorType& type, size_t axis) {
  return ElementCount(std::span(type.shape).subspan(axis + 1)) * Traits(type.element).bytes;
}

CopyPiece PlaceInput(const Site& site, size_t input, size_t to) {
  const TensorType& type = site.input(input).type;
  const size_t bytes = Traits(type.element).bytes;
  return {.copy = {site.options.target, bytes, BoxAxes(bytes, type.shape, type.shape, site.output().type.shape)},
          .input = input,
          .to = to};
}

}  // namespace

Offers OfferConcat(const Site& site) {
  const int axis = site.node().op.As<ops::Concat>()->axis;
  std::vector<CopyPiece> pieces;
  std::vector<size_t> offsets;
  for (size_t i = 0, to = 0; i < site.node().inputs.size(); ++i) {
    pieces.push_back(PlaceInput(site, i, to));
    offsets.push_back(to);
    to += site.input(i).type.shape[axis] * StrideBytes(site.output().type, axis);
  }
  const bool in_runs = std::ranges::all_of(pieces, &StridedCopy::is_one_run, &CopyPiece::copy);
  Offer offer = OfferCopies(site.cpu(), "concat", std::move(pieces));
  if (in_runs) offer.input_offsets = std::move(offsets);
  return std::vector{std::move(offer)};
}

// An axis's margins span the input along the axes before it, and the output along those after it. So no element is
// written twice.
Offers OfferPad(const Site& site) {
  const ops::Pad& pad = *site.node().op.As<ops::Pad>();
  const TensorType &input = site.input(0).type, &output = site.output().type;
  const size_t element_bytes = Traits(output.element).bytes;
  std::vector<CopyPiece> pieces;
  Shape box = output.shape;
  size_t corner = 0;
  for (size_t axis = 0; axis < box.size(); ++axis) {
    const auto add_margin = [&](int64_t first, int64_t size) {
      if (size == 0) return;
      box[axis] = size;
      pieces.push_back(
          {.copy = {site.options.target, element_bytes, BoxAxes(element_bytes, box, box, output.shape), true},
           .input = 1,
           .to = corner + first * StrideBytes(output, axis),
           .fill_bytes = element_bytes});
    };
    add_margin(0, pad.before[axis]);
    add_margin(pad.before[axis] + input.shape[axis], pad.after[axis]);
    box[axis] = input.shape[axis];
    corner += pad.before[axis] * StrideBytes(output, axis);
  }
  pieces.push_back(PlaceInput(site, 0, corner));
  return std::vector{OfferCopies(site.cpu(), "pad", std::move(pieces))};
}

}  // namespace bitlane::highway
