#include "engine/backends/xnnpack/runtime.h"

#include <utility>
#include <vector>

#include "engine/backends/common/float32/layer.h"
#include "engine/backends/common/headroom.h"
#include "engine/dispatch/backend.h"
#include "engine/support/without_exceptions.h"

namespace bitlane::xnnpack {
namespace {

absl::Status ToStatus(xnn_status status) {
  if (status == xnn_status_success) return absl::OkStatus();
  if (status == xnn_status_out_of_memory) return kOutOfMemory;
  return Decline("XNNPACK refuses it with status ", static_cast<int>(status));
}

}  // namespace

Subgraph::Subgraph(size_t input_count) : input_count_(input_count) {
  xnn_subgraph_t handle = nullptr;
  // Where it cannot learn about the CPU, as in a sandbox without /sys, it claims to be out of memory.
  if (xnn_initialize(nullptr) == xnn_status_success) status_ = xnn_create_subgraph(input_count + 1, 0, &handle);
  handle_.reset(handle);
}

absl::Status Subgraph::status() const { return ToStatus(status_); }

uint32_t Subgraph::Input(uint32_t index, std::span<const int64_t> shape) {
  return Value(shape, nullptr, index, XNN_VALUE_FLAG_EXTERNAL_INPUT);
}

uint32_t Subgraph::Output(std::span<const int64_t> shape) {
  return Value(shape, nullptr, input_count_, XNN_VALUE_FLAG_EXTERNAL_OUTPUT);
}

uint32_t Subgraph::Temporary(std::span<const int64_t> shape) {
  image_bytes += ElementCount(shape) * sizeof(float);
  return Value(shape, nullptr, XNN_INVALID_VALUE_ID, 0);
}

uint32_t Subgraph::Weights(std::span<const int64_t> shape, const std::byte* data) {
  return Value(shape, data, XNN_INVALID_VALUE_ID, 0);
}

uint32_t Subgraph::Scalar(float value) {
  scalars_->push_back({value});
  return Value({}, scalars_->back().data(), XNN_INVALID_VALUE_ID, 0);
}

uint32_t Subgraph::Value(std::span<const int64_t> shape, const void* data, uint32_t external_id, uint32_t flags) {
  fixed_bytes += 2048;  // With its share of the nodes.
  std::vector<size_t> sizes(shape.begin(), shape.end());
  if (sizes.empty()) sizes = {1};
  uint32_t id = XNN_INVALID_VALUE_ID;
  if (status_ != xnn_status_success) return id;
  status_ = xnn_define_tensor_value(handle_.get(), xnn_datatype_fp32, sizes.size(), sizes.data(), data, external_id,
                                    flags, &id);
  return id;
}

absl::StatusOr<Runtime> Runtime::Create(Subgraph subgraph) {
  BITLANE_RETURN_IF_ERROR(subgraph.status());
  BITLANE_RETURN_IF_ERROR(CheckHeadroom());
  xnn_runtime_t handle = nullptr;
  BITLANE_RETURN_IF_ERROR(ToStatus(xnn_create_runtime(subgraph.handle_.get(), &handle)));
  Runtime runtime;
  runtime.scalars_ = std::move(subgraph.scalars_);
  runtime.handle_.reset(handle);
#ifdef BITLANE_XNNPACK_2024
  // xnn_setup_runtime would do this again in every run, and it allocates.
  BITLANE_RETURN_IF_ERROR(ToStatus(xnn_reshape_runtime(handle)));
#endif
  return runtime;
}

absl::Status Runtime::Run(std::span<const std::byte* const> inputs, std::byte* output) {
  std::array<xnn_external_value, float32::Layer::kMaxInputs + 1> values;
  uint32_t count = 0;
  for (; count < inputs.size(); ++count) values[count] = {count, const_cast<std::byte*>(inputs[count])};
  values[count] = {count, output};
#ifdef BITLANE_XNNPACK_2024
  BITLANE_RETURN_IF_ERROR(ToStatus(xnn_setup_runtime_v2(handle_.get(), count + 1, values.data())));
#else
  BITLANE_RETURN_IF_ERROR(ToStatus(xnn_setup_runtime(handle_.get(), count + 1, values.data())));
#endif
  return ToStatus(xnn_invoke_runtime(handle_.get()));
}

}  // namespace bitlane::xnnpack
