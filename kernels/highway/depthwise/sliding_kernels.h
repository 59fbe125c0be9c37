#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/highway/depthwise/block_kernels.h"

// Microkernels for a 3x3 depthwise filter in TapGroup::kQuads, each of whose groups is one line of it. They slide down
// the image, and so interleave each line of inputs once for all the outputs that it lies under: 8 shuffles for a block
// in place of 24. They read the image itself, and nothing outside its lines.
namespace bitlane::highway {

// One block, at a grid of positions.
struct SlidingBlock {
  // The lines under the grid are some of padding, then `input_lines` from `input` on, then more of padding.
  const uint8_t* input;
  size_t lines_above, input_lines, input_line_step;
  size_t line_bytes;
  uint8_t padding;

  // In bytes from the start of a line: the first position's left tap, which may lie outside the line.
  ptrdiff_t first_tap, tap_step, input_step;
  uint8_t* strips;  // Aligned scratch for 3 * (input_lines + 1) vectors.

  BlockOperands operands;
  size_t lines, positions;
  size_t channels, last_channels;  // How many are stored, if as bytes. The second is for the last position.
  std::byte* output;
  size_t output_step, output_line_step;
};

using SlideBlock = void(const SlidingBlock& block);

// An output line is `stride` lines below the one before, which is 1 or 2. Null on targets without `vpdpbusd`.
SlideBlock* SlideBlockFor(int64_t target, ElementType input, size_t stride, BlockResult result);

}  // namespace bitlane::highway
