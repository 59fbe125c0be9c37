#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace bitlane {

// The kinds of work that a step's time is made of. Unless it says otherwise, each is for one vector. Their rates on
// each kind of CPU are in kernels/highway/simd/cpu_profile.cc.
enum class Task : uint8_t {
  // Those of any kernel.
  kCall,          // Entering a step, once.
  kScalar,        // One turn of a short scalar loop.
  kInstruction,   // One vector instruction in a loop that keeps the core busy.
  kFloatProduct,  // One multiply-add of float32.
  kGather,        // Looking up each 32-bit lane in a table in memory.
  kByteTable,     // Looking up each byte in a table of 256.
  kNearLine,      // Moving a cache line between L1 and L2.
  kFarLine,       // Waiting for a cache line that L2 cannot keep, while other work goes on.
  kColdLine,      // The same for a line that was last used long ago, with little else to do.

  // Those of integer layers.
  kPrepare,        // Converting or checking inputs for a matrix product.
  kGatherRun,      // Starting one run of an im2col row.
  kCopy,           // Copying inputs into im2col rows or a padded tile.
  kByteProduct,    // One quad of bytes by one panel.
  kWidenRun,       // Adding sums of 16 bits to those of 32.
  kOutliers,       // What inputs that are too large for sums of 16 bits add to a kByteProduct, on average.
  kWordProduct,    // One quad of words by one panel.
  kTileProduct,    // One AMX tile by another.
  kRowProduct,     // One quad by one panel, where no other row shares the weights.
  kDirectProduct,  // One unit of a first layer by one panel.
  kStoreBytes,     // Requantizing sums to 8 bits.
  kStoreWider,     // Requantizing sums to more bits.
  kTapGroup,       // One group of taps of a depthwise block.
  kFinishBlock,    // Requantizing a depthwise block.
  kStartBlock,     // Setting up a depthwise block for a tile.
  kSlideLine,      // Interleaving one line of a sliding block.
  kSlideBlock,     // Multiplying and requantizing a sliding block.
  kBand,           // Interleaving inputs into a band.
  kBandProduct,    // One tap of a band by one panel.
  kPointProduct,   // One pair of channels by one panel, at one point of a Winograd tile.
  kInputPoints,    // Transforming a Winograd tile's inputs.
  kWeightPoints,   // Transforming the weights of one pair of channels.
  kOutputPoints,   // Transforming a Winograd tile's products.
  kLstmCell,       // Updating an LSTM's cells.

  // Those of oneDNN.
  kLibraryCall,     // Running a primitive, once.
  kLibraryProduct,  // As kByteProduct, with all that its microkernel needs to sum in 32 bits.
  kLibraryTile,     // As kTileProduct.
};

inline constexpr size_t kTaskCount = static_cast<size_t>(Task::kLibraryTile) + 1;

// How many times a step does each task. The counts are on the heap, since planning has several offers on the stack for
// each level of nested subgraphs.
class Effort {
 public:
  struct Count {
    Task task;
    double times;
  };

  // Adds the product of the factors.
  template <typename... Factors>
  Effort& Add(Task task, Factors... factors) {
    const double times = (1.0 * ... * static_cast<double>(factors));
    const auto known = std::ranges::find(counts_, task, &Count::task);
    (known != counts_.end() ? *known : counts_.emplace_back(task, 0)).times += times;
    return *this;
  }

  Effort& Add(const Effort& other, double repeats = 1) {
    for (const auto [task, times] : other.counts_) Add(task, repeats, times);
    return *this;
  }

  // Each task at most once.
  std::span<const Count> counts() const { return counts_; }

 private:
  std::vector<Count> counts_;
};

}  // namespace bitlane
