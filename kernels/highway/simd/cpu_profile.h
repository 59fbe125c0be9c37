#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/aligned_buffer.h"
#include "kernels/highway/simd/target_traits.h"

namespace bitlane::highway {

// The kinds of work that an integer layer's time is made of. Unless it says otherwise, each is for one vector.
enum class Task : uint8_t {
  kCall,           // Entering a layer, once.
  kFarLine,        // Waiting for a cache line of weights or of a tensor that L2 cannot keep.
  kPrepare,        // Converting or checking inputs for a matrix product.
  kGatherRun,      // Starting one run of an im2col row.
  kCopy,           // Copying inputs into im2col rows or a padded tile.
  kByteProduct,    // One quad of bytes by one panel.
  kWidenRun,       // Adding sums of 16 bits to those of 32.
  kWordProduct,    // One quad of words by one panel.
  kTileProduct,    // One AMX tile by another.
  kRowProduct,     // One quad by one panel, where no other row shares the weights.
  kDirectProduct,  // One unit of a first layer by one panel.
  kStoreBytes,     // Requantizing sums to 8 bits.
  kStoreWider,     // Requantizing sums to more bits.
  kTapGroup,       // One group of taps of a depthwise block.
  kFinishBlock,    // Requantizing a depthwise block.
  kStartBlock,     // Setting up a depthwise block for a tile.
  kBand,           // Interleaving inputs into a band.
  kBandProduct,    // One tap of a band by one panel.
  kPointProduct,   // One pair of channels by one panel, at one point of a Winograd tile.
  kInputPoints,    // Transforming a Winograd tile's inputs.
  kWeightPoints,   // Transforming the weights of one pair of channels.
  kOutputPoints,   // Transforming a Winograd tile's products.
  kLstmCell,       // Updating an LSTM's cells.
};

inline constexpr size_t kTaskCount = static_cast<size_t>(Task::kLstmCell) + 1;

std::string_view NameOf(Task task);

// How many times a layer does each task.
class Effort {
 public:
  // Adds the product of the factors.
  template <typename... Factors>
  Effort& Add(Task task, Factors... factors) {
    counts_[static_cast<size_t>(task)] += (1.0 * ... * static_cast<double>(factors));
    return *this;
  }

  Effort& Add(const Effort& other, double times = 1) {
    for (size_t i = 0; i < kTaskCount; ++i) counts_[i] += times * other.counts_[i];
    return *this;
  }

  const std::array<double, kTaskCount>& counts() const { return counts_; }

 private:
  std::array<double, kTaskCount> counts_ = {};
};

// What the integer layers need to know of a CPU, to choose a kernel and its tiles. None of it changes a result.
struct CpuProfile {
  size_t lanes;                // Of 32 bits.
  ByteProducts byte_products;  // Unlike that of TargetTraits, it heeds kWithDotProducts.
  bool signed_inputs;          // Whether kExactQuads multiplies int8 by int8 (`sdot`), and not uint8 by int8.
  bool fused_words;            // Whether one instruction multiplies pairs of words and adds them on (`vpdpwssd`).
  bool has_amx;
  bool has_i8mm;
  size_t l1_bytes, l2_bytes;             // Of one core's data caches.
  std::array<double, kTaskCount> rates;  // Nanoseconds, by Task.

  bool has_dot_products() const { return byte_products == ByteProducts::kExactQuads; }

  // What to subtract from 8-bit inputs, given their type's least value, so that they suit the byte products.
  int32_t InputOffset(int64_t least) const { return static_cast<int32_t>(least) + (signed_inputs ? 128 : 0); }

  // How many kFarLines it takes to go once through so many bytes. Other data need half of L2.
  size_t FarLines(size_t bytes) const { return bytes > l2_bytes / 2 ? bytes / kCacheLine : 0; }

  double Nanoseconds(const Effort& effort) const;
};

// The profile of any target, whether or not this CPU or this build has it. The caches are always this CPU's.
const CpuProfile& ProfileOf(int64_t target);

}  // namespace bitlane::highway
