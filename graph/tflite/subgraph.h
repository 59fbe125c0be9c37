#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/builder.h"
#include "graph/tflite/arithmetic.h"
#include "graph/tflite/file.h"
#include "graph/tflite/tensor.h"

namespace bitlane::tflite {

// What a VAR_HANDLE names.
struct Resource {
  std::string name;
  std::string key;  // Of its variable.
};

// What the subgraphs of one model share while it is imported.
struct ModelContext {
  const File& file;
  const ImportOptions& options;
  Arithmetic arithmetic;

  Model model = {};  // Gathers the variables and the warnings.
  std::map<std::string, int32_t> variable_by_key = {};
  std::vector<Resource> resources = {};                                           // By handle.
  std::map<std::pair<std::string_view, std::string_view>, int64_t> handles = {};  // By container and name.
  std::set<std::string> unsupported = {};                                         // Each kind of operator once.
  int depth = 0;  // Of the subgraph that is being lowered.

  Budget& budget() const { return *options.building.budget; }

  // The place in `model` of the variable with this key. If it is new, it is `first_use`, but with the type that another
  // entry point has given it, if any has.
  int32_t FindVariable(Variable first_use);

  // An error under ImportOptions::strict.
  absl::Status Warn(std::string warning);
};

// Lowers the operators of one subgraph into `builder`'s graph.
class Subgraph {
 public:
  static absl::StatusOr<Subgraph> Open(ModelContext& context, int64_t index, GraphBuilder& builder);

  // As the file declares them.
  absl::StatusOr<std::vector<Tensor>> DeclaredInputs() const;

  // Returns the outputs. `arguments` are values of the builder's graph; their shapes need not be the declared ones.
  // An unsupported operator is added to the context's list, and stand-ins take the place of its results.
  absl::StatusOr<std::vector<Tensor>> Lower(const std::vector<Tensor>& arguments);

  // The same, as a whole graph whose inputs have `types`, one for each. See Encoding for its inputs and outputs.
  absl::StatusOr<Graph> LowerToGraph(const std::vector<TensorType>& types) &&;

  // Only adds to the context's list of unsupported operators, for a subgraph whose inputs are unsupported.
  void ListUnsupported();

  // Lowers another subgraph into this one's graph, as part of the present operator, and returns its outputs.
  absl::StatusOr<std::vector<Tensor>> Inline(int64_t index, const std::vector<Tensor>& arguments);

  ModelContext& context() const { return context_; }
  GraphBuilder& builder() const { return builder_; }
  int32_t index() const { return index_; }
  const fb::SubGraph& table() const { return table_; }
  const std::map<int32_t, Tensor>& tensors() const { return tensors_; }
  bool inlined() const { return inlined_; }
  bool resized() const { return resized_; }
  void MarkResized() { resized_ = true; }

  absl::Status LowerOperator(int32_t index);

  absl::StatusOr<Tensor> Declared(int32_t index) const;

  // `index` has been checked.
  const fb::Tensor& TableOf(int32_t index) const { return *table_.tensors()->Get(index); }

  // Whether an input or an operator has given the tensor its value, rather than its buffer.
  bool IsComputed(int32_t index) const { return tensors_.contains(index) && !tensors_.at(index).constant; }

  // A DEQUANTIZE of integer weights is put off until its result is read, so that a layer may take the integers instead.
  // Returns their index if the tensor is such a result, and else `index`.
  int32_t BeforeDequantizing(int32_t index) const;

  // `index` is that of a declared tensor, or -1.
  bool IsVariable(int32_t index) const { return index >= 0 && TableOf(index).is_variable(); }

  // Declares a tensor anew with the type of another, and warns. Both indices have been checked.
  absl::StatusOr<Tensor> Retype(int32_t index, int32_t like);

  // The present value of a tensor, which for a variable is its state.
  absl::StatusOr<Tensor> Read(int32_t index);

  // Gives a tensor its value, which must fit its declaration. Only a variable may be written twice.
  absl::Status Write(int32_t index, const Tensor& value);

 private:
  Subgraph(ModelContext& context, int32_t index, const fb::SubGraph& table, GraphBuilder& builder)
      : context_(context), index_(index), table_(table), builder_(builder) {}

  absl::Status AtTensor(int32_t index, const absl::Status& status) const;

  bool PutOff(const fb::Operator& dequantize);
  void StandIn(const flatbuffers::Vector<int32_t>* indices);
  void NoteUnsupported(const fb::Operator& table, const std::string& name, std::string_view reason);
  absl::Status CheckAgainstDeclared(const Tensor& declared, const TensorType& type);
  absl::StatusOr<int32_t> VariableOf(const Tensor& declared);

  // Makes the value `id`, or a view of it if it has a name already, stand for a tensor of the file.
  absl::StatusOr<Tensor> Name(Tensor declared, ValueId id);

  ModelContext& context_;
  int32_t index_;
  const fb::SubGraph& table_;
  GraphBuilder& builder_;
  std::map<int32_t, Tensor> tensors_;  // Those that have a value so far.
  std::map<int32_t, fb::TensorType> retyped_;
  std::map<int32_t, const fb::Operator*> put_off_;  // By result; see BeforeDequantizing.
  bool inlined_ = false;
  bool resized_ = false;  // Whether a tensor's shape is not the declared one, and so no later one need be.
};

}  // namespace bitlane::tflite
