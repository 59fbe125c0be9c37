#pragma once

#include <cstddef>
#include <cstdint>

// Winograd's F(4x4, 3x3) in integers. A *tile* of 4x4 outputs comes from 6x6 inputs through 36 products for each pair
// of channels, one at each *point*, where the direct sum takes 144.
//
// Along one axis, with inputs d, weights g and m = (G g) * (B d) point by point, the four sums times 24 are A m:
//
//       4  0 -5  0  1  0          1  0  0
//       0 -4 -4  1  1  0          1  1  1          6 -4 -4  1  1  0
//   B = 0  4 -4 -1  1  0      G = 1 -1  1      A = 0 -4  4  2 -2  0
//       0 -2 -1  2  1  0          1  2  4          0 -4 -4  4  4  0
//       0  2 -1 -2  1  0          1 -2  4          0 -4  4  8 -8 24
//       0  4  0 -5  0  1          0  0  1
//
// The factors of A's columns may move into G's rows. Down the image, (6, -4, -4, 1, 1, 6) do, which is less work.
//
// Why it is exact:
// - B's rows add up to at most 10 in magnitude, so inputs within 128 of zero are within 12,800 after both axes. G's add
//   up to at most 12 down and 7 across, so weights within 255 are within 21,420. Both fit int16.
// - All that follows is additions and multiplications modulo 2^32, so it gives 576 times each sum, modulo 2^32.
// - 576 is 64 * 9, and 9 has an inverse modulo 2^32. That leaves 64 times the sum, which is the true value if the sum
//   is below 2^25 in magnitude. MostWinogradChannels ensures that.
namespace bitlane::highway {

inline constexpr size_t kWinogradPoints = 36, kWinogradSide = 4;
inline constexpr size_t kGroupTiles = 6, kWinogradPanels = 2;  // Of the microkernel.

// How many input channels may be summed in one go.
constexpr size_t MostWinogradChannels(int64_t largest_weight) {
  return static_cast<size_t>(((int64_t{1} << 25) - 1) / (largest_weight * 128 * 9));
}

// Consecutive tiles along a line.
struct WinogradInputs {
  const int16_t* input;  // Six lines, readable for a vector past their end.
  size_t pixel_pitch, line_pitch;
  size_t first_tile, tiles;  // In `points`.
  size_t channels;
  int16_t* points;     // [groups][points][kGroupTiles][point_pitch], aligned.
  size_t point_pitch;  // Whole vectors.
};

struct WinogradWeights {
  const int8_t* panels;  // At the first tap's first quad (gemm_kernels.h).
  size_t panel_bytes, panel_count, tap_bytes, quads;
  int16_t zero_point;
  int8_t* points;  // [points][pairs of channels][kWinogradPanels] aligned vectors of int16.
  size_t point_bytes;
};

// One group of tiles, by one or two panels.
struct WinogradProduct {
  const int16_t* inputs;
  size_t point_pitch, tiles;
  const int8_t* weights;
  size_t point_bytes, panels, quads;
  int32_t* products;       // Scratch for [points][kGroupTiles][kWinogradPanels] aligned vectors.
  const int32_t* initial;  // [panels][lanes]; or null to add to what `sums` holds.
  int32_t* sums;           // [panels][kWinogradSide] lines of [tiles][kWinogradSide] aligned vectors.
  size_t line_sums;        // From one of those lines to the next.
  const int8_t* upcoming;  // Weights to prefetch meanwhile.
  size_t point_lines;      // How many cache lines of them, for each point.
};

struct WinogradKernels {
  void (*transform_inputs)(const WinogradInputs& inputs);
  void (*transform_weights)(const WinogradWeights& weights);
  void (*multiply)(const WinogradProduct& product);
};

const WinogradKernels& WinogradKernelsFor(int64_t target);

}  // namespace bitlane::highway
