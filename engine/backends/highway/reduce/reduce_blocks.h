#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/aligned_buffer.h"
#include "base/strided_view.h"
#include "base/tensor_ref.h"
#include "engine/dispatch/backend.h"
#include "kernels/highway/reduce/reduce_block.h"

namespace bitlane::highway {

// A reduction over any axes as ReduceBlocks. Neighbouring axes that are both reduced or both kept count as one. The
// innermost of either sort make up a block, and the others are loops around it.
class ReduceBlocks {
 public:
  // The most results in a unit of work.
  static constexpr int64_t kMostResults = 1024;

  ReduceBlocks(const TensorType& input, std::span<const int> axes);

  ReduceLayout layout() const { return layout_; }
  int64_t elements() const { return length_ * outer_.count(); }  // Of each result.
  int64_t units() const { return DivideUp(results_.count(), unit_); }

  // For a kernel that takes `instructions` for a vector of elements and `per_row` to combine its lanes.
  Effort EffortOf(const Site& site, double instructions, double per_row) const;

  // Calls visit(first result, count) for each unit in [begin, end).
  template <typename Visit>
  void ForEachUnit(int64_t begin, int64_t end, Visit visit) const {
    const int64_t all = results_.count();
    for (int64_t first = begin * unit_; first < std::min(end * unit_, all); first += unit_) {
      visit(first, std::min(unit_, all - first));
    }
  }

  // Divides `count` results from `first` on into runs. For each in turn it calls start(how many came before, its size),
  // and then visit(how many came before, block) for its blocks, in the order of their elements.
  template <typename Start, typename Visit>
  void ForEachBlock(const std::byte* input, int64_t first, int64_t count, Start start, Visit visit) const {
    results_.ForEachRun(first, count, [&](int64_t done, int64_t place, StridedView::Axis run) {
      start(done, run.size);
      for (int64_t i = 0, blocks = outer_.count(); i < blocks; ++i) {
        visit(done, ReduceBlock{input + (place + outer_.At(i)) * element_bytes_, input + bytes_,
                                static_cast<size_t>(run.size), static_cast<size_t>(length_), stride_});
      }
    });
  }

 private:
  size_t element_bytes_, bytes_;
  StridedView results_;  // The first element of each.
  StridedView outer_;    // The blocks of one result.
  ReduceLayout layout_ = kAcross;
  int64_t length_ = 1;
  size_t stride_ = 0;
  int64_t unit_;  // Results.
};

// Stores a kernel's 32-bit results as elements of `type`, wrapping integers.
template <typename Lane>
void StoreAs(ElementType type, std::span<const Lane> results, std::byte* output) {
  VisitStorage(type, [&]<typename T>(T) {
    std::ranges::transform(results, reinterpret_cast<T*>(output), [](Lane result) { return static_cast<T>(result); });
  });
}

}  // namespace bitlane::highway
