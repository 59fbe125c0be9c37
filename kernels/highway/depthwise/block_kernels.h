#pragma once

#include <cstddef>
#include <cstdint>

#include "base/requantization.h"

// Microkernels for a depthwise filter over bytes. Each does one *block*: as many channels as a vector has bytes. It
// loads a vector for each tap, interleaves those of two or four taps so that one instruction adds up their products,
// and requantizes the sums in registers.
//
// Interleaving works within 128 bits, so lane l of a block's four vectors of sums v holds its channel
// 16 * (l / 4) + 4 * v + l % 4. Narrowing to bytes works within 128 bits too, and restores the order for nothing.
namespace bitlane::highway {

// Either way, each group of taps has four vectors of weights.
enum class TapGroup : uint8_t {
  // Two taps, for vpmaddubsw. A weight is split into the small digits of high * base + low, whose products are summed
  // apart in 16 bits, over several groups. The vectors hold the low and the high digits for bytes 0 to 7 of each 128
  // bits, then those for bytes 8 to 15.
  kDigitPairs,
  // Four taps, for dot products. Vector v holds the weights for the sums v.
  kQuads,
};

constexpr size_t TapsOf(TapGroup group) { return group == TapGroup::kQuads ? 4 : 2; }

// A block's constants are arrays of four vectors each, in the order of the sums: int32 initial sums, then FloatScales.
enum BlockConstant : uint8_t { kInitialSums, kHighScale, kLowScale, kAddend, kNegativeAddend, kBlockConstantCount };

// What a block has of the model.
struct BlockOperands {
  const int8_t* weights;                 // Aligned.
  const int32_t* constants;              // Aligned.
  const Requantization* requantization;  // Null if the sums are stored.
};

// One block, at a grid of positions.
struct DepthwiseBlock {
  const uint8_t* input;
  size_t input_step, input_line_step;  // Bytes from one position to the next, and from one line of them to the next.
  const uint32_t* tap_offsets;         // In bytes from a position; for whole groups, in which extra taps weigh 0.
  size_t groups;
  int16_t base;
  size_t groups_per_sum;  // How many groups' products with digits are sure to fit 16 bits. At least 5.
  BlockOperands operands;
  size_t lines, positions;
  size_t last_channels;  // How many channels of each line's last position are stored, if they are stored as bytes.
  std::byte* output;
  size_t output_step, output_line_step;
};

// What a microkernel stores.
enum class BlockResult : uint8_t {
  kSums,         // int32, in the order of the channels.
  kBytes,        // Ignoring kNegativeAddend. Only where the OutputStage has FloatScales, within one of its Writers.
  kSignedBytes,  // Heeding it.
};

using FilterBlock = void(const DepthwiseBlock& block);

FilterBlock* FilterBlockFor(int64_t target, TapGroup group, size_t taps, BlockResult result);

}  // namespace bitlane::highway
