#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bitlane/bitlane.h"
#include "engine/executor/runner.h"
#include "engine/model/entry.h"
#include "engine/model/file_image.h"
#include "engine/model/plan_cache.h"
#include "engine/model/planner.h"
#include "engine/model/state_format.h"
#include "graph/user_operators.h"

namespace bitlane::internal {

// What a Session and its streams share: all that does not depend on a request's shapes, and the plans for those that
// have been seen. Any number of threads may use it at once.
class LoadedModel {
 public:
  static absl::StatusOr<std::shared_ptr<const LoadedModel>> Load(FileImage image, const SessionOptions& options,
                                                                 std::shared_ptr<ThreadPool> pool);

  const std::vector<Entry>& entries() const { return entries_; }
  const Signature& opened() const { return opened_; }
  const std::vector<Signature>& signatures() const { return signatures_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  const StateLayout& state_layout() const { return state_layout_; }
  const StateFormat& state_format() const { return state_format_; }
  const Importer& importer() const { return *importer_; }
  const Planner& planner() const { return *planner_; }
  const Runner& runner() const { return *runner_; }
  int threads() const { return threads_; }

  static const Entry& EntryOf(const Signature& signature) { return *signature.entry_; }
  static Signature SignatureOf(const Entry& entry, bool resizable) { return Signature(&entry, resizable); }

  // Refuses a signature of another model.
  absl::Status CheckSignature(const Signature& signature) const;

  // The same, and then the inputs.
  absl::Status CheckInputs(const Signature& signature, std::span<const TensorView> inputs) const;

  // The same for shapes alone. It gives their key.
  absl::StatusOr<PlanKey> CheckShapes(const Signature& signature, std::span<const Shape> shapes) const;

  // The key of one such request. Without inputs, it has the shapes that the session was opened with.
  static PlanKey KeyFor(const Entry& entry, std::optional<std::span<const TensorView>> inputs = {});

  // Makes the plan unless it is at hand.
  PlanCache::Result PlanFor(const PlanKey& key) const;

  // The plan for `batch` such requests if it is at hand, and else null. It is quick.
  std::shared_ptr<const Plan> FindPlan(const Entry& entry, std::span<const TensorView> inputs, size_t batch = 1) const;

  // For the stages after the first: the key's plan if it is at hand, and else null; and a new one from its stage.
  std::shared_ptr<const Plan> FindPlan(const PlanKey& key) const;
  PlanCache::Result PlanStage(const PlanKey& key, Stage stage, bool keep) const;

  // PlanFor after FindPlan, for inputs that have been checked.
  PlanCache::Result PlanFor(const Entry& entry, std::span<const TensorView> inputs, size_t batch = 1) const;

  // The graph from which the key's plan is made. If `guesses` has then asked, the graph describes the model, but must
  // not run.
  absl::StatusOr<Model> Import(const PlanKey& key, Staging& guesses) const;

  // Checks the inputs and runs `request`, whose own inputs and outputs are left empty.
  absl::StatusOr<std::vector<Tensor>> Run(const Signature& signature, std::span<const TensorView> inputs,
                                          const Runner::Request& request) const;

  // The same into the caller's buffers, which are checked too.
  absl::Status Run(const Signature& signature, std::span<const TensorView> inputs,
                   std::span<const TensorBuffer> outputs, const Runner::Request& request) const;

  // Nodes read `given` in place of the tensors whose indices are in `replaced`.
  absl::StatusOr<std::vector<TracedTensor>> Trace(const Signature& signature, std::span<const TensorView> inputs,
                                                  StreamState* state, std::span<const int> replaced = {},
                                                  std::span<const TensorView> given = {}) const;

 private:
  // Reads and surveys the file, and then calls the other four in turn.
  absl::Status Open(const SessionOptions& options, std::shared_ptr<ThreadPool> pool);
  absl::Status CollectWarnings(std::vector<std::string> of_imports, bool strict);
  void ListSignatures(size_t opened);
  void LayOutState(std::vector<Variable> variables, std::vector<std::vector<size_t>> by_subgraph,
                   const std::vector<Variable>& carried);
  absl::Status StartPlanning(const SessionOptions& options, const ImportOptions& import_options,
                             std::optional<Stage> first_stage, std::shared_ptr<ThreadPool> pool);

  FileImage image_;
  std::unique_ptr<UserOperators> user_operators_;
  std::unique_ptr<Importer> importer_;
  std::vector<Entry> entries_;
  Signature opened_{nullptr};
  std::vector<Signature> signatures_;
  std::vector<std::string> warnings_;
  StateLayout state_layout_;
  StateFormat state_format_;
  int threads_ = 1;

  std::optional<Planner> planner_;
  std::optional<Runner> runner_;
  // The plan that was made at load, if one could be. It is never dropped, so most requests need no lock to find theirs,
  // and the weights stay packed.
  std::shared_ptr<const Plan> first_plan_;
  mutable std::optional<PlanCache> plans_;
};

std::vector<Tensor> AllocateOutputs(const Plan& plan);

// On the error of a load, this payload says that the model cannot take the shapes in the options.
inline constexpr std::string_view kShapesPayload = "bitlane/shapes";

}  // namespace bitlane::internal
