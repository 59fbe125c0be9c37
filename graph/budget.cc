#include "graph/budget.h"

#include <algorithm>

#include "absl/strings/cord.h"
#include "graph/value.h"

namespace bitlane {
namespace {

constexpr char kLimitPayload[] = "bitlane/limit";

}  // namespace

absl::Status MarkPastLimit(absl::Status error) {
  error.SetPayload(kLimitPayload, absl::Cord());
  return error;
}

bool IsPastLimit(const absl::Status& status) { return status.GetPayload(kLimitPayload).has_value(); }

absl::Status CheckType(const TensorType& type, const ModelLimits& limits) {
  if (type.rank() > limits.rank) return PastLimit("rank", limits.rank, "a tensor has rank ", type.rank());
  // Empty axes count as 1, so that no product of a tensor's sizes can overflow.
  auto bytes = static_cast<int64_t>(Traits(type.element).bytes);
  bool overflowed = false;
  for (const int64_t size : type.shape) {
    if (size < 0) return ModelError(Describe(type), " has a negative size");
    overflowed |= __builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes);
  }
  if (!overflowed && bytes <= limits.tensor_bytes) return absl::OkStatus();
  return PastLimit("tensor_bytes", limits.tensor_bytes, Describe(type), " is too large");
}

absl::Status Budget::Reserve(uint64_t bytes) {
  bytes_ += static_cast<double>(bytes);
  if (status_.ok() && bytes_ > static_cast<double>(limits_.memory_bytes)) {
    status_ = PastLimit("memory_bytes", limits_.memory_bytes, "the model needs ",
                        static_cast<uint64_t>(std::min(bytes_, 0x1p63)), " bytes of memory or more");
  }
  return status_;
}

absl::Status Budget::CountNodes(uint64_t count) {
  nodes_ += static_cast<double>(count);
  if (status_.ok() && nodes_ > static_cast<double>(limits_.nodes)) {
    status_ = PastLimit("nodes", limits_.nodes, "with each call of a subgraph, the model has too many operators");
  }
  return status_;
}

absl::Status Budget::Spend(double operations) {
  operations_ += operations;
  if (status_.ok() && operations_ > static_cast<double>(limits_.operations)) {
    status_ = PastLimit("operations", limits_.operations, "computing constants takes ", operations_, " operations");
  }
  return status_;
}

}  // namespace bitlane
