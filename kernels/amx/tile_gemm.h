#pragma once

#include <cstddef>
#include <cstdint>

// A matrix product of bytes on Intel's Advanced Matrix Extensions.
namespace bitlane::amx {

// A tile is 16 rows of 64 bytes: of the left operand, 16 quads deep; of the weights, 16 quads by 16 channels.
inline constexpr size_t kTileSize = 16;

// Below these VNNI is as fast. A tile takes as long however few of its rows are used, and loading and storing one of
// sums costs as much as about ten quads with VNNI.
inline constexpr size_t kLeastRows = 6, kLeastQuads = 11;

// Whether the CPU has the tiles, the operating system grants them to this process, and a trial product is right.
bool IsAvailable();

// The calling thread may multiply while this lives.
class TileScope {
 public:
  TileScope();
  ~TileScope();
  TileScope(const TileScope&) = delete;
  TileScope& operator=(const TileScope&) = delete;
};

// The rows and the depth are rounded up to whole tiles. As far as that goes, the rows are readable, the sums are
// writable, and the weights are zero.
struct TileProduct {
  const std::byte* rows;
  size_t row_bytes, row_count;
  bool signed_rows;  // Whether they hold int8, and not uint8.
  size_t quads;
  const int8_t* weights;  // [panels][quads][16 channels][4]
  size_t panel_bytes, panels;
  const int32_t* initial;    // [panels][16]
  const int32_t* row_terms;  // By row; or null.
  int32_t* sums;             // [panels][rows][16], aligned.
  size_t panel_sums;         // From one panel to the next.
  const int8_t* upcoming;    // Weights to prefetch meanwhile, as many as these; or null.
};

// sums = initial + row_terms + rows * weights, modulo 2^32. Exact for all values.
void Multiply(const TileProduct& product);

}  // namespace bitlane::amx
