// bitlane runs quantized TFLite and TOSA models with the reference kernels' exact bytes.
//
// Nothing here throws, aborts or prints. An error's code tells its kind:
//   kFailedPrecondition  the file is not a valid model
//   kUnimplemented       the model is valid, but needs something that is not implemented
//   kNotFound            there is no such file
//   kPermissionDenied    the file cannot be read
//   kInvalidArgument     the caller's tensors or options are wrong
//   kOutOfRange          the data broke a requirement, so the model's format defines no result
//   kInternal            memory ran out, or a backend failed
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "bitlane/tensor.h"

namespace bitlane {

namespace internal {
class LoadedModel;
class Access;
}  // namespace internal

struct SessionOptions {
  // The most threads that the session uses; 0 is the CPU budget. With 1, Run stays on the caller's thread.
  int threads = 0;
  // Whose integer arithmetic a TFLite model gets: "tflite", "litert", "tflite-micro" or "cmsis-nn".
  std::string arithmetic = "tflite";
  // "double", or "single" as in builds with TFLITE_SINGLE_ROUNDING.
  std::string rounding = "double";
  // A name from Isas(); the best by default.
  std::optional<std::string> max_isa = {};
  // Which of "highway", "onednn" and "xnnpack" may be used; all by default. "reference" always may.
  std::optional<std::vector<std::string>> backends = {};
  // Refuse what would otherwise run with a warning.
  bool strict = false;
  // Slower: fail with kOutOfRange where data breaks a REQUIRE of TOSA.
  bool checked = false;
  // Which signature of a TFLite model to run; its first subgraph by default.
  std::optional<std::string> signature = {};
  // Shapes by input name, in place of the file's.
  std::map<std::string, std::vector<int64_t>> shapes = {};
};

// An input or output of a model.
struct TensorInfo {
  std::string name;  // "name#index" if the name is empty or repeated.
  int index = 0;     // Its place among the file's tensors.
  DataType type = DataType::kFloat32;
  std::vector<int64_t> shape;
  std::optional<float> scale;  // real = scale * (value - zero_point), where the file says so.
  std::optional<int64_t> zero_point;
};

// A tensor of the model's file, and its value in one run.
struct TracedTensor {
  TensorInfo info;
  Tensor value;
};

// How a part of the model runs. The names of kernels and the wording of reasons are free to change.
struct PlanStep {
  std::vector<std::string> ops;  // The file's operators, as its format spells them.
  std::string backend;
  std::string kernel;
  std::map<std::string, std::string> declined;  // By backend: why it was not chosen.
};

// A model's state, carried from call to call. It keeps the model alive. One thread at a time may use a stream, and a
// copy goes on from the same state on its own.
class BITLANE_EXPORT Stream {
 public:
  // As Session::Run. A failed call leaves the state as it was.
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const TensorView> inputs);

  // As Run, but returns what Session::Trace does.
  absl::StatusOr<std::vector<TracedTensor>> Trace(absl::Span<const TensorView> inputs);

  // Back to fresh state.
  void Reset();

 private:
  friend class Session;
  friend class internal::Access;
  explicit Stream(std::shared_ptr<const internal::LoadedModel> model);

  std::shared_ptr<const internal::LoadedModel> model_;
  std::vector<std::byte> state_;
};

// A cheap handle to a loaded model. Any number of threads may use it and its copies at once.
class BITLANE_EXPORT Session {
 public:
  // Loads TFLite or TOSA, binary or JSON, told apart by content.
  static absl::StatusOr<Session> Load(const std::string& path, const SessionOptions& options = {});

  // The same from a file's contents, which are copied.
  static absl::StatusOr<Session> LoadFromMemory(std::string_view contents, const SessionOptions& options = {});

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;

  // What SessionOptions::strict would have refused.
  const std::vector<std::string>& warnings() const;

  std::vector<PlanStep> Plan() const;

  // Runs one request from fresh state. The inputs have the types and shapes of inputs(), in that order.
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const TensorView> inputs) const;

  // As Run, but returns the inputs and every tensor computed from them, in execution order.
  absl::StatusOr<std::vector<TracedTensor>> Trace(absl::Span<const TensorView> inputs) const;

  Stream NewStream() const;

 private:
  friend class internal::Access;
  explicit Session(std::shared_ptr<const internal::LoadedModel> model);

  std::shared_ptr<const internal::LoadedModel> model_;
};

// The instruction sets that this CPU has and this build has kernels for, best first.
BITLANE_EXPORT std::vector<std::string> Isas();

// The backends of this build.
BITLANE_EXPORT std::vector<std::string> Backends();

}  // namespace bitlane
