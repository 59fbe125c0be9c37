#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace bitlane {

// A sequence of places in a tensor, in elements: those that nested loops over `axes` visit, starting from `offset`. A
// chain of transposes, slices, reshapes and broadcasts is one such view, and so needs no copy.
struct StridedView {
  struct Axis {
    int64_t size, stride;  // The size is at least 1. A slice that steps backwards has a negative stride.
    friend bool operator==(const Axis&, const Axis&) = default;
  };

  int64_t offset = 0;
  std::vector<Axis> axes = {};  // Outermost first.

  int64_t count() const {
    int64_t count = 1;
    for (const Axis& axis : axes) count *= axis.size;
    return count;
  }

  int64_t At(int64_t index) const {
    int64_t place = offset;
    for (size_t i = axes.size(); i-- > 0; index /= axes[i].size) place += index % axes[i].size * axes[i].stride;
    return place;
  }

  // The length of the runs in which the place stays the same.
  int64_t repeats() const {
    int64_t repeats = 1;
    for (size_t i = axes.size(); i > 0 && axes[i - 1].stride == 0; --i) repeats *= axes[i - 1].size;
    return repeats;
  }

  // Divides `count` places from `first` on into evenly spaced runs, and calls visit(how many came before, the run's
  // first place, its Axis) for each.
  template <typename Visit>
  void ForEachRun(int64_t first, int64_t count, Visit visit) const {
    const Axis inner = axes.empty() ? Axis{1, 0} : axes.back();
    for (int64_t done = 0, size = 0; done < count; done += size) {
      size = std::min(count - done, inner.size - (first + done) % inner.size);
      visit(done, At(first + done), Axis{size, inner.stride});
    }
  }

  friend bool operator==(const StridedView&, const StridedView&) = default;
};

}  // namespace bitlane
