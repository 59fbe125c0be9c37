#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "kernels/highway/requantize/output_stage.h"
#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane::highway {

// An OutputStage for a flat array of int32 sums with one scale.
class FlatOutput {
 public:
  FlatOutput(int64_t target, ChannelSums sums, const Requantization& requantization)
      : lanes_(ProfileOf(target).lanes),
        stage_(target, std::vector(lanes_, sums), ElementType::kInt32, requantization) {}

  // Calls compute(first, count, initial, sums) piece by piece, and stores the results. It sets `count` aligned sums
  // to `initial` plus their values, and may fill its last vector. It uses no floats.
  template <typename Compute>
  void Run(size_t count, std::byte* output, Compute compute) const {
    const OutputStage::Writer writer(stage_);
    constexpr size_t kPiece = 1024;
    alignas(64) int32_t sums[kPiece + 5 * kMostLanes];
    const size_t element_bytes = stage_.element_bytes(), row_bytes = lanes_ * element_bytes;
    for (size_t first = 0; first < count; first += kPiece) {
      const size_t size = std::min(kPiece, count - first), rest = size & (lanes_ - 1), whole = size - rest;
      compute(first, size, *stage_.initial(0), sums);
      writer.Store(0, sums, static_cast<uint32_t>(whole) / static_cast<uint32_t>(lanes_),
                   output + first * element_bytes, row_bytes);
      if (rest == 0) continue;
      int64_t last[kMostLanes];
      writer.Store(0, sums + whole, 1, reinterpret_cast<std::byte*>(last), row_bytes);
      std::memcpy(output + (first + whole) * element_bytes, last, rest * element_bytes);
    }
  }

 private:
  size_t lanes_;
  OutputStage stage_;
};

}  // namespace bitlane::highway
