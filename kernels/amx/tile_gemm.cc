#include "kernels/amx/tile_gemm.h"

#if defined(__x86_64__) && defined(__linux__)

#include <cpuid.h>
#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <type_traits>
#include <vector>

// In assembly, since GCC's intrinsics for these instructions do not declare the memory that they touch.
namespace bitlane::amx {
namespace {

constexpr size_t kRowBytes = 64, kTileBytes = kTileSize * kRowBytes;

// Tiles 0 to 3 hold sums, 4 and 5 rows, 6 and 7 weights.
constexpr int kRows = 4, kWeights = 6;

struct alignas(64) TileConfiguration {
  uint8_t palette = 1;
  uint8_t reserved[15] = {};
  uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};

template <int kTile>
void Load(const void* from, size_t stride) {
  asm volatile("tileloadd (%0,%1,1), %%tmm%c2" ::"r"(from), "r"(stride), "i"(kTile) : "memory");
}

template <int kTile>
void Store(void* to) {
  asm volatile("tilestored %%tmm%c2, (%0,%1,1)" ::"r"(to), "r"(kRowBytes), "i"(kTile) : "memory");
}

template <bool kSignedRows, int kRow, int kPanel>
void AddProducts() {
  constexpr int kSums = 2 * kRow + kPanel;
  if constexpr (kSignedRows) {
    asm volatile("tdpbssd %%tmm%c0, %%tmm%c1, %%tmm%c2" ::"i"(kWeights + kPanel), "i"(kRows + kRow), "i"(kSums));
  } else {
    asm volatile("tdpbusd %%tmm%c0, %%tmm%c1, %%tmm%c2" ::"i"(kWeights + kPanel), "i"(kRows + kRow), "i"(kSums));
  }
}

// One or two tiles of rows by one or two panels.
template <bool kSignedRows, bool kTwoRows, bool kTwoPanels>
void MultiplyTiles(const TileProduct& product, size_t row_tile, size_t panel) {
  const size_t row_bytes = product.row_bytes, panel_bytes = product.panel_bytes;
  const int32_t* initial = product.initial + panel * kTileSize;
  Load<0>(initial, 0);
  if (kTwoPanels) Load<1>(initial + kTileSize, 0);
  if (kTwoRows) Load<2>(initial, 0);
  if (kTwoRows && kTwoPanels) Load<3>(initial + kTileSize, 0);

  const std::byte* rows = product.rows + row_tile * kTileSize * row_bytes;
  const int8_t* weights = product.weights + panel * panel_bytes;
  // The first two pairs of row tiles each prefetch one upcoming panel.
  const int8_t* upcoming =
      product.upcoming == nullptr || row_tile >= 4 ? nullptr : product.upcoming + (panel + row_tile / 2) * panel_bytes;
  for (size_t quad = 0, quads = product.quads; quad < quads;
       quad += kTileSize, rows += kRowBytes, weights += kTileBytes) {
    Load<kRows>(rows, row_bytes);
    Load<kWeights>(weights, kRowBytes);
    AddProducts<kSignedRows, 0, 0>();
    if (kTwoPanels) {
      Load<kWeights + 1>(weights + panel_bytes, kRowBytes);
      AddProducts<kSignedRows, 0, 1>();
    }
    if (kTwoRows) {
      Load<kRows + 1>(rows + kTileSize * row_bytes, row_bytes);
      AddProducts<kSignedRows, 1, 0>();
      if (kTwoPanels) AddProducts<kSignedRows, 1, 1>();
    }
    if (upcoming == nullptr) continue;
    for (size_t line = 0; line < kTileSize; ++line, upcoming += kRowBytes) __builtin_prefetch(upcoming, 0, 2);
  }

  constexpr size_t kTileSums = kTileSize * kTileSize;
  int32_t* sums = product.sums + panel * product.panel_sums + row_tile * kTileSums;
  Store<0>(sums);
  if (kTwoPanels) Store<1>(sums + product.panel_sums);
  if (kTwoRows) Store<2>(sums + kTileSums);
  if (kTwoRows && kTwoPanels) Store<3>(sums + product.panel_sums + kTileSums);
}

template <bool kSignedRows, bool kTwoPanels>
void MultiplyPanels(const TileProduct& product, size_t panel) {
  const size_t row_tiles = (product.row_count + kTileSize - 1) / kTileSize;
  size_t tile = 0;
  for (; tile + 2 <= row_tiles; tile += 2) MultiplyTiles<kSignedRows, true, kTwoPanels>(product, tile, panel);
  if (tile < row_tiles) MultiplyTiles<kSignedRows, false, kTwoPanels>(product, tile, panel);
}

template <bool kSignedRows>
void MultiplyAllPanels(const TileProduct& product) {
  size_t panel = 0;
  for (; panel + 2 <= product.panels; panel += 2) MultiplyPanels<kSignedRows, true>(product, panel);
  if (panel < product.panels) MultiplyPanels<kSignedRows, false>(product, panel);
}

// It comes after all the products, so that few of its loads wait for a tile to be stored.
__attribute__((target("avx512f"))) void AddRowTerms(const TileProduct& product) {
  const int32_t* const terms = product.row_terms;
  for (size_t panel = 0, rows = product.row_count; panel < product.panels; ++panel) {
    int32_t* sums = product.sums + panel * product.panel_sums;
    for (size_t row = 0; row < rows; ++row, sums += kTileSize)
      _mm512_store_si512(sums, _mm512_add_epi32(_mm512_load_si512(sums), _mm512_set1_epi32(terms[row])));
  }
}

// Two tiles by two, of bytes over their whole range.
template <typename Input>
bool PassesTrial() {
  constexpr size_t kSize = 2 * kTileSize;
  std::vector<Input> rows(2 * kTileBytes);
  std::vector<int8_t> weights(2 * kTileBytes);
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i] = static_cast<Input>(i * i / 3);
    weights[i] = static_cast<int8_t>(i * i / 7);
  }
  const std::vector<int32_t> initial(kSize, 1);
  alignas(kRowBytes) int32_t sums[kSize * kSize] = {};
  const TileScope scope;
  Multiply({.rows = reinterpret_cast<const std::byte*>(rows.data()),
            .row_bytes = kRowBytes,
            .row_count = kSize,
            .signed_rows = std::is_signed_v<Input>,
            .quads = kTileSize,
            .weights = weights.data(),
            .panel_bytes = kTileBytes,
            .panels = 2,
            .initial = initial.data(),
            .row_terms = nullptr,
            .sums = sums,
            .panel_sums = kSize * kTileSize,
            .upcoming = nullptr});
  for (size_t i = 0; i < kSize * kSize; ++i) {
    const size_t panel = i / (kSize * kTileSize), row = i / kTileSize % kSize, lane = i % kTileSize;
    int32_t want = 1;
    for (size_t k = 0; k < kRowBytes; ++k)
      want += rows[row * kRowBytes + k] * weights[panel * kTileBytes + k / 4 * kRowBytes + lane * 4 + k % 4];
    if (sums[i] != want) return false;
  }
  return true;
}

}  // namespace

bool IsAvailable() {
  constexpr unsigned kTileAndInt8 = 3U << 24;
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (edx & kTileAndInt8) == kTileAndInt8 &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0 && PassesTrial<uint8_t>() && PassesTrial<int8_t>();
}

TileScope::TileScope() {
  static constexpr TileConfiguration kConfiguration;
  asm volatile("ldtilecfg %0" ::"m"(kConfiguration));
}

TileScope::~TileScope() { asm volatile("tilerelease"); }

void Multiply(const TileProduct& product) {
  product.signed_rows ? MultiplyAllPanels<true>(product) : MultiplyAllPanels<false>(product);
  if (product.row_terms != nullptr) AddRowTerms(product);
}

}  // namespace bitlane::amx

#else

namespace bitlane::amx {

bool IsAvailable() { return false; }
TileScope::TileScope() = default;
TileScope::~TileScope() = default;
void Multiply(const TileProduct& /*product*/) {}

}  // namespace bitlane::amx

#endif
