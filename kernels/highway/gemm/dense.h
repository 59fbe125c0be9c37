#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/aligned_buffer.h"
#include "kernels/highway/gemm/gemm.h"
#include "kernels/highway/requantize/output_stage.h"

// A fully connected layer: a Gemm and its OutputStage, block by block while the sums are in L1.
namespace bitlane::highway {

// The output stage for weights with these sums. `weights` is empty if they come at run time; the Gemm must then need no
// folding. Unless `accumulator` is int32, a Gemm of 8-bit inputs takes words only.
OutputStage MakeDenseStage(const Gemm& gemm, std::span<const WeightSums> weights, std::span<const int64_t> bias,
                           ElementType accumulator, std::optional<Requantization> requantization);

// A whole number of cache lines.
size_t DenseScratchBytes(const Gemm& gemm);

inline constexpr size_t kMostDenseRows = 8 * kBlockRows;

// Weights that are used again and again need no prefetching, and going to and fro finds more of them still in cache.
enum class PanelOrder : uint8_t { kPrefetching, kForwards, kBackwards };

struct DenseCall {
  PreparedRows rows;  // At most kMostDenseRows.
  const int8_t* packed;
  Range panels;
  std::byte* output;  // Channel 0 of the first row.
  size_t row_bytes;
  std::byte* scratch;
  PanelOrder order = PanelOrder::kPrefetching;
};

void RunDense(const Gemm& gemm, const OutputStage& stage, const DenseCall& call);

}  // namespace bitlane::highway
