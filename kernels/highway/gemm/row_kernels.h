#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/highway/gemm/gemm_kernels.h"

// Kernels that put a matrix product's left operand in a RowForm. They read nothing past their input, and may write up
// to two vectors past their output.
namespace bitlane::highway {

// When bytes are too large for sums in 16 bits. A half-run is the bytes that one such sum multiplies (see RowForm).
struct ByteLimits {
  int16_t half_run;  // The most that a half-run's bytes may add up to.
  uint8_t byte;      // Greater bytes stand for negative values, 256 lower.
};

// Which vectors of converted bytes break the limits.
struct Excess {
  size_t vectors = 0;    // Their offsets are listed elsewhere.
  size_t half_runs = 0;  // How many of their half-runs do.
};

struct RowKernels {
  // to[i] = from[i] - offset, modulo 256. The two may be the same.
  void (*to_bytes)(const uint8_t* from, size_t count, uint8_t offset, uint8_t* to);

  // By byte form: the same, listing the vectors that break the limits in `offsets`, which has room for all and one.
  Excess (*to_checked_bytes[3])(const uint8_t* from, size_t count, uint8_t offset, ByteLimits limits, uint8_t* to,
                                uint32_t* offsets);

  // By byte form: keeps those of the listed vectors that break the limits.
  Excess (*check_again[3])(const uint8_t* bytes, ByteLimits limits, std::span<uint32_t> offsets);

  // By byte form: zeroes bytes of the listed vectors until the limits hold, and records them, ordered by row. Returns
  // the end of the outliers, which number at most two for each quad of each half-run that broke the limits.
  Outlier* (*take_outliers[3])(uint8_t* bytes, ByteLimits limits, std::span<const uint32_t> offsets, uint32_t row_bytes,
                               Outlier* outliers);

  // As to_checked_bytes and take_outliers, for RowForm::kSignedBytes. Its half-run is a pair, whose sum is limited in
  // magnitude. A byte also breaks the limits if reading it as int8 does not give what it stands for.
  Excess (*to_checked_signed)(const uint8_t* from, size_t count, uint8_t offset, ByteLimits limits, uint8_t* to,
                              uint32_t* offsets);
  Outlier* (*take_signed_outliers)(uint8_t* bytes, ByteLimits limits, std::span<const uint32_t> offsets,
                                   uint32_t row_bytes, Outlier* outliers);

  // Splits from[i] - offset, modulo 256, as RowForm::kNibbles. `count` is a multiple of 4.
  void (*to_nibbles)(const uint8_t* from, size_t count, uint8_t offset, uint8_t* to);

  // sums[row] = the sum of the row's bytes, each less `offset` modulo 256. `row_bytes` is a multiple of 4.
  void (*sum_rows)(const uint8_t* from, size_t rows, size_t row_bytes, uint8_t offset, int32_t* sums);

  // to[i] = (from[i] + wrapping, modulo 256) - offset, as RowForm::kWords. `count` is a multiple of 4.
  void (*bytes_to_words)(const uint8_t* from, size_t count, uint8_t wrapping, int16_t offset, int16_t* to);

  // Copies int16 values as RowForm::kWords.
  void (*reorder_words)(const int16_t* from, size_t count, int16_t* to);

  // Splits int16 values as RowForm::kBytePlanes. Both planes are aligned, and are written in whole vectors.
  void (*to_planes)(const int16_t* from, size_t count, int8_t* high, int8_t* low);

  // sums[i] += 256 * high[i], modulo 2^32, in whole aligned vectors.
  void (*add_high_sums)(const int32_t* high, size_t count, int32_t* sums);
};

const RowKernels& RowKernelsFor(int64_t target);

}  // namespace bitlane::highway
