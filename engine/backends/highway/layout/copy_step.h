#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "engine/dispatch/backend.h"
#include "kernels/highway/layout/strided_copy.h"

namespace bitlane::highway {

// Threads share a copy in units of about this size, whose source and destination fit L2 with room to spare.
inline constexpr size_t kCopyUnitBytes = size_t{32} << 10;

// A box of a step's output, and where it comes from. Offsets are in bytes.
struct CopyPiece {
  StridedCopy copy;
  size_t input = 0;  // Among the step's inputs.
  size_t from = 0, to = 0;
  size_t fill_bytes = 0;  // Unless 0, the copy fills, and the input is one element of this size.
};

// The loops of a box of these sizes, where source and destination are dense tensors of the other two shapes.
std::vector<CopyAxis> BoxAxes(size_t element_bytes, const Shape& box, const Shape& source, const Shape& destination);

// A step that copies disjoint pieces, but for any that already lies in its place.
Offer OfferCopies(const CpuProfile& cpu, std::string kernel, std::vector<CopyPiece> pieces);

}  // namespace bitlane::highway
