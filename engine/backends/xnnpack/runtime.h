#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "xnnpack.h"

// XNNPACK states no version. Debian 12 has that of February 2022, and Debian 13 that of November 2024, which has this
// macro.
#ifdef XNN_DEPRECATED
#define BITLANE_XNNPACK_2024
#endif

namespace bitlane::xnnpack {

// An XNNPACK subgraph in the making. Its first values are its inputs, and the next is its output. The first error
// sticks.
class Subgraph {
 public:
  explicit Subgraph(size_t input_count);

  absl::Status status() const;

  uint32_t Input(uint32_t index, std::span<const int64_t> shape);
  uint32_t Output(std::span<const int64_t> shape);
  uint32_t Temporary(std::span<const int64_t> shape);
  uint32_t Weights(std::span<const int64_t> shape, const std::byte* data);  // Packed when a Runtime is made.
  uint32_t Scalar(float value);

  // Calls one of the xnn_define functions, with no flags.
  template <typename Function, typename... Arguments>
  void Define(Function define, Arguments... arguments) {
    if (status_ == xnn_status_success) status_ = define(handle_.get(), arguments..., 0);
  }

  // About what a runtime will keep: for its nodes and weights, and in proportion to the tensors.
  size_t fixed_bytes = 0, image_bytes = 0;

 private:
  friend class Runtime;

  // XNNPACK reads scalars where they are, and past their end.
  using Scalars = std::deque<std::array<float, 1 + XNN_EXTRA_BYTES / sizeof(float)>>;

  uint32_t Value(std::span<const int64_t> shape, const void* data, uint32_t external_id, uint32_t flags);

  size_t input_count_;
  xnn_status status_ = xnn_status_uninitialized;
  std::unique_ptr<xnn_subgraph, decltype(&xnn_delete_subgraph)> handle_ = {nullptr, xnn_delete_subgraph};
  std::unique_ptr<Scalars> scalars_ = std::make_unique<Scalars>();
};

// A subgraph with its own copy of the packed weights. It serves one thread at a time, and gets no thread pool, since
// XNNPACK's hangs after a fork.
class Runtime {
 public:
  static absl::StatusOr<Runtime> Create(Subgraph subgraph);

  // Reads up to XNN_EXTRA_BYTES past each input.
  absl::Status Run(std::span<const std::byte* const> inputs, std::byte* output);

 private:
  Runtime() = default;

  std::unique_ptr<Subgraph::Scalars> scalars_;
  std::unique_ptr<xnn_runtime, decltype(&xnn_delete_runtime)> handle_ = {nullptr, xnn_delete_runtime};
};

}  // namespace bitlane::xnnpack
