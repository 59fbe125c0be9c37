#pragma once

#include <cstddef>
#include <cstdint>

#include "base/requantization.h"

namespace bitlane::highway {

inline constexpr size_t kMostLanes = 16;

// A panel is as many channels as a vector has 32-bit lanes.
struct FixedPanel {
  // The parts of FixedScale that the panel needs.
  enum Form : uint8_t { kPlain, kSignTerm, kFull, kFormCount };

  uint64_t multiplier[2][kMostLanes / 2];  // Those of the even channels, then of the odd.
  uint64_t addend[2][kMostLanes / 2];
  int32_t right_shift[kMostLanes];
  uint32_t left_shift[kMostLanes];
  uint32_t sign_mask[kMostLanes];
  uint32_t flip[kMostLanes];  // kUnsignedOffset; or its complement, which also turns a value v into -v - 1.
};

struct FloatPanel {
  float high[kMostLanes], low[kMostLanes], addend[kMostLanes], negative_addend[kMostLanes];
};

// The FixedScale, the FloatScale or the factor of Rounding::kFloat64 of each channel.
union alignas(64) PanelScales {
  FixedPanel fixed;
  FloatPanel floats;
  double factors[kMostLanes];
};

// Which of those a panel has, if any.
enum class ScaleForm : uint8_t { kNone, kFixed, kFloats, kFloat64 };

// The kernels go four rows at a time, and one loads from an element further on. So they may read this far past the
// sums.
inline constexpr size_t kVectorsPastSums = 5;

// A panel of sums, and the place of its results in a row-major tensor.
struct PanelOutput {
  const int32_t* sums;  // [rows][lanes], aligned. Readable up to one vector past the next multiple of four rows.
  size_t rows;
  size_t channels;  // At most `lanes`. Nothing past them is written.
  std::byte* output;
  size_t row_bytes;
};

// The place of a block of results, for a microkernel that requantizes its sums in registers.
struct ByteOutput {
  const PanelScales* scales = nullptr;  // FloatPanels, by panel. If null, the microkernel stores its sums instead.
  const Requantization* requantization = nullptr;
  bool heeds_sign = false;     // Whether `negative_addend` matters.
  std::byte* first = nullptr;  // The block's first channel in its first row.
  size_t row_bytes = 0;
  size_t channels = 0;  // Nothing past them is written.
};

// Whether microkernels can do that for up to four panels side by side. AVX2 lacks the registers for more than two, and
// the masks for a part of them.
constexpr bool CanStoreBytes(size_t channels, size_t lanes) { return lanes == 16 || channels == 2 * lanes; }

// The sums of consecutive panels in one row, and the place of their results.
struct RowOutput {
  const int32_t* sums;  // Aligned, in whole vectors.
  size_t channels;      // Nothing past them is written.
  std::byte* output;
  const ScaleForm* forms;  // By panel; none is kNone.
  const PanelScales* scales;
};

struct OutputKernels {
  // Exact wherever the scales are.
  using Requantize = void(const PanelScales& scales, const Requantization& requantization, const PanelOutput& panel);

  // By FixedScale, from sums to which kUnsignedOffset was added.
  Requantize* to_8_bits[FixedPanel::kFormCount];
  Requantize* to_int16[FixedPanel::kFormCount];
  Requantize* to_int32[FixedPanel::kFormCount];

  // By FloatScale, from plain sums: first ignoring `negative_addend`, then heeding it. Null except from AVX2 on.
  Requantize* to_8_bits_by_floats[2];
  bool floats_need_rounding_down;  // Whether the thread must round down, since their instructions cannot say so.

  // Under Rounding::kFloat64, from plain sums.
  Requantize *to_8_bits_by_float64, *to_int16_by_float64;

  // Any mix of those forms along one row, to 8, 16 or 32 bits.
  void (*requantize_row)(const Requantization& requantization, const RowOutput& row);

  // Stores the sums as int32.
  void (*copy)(const PanelOutput& panel);

  // Makes a panel of sums from one vector of each row of a matrix, plus `initial`.
  void (*extract_panel)(const int32_t* matrix, size_t rows, size_t row_stride, const int32_t* initial, int32_t* sums);
};

const OutputKernels& OutputKernelsFor(int64_t target);

}  // namespace bitlane::highway
