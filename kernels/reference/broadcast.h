// Walks several tensors in step, as broadcasting, reductions and layout changes do.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>

#include "base/tensor_ref.h"

namespace bitlane::reference {

// One number for each axis of a walk. Tiling walks two axes for each of a tensor's.
using PerAxis = std::array<int64_t, size_t{2} * kMaxRank>;

// How many elements apart the neighbours along each axis are, when `shape` is broadcast to `rank` axes.
inline PerAxis Strides(std::span<const int64_t> shape, size_t rank) {
  PerAxis strides = {};
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    strides[rank - shape.size() + axis] = shape[axis] == 1 ? 0 : stride;
  }
  return strides;
}

inline PerAxis Strides(std::span<const int64_t> shape) { return Strides(shape, shape.size()); }

// The positions of a shape in row-major order, each as an index into N tensors.
template <size_t N>
struct Walk {
  using Indices = std::array<int64_t, N>;
  struct Axis {
    int64_t size = 1;
    Indices step = {};
  };

  // Merges the axes that every tensor crosses at an even pace, so that runs are as long as can be.
  Walk(std::span<const int64_t> shape, const std::array<PerAxis, N>& strides) : empty(ElementCount(shape) == 0) {
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (shape[axis] == 1) continue;
      Axis next = {.size = shape[axis]};
      bool even = rank > 0;
      for (size_t t = 0; t < N; ++t) {
        next.step[t] = strides[t][axis];
        even = even && next.step[t] == axes[rank - 1].step[t] * axes[rank - 1].size;
      }
      if (even) {
        axes[rank - 1].size *= next.size;
      } else {
        axes[rank++] = next;
      }
    }
  }

  // Calls visit(first indices, axes[0]) for each run along the innermost axis.
  template <typename Visit>
  void ForEachRun(Visit visit) const {
    if (empty) return;
    PerAxis position = {};
    Indices first = {};
    for (size_t axis = 0; axis < rank || axis == 0;) {
      visit(first, axes[0]);
      for (axis = 1; axis < rank; ++axis) {
        const bool wraps = ++position[axis] == axes[axis].size;
        for (size_t t = 0; t < N; ++t) first[t] += axes[axis].step[t] * (wraps ? 1 - axes[axis].size : 1);
        if (!wraps) break;
        position[axis] = 0;
      }
    }
  }

  std::array<Axis, PerAxis{}.size()> axes = {};  // Innermost first.
  size_t rank = 0;
  bool empty;
};

// Calls visit(index, index into each operand...) for each element of `shape`, to which the operands' shapes broadcast.
template <typename Visit, typename... Shapes>
void ForEachBroadcast(std::span<const int64_t> shape, Visit visit, const Shapes&... operands) {
  int64_t index = 0;
  const Walk<sizeof...(Shapes)> walk(shape, {Strides(operands, shape.size())...});
  walk.ForEachRun([&](auto indices, const auto& run) {
    for (int64_t i = 0; i < run.size; ++i, ++index) {
      std::apply([&](auto... operand) { visit(index, operand...); }, indices);
      for (size_t t = 0; t < indices.size(); ++t) indices[t] += run.step[t];
    }
  });
}

}  // namespace bitlane::reference
