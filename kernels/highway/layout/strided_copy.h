#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/effort.h"
#include "kernels/highway/layout/copy_kernels.h"

namespace bitlane::highway {

// Copies an element for each position in a box, between two layouts that strides describe. Axes that continue one
// another are merged, contiguous runs move whole, and short runs that change places are transposed in vectors. It
// touches no other byte. Source and destination must not overlap.
class StridedCopy {
 public:
  // `axes` go from the destination's outermost inwards, and none is empty. If it `fills`, the source is a pattern of
  // kFillPatternBytes, and its strides are ignored.
  StridedCopy(int64_t target, size_t element_bytes, const std::vector<CopyAxis>& axes, bool fills = false);

  size_t bytes() const { return bytes_; }
  bool is_one_run() const { return block_.run == bytes_ && !block_.fills; }
  bool transposes() const { return transposes_; }
  Effort effort() const;  // Without the traffic beyond L1.

  void Run(const std::byte* from, std::byte* to) const {
    loops_.empty() ? kernel_(block_, from, to) : Loop(0, 0, loops_[0].size, from, to);
  }

  // The same in `parts` disjoint parts, some of which may be empty.
  void RunPart(const std::byte* from, std::byte* to, size_t part, size_t parts) const;

 private:
  void Loop(size_t level, size_t begin, size_t end, const std::byte* from, std::byte* to) const;

  CopyBlock block_;
  std::vector<CopyAxis> loops_;  // Around the block, outermost first.
  CopyFn* kernel_ = nullptr;
  size_t bytes_;
  bool transposes_ = false;
};

}  // namespace bitlane::highway
