#include "kernels/reference/layout.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/reference/broadcast.h"

namespace bitlane::reference {
namespace {

// The walk's indices are the input's and the output's, from `input_start` and `output_start`.
void Copy(Walk<2> walk, ConstTensorRef input, int64_t input_start, TensorRef output, int64_t output_start) {
  constexpr Walk<2>::Indices kContiguous = {1, 1};
  if (walk.axes[0].step != kContiguous && walk.axes[0].size < walk.axes[1].size) std::swap(walk.axes[0], walk.axes[1]);
  VisitStorage(input.element, [&]<typename T>(T) {
    walk.ForEachRun([&](const auto& first, const auto run) {
      const T* from = input.As<T>() + input_start + first[0];
      T* to = output.As<T>() + output_start + first[1];
      if (run.step[0] == 1 && run.step[1] == 1) {
        std::copy_n(from, run.size, to);
      } else {
        for (int64_t i = 0; i < run.size; ++i) to[i * run.step[1]] = from[i * run.step[0]];
      }
    });
  });
}

int64_t IndexOf(std::span<const int64_t> position, const PerAxis& strides) {
  return std::inner_product(position.begin(), position.end(), strides.begin(), int64_t{0});
}

int64_t BytesOf(ElementType type, std::span<const int64_t> shape) {
  return ElementCount(shape) * static_cast<int64_t>(Traits(type).bytes);
}

}  // namespace

void Transpose(std::span<const int> permutation, ConstTensorRef input, TensorRef output) {
  const PerAxis strides = Strides(input.shape);
  PerAxis permuted = {};
  for (size_t axis = 0; axis < permutation.size(); ++axis) permuted[axis] = strides[permutation[axis]];
  Copy({output.shape, {permuted, Strides(output.shape)}}, input, 0, output, 0);
}

void Slice(std::span<const int64_t> start, std::span<const int64_t> step, ConstTensorRef input, TensorRef output) {
  if (output.count() == 0) return;
  PerAxis strides = Strides(input.shape);
  const int64_t first = IndexOf(start, strides);
  for (size_t axis = 0; axis < step.size(); ++axis) strides[axis] *= step[axis];
  Copy({output.shape, {strides, Strides(output.shape)}}, input, first, output, 0);
}

void Tile(ConstTensorRef input, TensorRef output) {
  if (output.count() == 0) return;
  // Each axis becomes two: the repeats, over which the input broadcasts, and the input's own.
  PerAxis sizes = {}, input_sizes = {};
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    sizes[2 * axis] = output.shape[axis] / input.shape[axis];
    input_sizes[2 * axis] = 1;
    sizes[2 * axis + 1] = input_sizes[2 * axis + 1] = input.shape[axis];
  }
  const size_t rank = 2 * input.shape.size();
  const std::span<const int64_t> shape(sizes.data(), rank), input_shape(input_sizes.data(), rank);
  Copy({shape, {Strides(input_shape), Strides(shape)}}, input, 0, output, 0);
}

void Fill(ConstTensorRef value, TensorRef output) {
  VisitStorage(value.element, [&]<typename T>(T) { std::fill_n(output.As<T>(), output.count(), T{*value.As<T>()}); });
}

void Place(std::span<const int64_t> start, ConstTensorRef input, TensorRef output) {
  const PerAxis strides = Strides(output.shape);
  Copy({input.shape, {Strides(input.shape), strides}}, input, 0, output, IndexOf(start, strides));
}

bool Gather(int axis, int batch_axes, ConstTensorRef input, ConstTensorRef indices, TensorRef output) {
  if (output.count() == 0) return true;
  const int64_t blocks = ElementCount(input.shape.first(axis)), rows = input.shape[axis];
  const int64_t blocks_per_batch = blocks / ElementCount(input.shape.first(batch_axes));
  const int64_t picks = ElementCount(indices.shape.subspan(batch_axes));
  const int64_t row_bytes = BytesOf(input.element, input.shape.subspan(axis + 1));
  std::byte* next = output.data;
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t first_pick = block / blocks_per_batch * picks;
    for (int64_t pick = 0; pick < picks; ++pick) {
      const int64_t row = indices.Integer(first_pick + pick);
      if (row < 0 || row >= rows) return false;
      next = std::copy_n(input.data + (block * rows + row) * row_bytes, row_bytes, next);
    }
  }
  return true;
}

bool Scatter(ConstTensorRef input, ConstTensorRef indices, ConstTensorRef rows, TensorRef output, bool* written) {
  std::copy_n(input.data, input.bytes(), output.data);
  const int64_t size = input.shape[1], count = indices.shape[1];
  const int64_t row_bytes = BytesOf(input.element, input.shape.subspan(2));
  bool valid = true;
  for (int64_t n = 0; n < input.shape[0]; ++n) {
    std::fill_n(written, size, false);
    for (int64_t i = n * count; i < (n + 1) * count; ++i) {
      const int64_t row = indices.Integer(i);
      const bool inside = row >= 0 && row < size;
      valid &= inside && !std::exchange(written[row], true);
      if (inside) std::copy_n(rows.data + i * row_bytes, row_bytes, output.data + (n * size + row) * row_bytes);
    }
  }
  return valid;
}

}  // namespace bitlane::reference
