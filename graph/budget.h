#pragma once

#include <cstdint>
#include <string_view>

#include "base/status.h"
#include "base/tensor_ref.h"

namespace bitlane {

// What a model may ask for, under the names of the public Limits. The defaults are the most that the code can bear:
// within them no product of sizes overflows, and no recursion exhausts a small stack.
struct ModelLimits {
  int64_t file_bytes = INT64_MAX;
  int64_t tensor_bytes = int64_t{1} << 31;
  int64_t rank = kMaxRank;
  int64_t memory_bytes = INT64_MAX;
  int64_t nodes = int64_t{1} << 24;
  int64_t json_depth = 64;
  int64_t subgraph_depth = 64;
  int64_t loop_iterations = INT64_MAX;
  int64_t operations = INT64_MAX;
};

// Marks a ModelError as a refusal by a limit, which neither other sizes nor other data are to be blamed for.
absl::Status MarkPastLimit(absl::Status error);
bool IsPastLimit(const absl::Status& status);

// Such as "the file has 9 bytes, past the limit file_bytes=8".
template <typename... Pieces>
absl::Status PastLimit(std::string_view name, int64_t limit, const Pieces&... found) {
  return MarkPastLimit(ModelError(found..., ", past the limit ", name, "=", limit));
}

// Refuses a negative size, and a rank or byte count past the limits. Call it before TensorType::count or bytes.
absl::Status CheckType(const TensorType& type, const ModelLimits& limits = {});

// What is left of the limits while one model loads or one plan is made. Nothing is ever given back, so these bound the
// time as well. The first refusal sticks, so a caller that cannot return it may leave it to the next.
class Budget {
 public:
  explicit Budget(const ModelLimits& limits = {}) : limits_(limits) {}

  const ModelLimits& limits() const { return limits_; }
  const absl::Status& status() const { return status_; }

  // Call it before allocating anything whose size or number a file dictates.
  absl::Status Reserve(uint64_t bytes);

  // What may be spent on speed alone, which leaves half of the memory for what is needed.
  double spare_bytes() const { return static_cast<double>(limits_.memory_bytes) / 2 - bytes_; }

  // Operators of the file. A subgraph is imported anew for each call, so a small file can stand for a huge graph.
  absl::Status CountNodes(uint64_t count);

  // What is computed at load.
  absl::Status Spend(double operations);

 private:
  ModelLimits limits_;
  double bytes_ = 0, nodes_ = 0, operations_ = 0;  // These cannot overflow.
  absl::Status status_;
};

}  // namespace bitlane
