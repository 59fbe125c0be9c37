// Moves elements of any type, a contiguous run at a time. Shapes agree as graph/ops/layout.h describes.
#pragma once

#include <cstdint>
#include <span>

#include "base/tensor_ref.h"

namespace bitlane::reference {

void Transpose(std::span<const int> permutation, ConstTensorRef input, TensorRef output);
void Slice(std::span<const int64_t> start, std::span<const int64_t> step, ConstTensorRef input, TensorRef output);
void Tile(ConstTensorRef input, TensorRef output);

// Sets every element to the one element of `value`.
void Fill(ConstTensorRef value, TensorRef output);

// Overwrites the part of the output that begins at `start` and has the input's shape.
void Place(std::span<const int64_t> start, ConstTensorRef input, TensorRef output);

// Returns false, with the output unfinished, at an index that is out of range.
bool Gather(int axis, int batch_axes, ConstTensorRef input, ConstTensorRef indices, TensorRef output);

// Sets output[n, indices[n, w]] to rows[n, w], over a copy of the input. Returns whether the indices were in range and
// distinct; one that is out of range is skipped. `written` is scratch memory with a flag for each of input.shape[1].
bool Scatter(ConstTensorRef input, ConstTensorRef indices, ConstTensorRef rows, TensorRef output, bool* written);

}  // namespace bitlane::reference
