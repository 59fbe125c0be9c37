#include "graph/tflite/subgraph.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "graph/ops/control.h"
#include "graph/ops/float_math.h"
#include "graph/ops/layout.h"
#include "graph/tflite/loop_rows.h"
#include "graph/tflite/lowering.h"
#include "graph/tflite/staged.h"
#include "graph/tflite/wide_types.h"

namespace bitlane::tflite {

absl::Status ModelContext::Warn(std::string warning) {
  if (options.strict) return ModelError(warning);
  model.warnings.push_back(std::move(warning));
  return absl::OkStatus();
}

int32_t ModelContext::FindVariable(Variable first_use) {
  const auto [entry, is_new] = variable_by_key.try_emplace(first_use.key, model.variables.size());
  if (!is_new) return entry->second;
  const auto known = std::ranges::lower_bound(options.variables, first_use.key, {}, &Variable::key);
  const bool is_known = known != options.variables.end() && known->key == first_use.key;
  if (is_known) first_use = *known;
  model.variables.push_back(std::move(first_use));
  return entry->second;
}

absl::StatusOr<Subgraph> Subgraph::Open(ModelContext& context, int64_t index, GraphBuilder& builder) {
  BITLANE_ASSIGN_OR_RETURN(const fb::SubGraph* table, Entry(context.file.model().subgraphs(), index, "subgraph"));
  if (const int64_t limit = context.budget().limits().subgraph_depth; context.depth > limit) {
    return PastLimit("subgraph_depth", limit, "subgraphs call themselves or nest too deep");
  }
  BITLANE_RETURN_IF_ERROR(context.budget().CountNodes(Length(table->operators())));
  return Subgraph(context, static_cast<int32_t>(index), *table, builder);
}

absl::StatusOr<std::vector<Tensor>> Subgraph::DeclaredInputs() const {
  std::vector<Tensor> inputs;
  for (const int32_t index : Elements<int32_t>(table_.inputs())) {
    BITLANE_ASSIGN_OR_RETURN(inputs.emplace_back(), Declared(index));
  }
  return inputs;
}

absl::StatusOr<std::vector<Tensor>> Subgraph::Lower(const std::vector<Tensor>& arguments) {
  BITLANE_ASSIGN_OR_RETURN(const std::vector<Tensor> inputs, DeclaredInputs());
  if (arguments.size() != inputs.size()) {
    return ModelError("passes ", arguments.size(), " tensors to subgraph ", index_, "; expected ", inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!arguments[i].present()) return ModelError("omits an operand that is not optional");
    if (arguments[i].source_index >= 0 && arguments[i].bits_of != inputs[i].bits_of) {
      return ModelError("passes another type to input ", i, " of subgraph ", index_, "; expected ",
                        TypeName(TableOf(inputs[i].source_index).type()));
    }
    resized_ |= arguments[i].shape() != inputs[i].shape();
    BITLANE_RETURN_IF_ERROR(Write(inputs[i].source_index, arguments[i]));
  }

  absl::Status status;
  ++context_.depth;
  RowWrites row_writes(*this);
  int32_t next = 0;
  const Staging::LiveValues live = KeepOperands(*this, [&] { return row_writes.FirstUnfinished(next); });
  for (; next < Length(table_.operators()) && status.ok(); ++next) status = row_writes.LowerOperator(next);
  --context_.depth;
  BITLANE_RETURN_IF_ERROR(index_ == 0 ? status : At(absl::StrCat("subgraph ", index_), status));

  std::vector<Tensor> outputs;
  for (const int32_t index : Elements<int32_t>(table_.outputs())) {
    absl::StatusOr<Tensor> output = Read(index);
    if (!output.ok()) return At(absl::StrCat("output ", outputs.size(), " of subgraph ", index_), output.status());
    outputs.push_back(*std::move(output));
  }
  return outputs;
}

absl::StatusOr<Graph> Subgraph::LowerToGraph(const std::vector<TensorType>& types) && {
  BITLANE_ASSIGN_OR_RETURN(std::vector<Tensor> arguments, DeclaredInputs());
  for (size_t i = 0; i < arguments.size(); ++i) {
    BITLANE_ASSIGN_OR_RETURN(arguments[i].id, builder_.AddInput(types[i]));
  }
  Emitter emitter(builder_);
  for (Tensor& argument : arguments) {
    argument.type = builder_.value(argument.id).type;
    if (argument.float_format == FloatFormat::kBfloat16) argument.float_format = FloatFormat::kFloat32;  // As given.
    if (argument.complex) argument = Reinterpret(emitter, argument, ElementType::kFloat32);
    if (argument.float_format != FloatFormat::kFloat16) continue;
    argument = emitter.Add(ops::WidenHalf{}, {argument});
    argument.float_format = FloatFormat::kFloat16;
  }
  BITLANE_RETURN_IF_ERROR(emitter.status());
  BITLANE_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, Lower(arguments));
  std::vector<ValueId> ids;
  for (Tensor& output : outputs) {
    if (output.complex) output = Reinterpret(emitter, output, ElementType::kInt64);
    if (output.float_format == FloatFormat::kFloat16) output = emitter.Add(ops::NarrowToHalf{}, {output});
    ids.push_back(output.id);
  }
  BITLANE_RETURN_IF_ERROR(emitter.status());
  return std::move(builder_).Finish(std::move(ids));
}

absl::StatusOr<std::vector<Tensor>> Subgraph::Inline(int64_t index, const std::vector<Tensor>& arguments) {
  BITLANE_ASSIGN_OR_RETURN(Subgraph callee, Open(context_, index, builder_));
  callee.inlined_ = true;
  const auto first = static_cast<ValueId>(builder_.graph().values.size());
  absl::StatusOr<std::vector<Tensor>> outputs = callee.Lower(arguments);
  // Their numbers are not those of this subgraph's tensors.
  for (ValueId id = first; id < std::ssize(builder_.graph().values); ++id) builder_.value(id).source_index = -1;
  return outputs;
}

absl::Status Subgraph::LowerOperator(int32_t index) {
  const fb::Operator& table = *table_.operators()->Get(index);
  const int64_t operands = Length(table.inputs()) + Length(table.outputs());
  BITLANE_RETURN_IF_ERROR(context_.budget().Reserve(operands * sizeof(Tensor) + Length(table.custom_options())));
  const absl::StatusOr<std::string> name = context_.file.OperatorName(table);
  if (!name.ok()) return At(absl::StrCat("node ", index), name.status());
  if (*name == "DEQUANTIZE" && PutOff(table)) return absl::OkStatus();
  const Source source = {index, *name};
  if (!inlined_) builder_.SetSources({source});

  absl::Status status = LowerByName(*name, table, *this);
  if (status.ok()) NoteFoldedResults(*this, table);
  // Only a loop or a branch can be lowered in line instead, and what is around this one is neither.
  if (IsUndecided(status) && CanAsk(*this)) status = UnsupportedError(status.message());
  if (absl::IsUnimplemented(status)) NoteUnsupported(table, *name, status.message());
  // Once an operator is unsupported, all that is left to do is to find the others. After a guess, it is to find those
  // and the variables.
  const bool goes_on = !context_.unsupported.empty() || MayComeFromGuess(*this, status);
  if (status.ok() || !goes_on) return At(Describe(source), status);
  StandIn(table.outputs());
  return absl::OkStatus();
}

bool Subgraph::PutOff(const fb::Operator& dequantize) {
  if (Length(dequantize.inputs()) != 1 || Length(dequantize.outputs()) != 1) return false;
  const int32_t from = dequantize.inputs()->Get(0), to = dequantize.outputs()->Get(0);
  const absl::StatusOr<Tensor> weights = Declared(from), result = Declared(to);
  if (!weights.ok() || !result.ok() || weights->rank() < 2 || !IsInteger(weights->element()) || IsComputed(from) ||
      IsVariable(from) || IsVariable(to) || tensors_.contains(to) ||
      result->type != TensorType{ElementType::kFloat32, weights->shape()}) {
    return false;
  }
  const absl::StatusOr<SharedBytes> stored = context_.file.Stored(TableOf(from), weights->type.count());
  return stored.ok() && *stored != nullptr && put_off_.emplace(to, &dequantize).second;
}

int32_t Subgraph::BeforeDequantizing(int32_t index) const {
  const auto found = put_off_.find(index);
  return found == put_off_.end() ? index : found->second->inputs()->Get(0);
}

void Subgraph::StandIn(const flatbuffers::Vector<int32_t>* indices) {
  for (const int32_t index : Elements<int32_t>(indices)) {
    absl::StatusOr<Tensor> stand_in = Declared(index);
    if (!stand_in.ok()) continue;
    stand_in->id = *builder_.AddInput(stand_in->type);
    tensors_[index] = *std::move(stand_in);
  }
}

void Subgraph::ListUnsupported() {
  StandIn(table_.inputs());
  for (int32_t i = 0; i < Length(table_.operators()); ++i) LowerOperator(i).IgnoreError();
}

void Subgraph::NoteUnsupported(const fb::Operator& table, const std::string& name, std::string_view reason) {
  const auto types = [&](const flatbuffers::Vector<int32_t>* indices) {
    return absl::StrJoin(Elements<int32_t>(indices), ", ", [&](std::string* text, int32_t index) {
      const auto tensor = Entry(table_.tensors(), index, "tensor");
      text->append(tensor.ok() ? TypeName((*tensor)->type()) : "none");
    });
  };
  context_.unsupported.insert(absl::StrCat(name, " (", types(table.inputs()), " -> ", types(table.outputs()), ")",
                                           reason.empty() ? "" : ": ", reason));
}

absl::Status Subgraph::AtTensor(int32_t index, const absl::Status& status) const {
  if (status.ok() || absl::IsUnimplemented(status)) return status;  // What is unsupported is listed by kind.
  const std::string_view name = flatbuffers::GetStringView(TableOf(index).name());
  return At(absl::StrCat("tensor ", index, name.empty() ? "" : " " + Quote(name)), status);
}

absl::StatusOr<Tensor> Subgraph::Declared(int32_t index) const {
  BITLANE_ASSIGN_OR_RETURN(const fb::Tensor* table, Entry(table_.tensors(), index, "tensor"));
  const auto retyped = retyped_.find(index);
  absl::StatusOr<Tensor> tensor =
      Declare(*table, index, retyped == retyped_.end() ? table->type() : retyped->second, context_.budget());
  BITLANE_RETURN_IF_ERROR(AtTensor(index, tensor.status()));
  return tensor;
}

absl::StatusOr<Tensor> Subgraph::Retype(int32_t index, int32_t like) {
  const fb::TensorType type = retyped_[index] = retyped_.contains(like) ? retyped_[like] : TableOf(like).type();
  BITLANE_RETURN_IF_ERROR(context_.Warn(absl::StrCat(
      "tensor ", index, " is declared as ", TypeName(TableOf(index).type()), ", but its value is ", TypeName(type))));
  return Declared(index);
}

absl::StatusOr<Tensor> Subgraph::Read(int32_t index) {
  if (const auto found = tensors_.find(index); found != tensors_.end()) {
    BITLANE_RETURN_IF_ERROR(context_.budget().Reserve(DeclaredBytes(TableOf(index))));
    return found->second;
  }
  if (const auto found = put_off_.find(index); found != put_off_.end()) {
    BITLANE_RETURN_IF_ERROR(AtTensor(index, LowerByName("DEQUANTIZE", *found->second, *this)));
    return Read(index);
  }
  BITLANE_ASSIGN_OR_RETURN(const Tensor declared, Declared(index));
  if (OrDefaults(TableOf(index).quantization()).details_as_BlockwiseQuantization() != nullptr) {
    return UnsupportedError("only the weights of float32 FULLY_CONNECTED and EMBEDDING_LOOKUP may be in blocks");
  }
  if (TableOf(index).is_variable()) {
    BITLANE_ASSIGN_OR_RETURN(const int32_t variable, VariableOf(declared));
    BITLANE_ASSIGN_OR_RETURN(const ValueId id, builder_.Add(ops::ReadVariable{variable, declared.type}, {}));
    Tensor state = declared;
    state.id = id;
    return state;
  }
  absl::StatusOr<SharedBytes> data = context_.file.Constant(TableOf(index), declared.type, context_.budget());
  if (data.ok() && *data == nullptr) {
    data = ModelError("has no value; expected data in its buffer, or an input, a variable or an earlier node's result");
  }
  BITLANE_RETURN_IF_ERROR(AtTensor(index, data.status()));
  return Name(declared, builder_.AddConstant(declared.type, *std::move(data)));
}

absl::Status Subgraph::Write(int32_t index, const Tensor& value) {
  BITLANE_ASSIGN_OR_RETURN(const Tensor declared, Declared(index));
  const fb::Tensor& table = TableOf(index);
  if (table.type() == fb::TensorType::UINT4 || declared.float_format == FloatFormat::kFloat8) {
    return UnsupportedError(TypeName(table.type()), " is supported for constants only");
  }
  BITLANE_RETURN_IF_ERROR(AtTensor(index, CheckAgainstDeclared(declared, value.type)));
  ValueId id = value.id;
  if (declared.float_format != FloatFormat::kFloat32 && declared.float_format != value.float_format) {
    BITLANE_ASSIGN_OR_RETURN(id, builder_.Add(ops::RoundToHalf{declared.float_format == FloatFormat::kBfloat16}, {id}));
  }
  if (table.is_variable()) {
    BITLANE_ASSIGN_OR_RETURN(const int32_t variable, VariableOf(declared));
    BITLANE_RETURN_IF_ERROR(builder_.AddMulti(ops::WriteVariable{variable, declared.type}, {id}).status());
  } else if (tensors_.contains(index)) {
    return AtTensor(index, ModelError("has a value already; expected one writer"));
  }
  return Name(declared, id).status();
}

absl::Status Subgraph::CheckAgainstDeclared(const Tensor& declared, const TensorType& type) {
  const fb::Tensor& table = TableOf(declared.source_index);
  const std::vector<int32_t> signature = Elements<int32_t>(table.shape_signature());
  // A file that does not know a tensor's rank gives it no shape.
  const bool open = resized_ || Length(table.shape()) == 0 || std::ranges::count(signature, -1) > 0;
  if (declared.complex && (type.rank() == 0 || type.shape.back() != 2)) {
    return ModelError("is declared as complex64, but its value is ", Describe(type));
  }
  if (declared.element() == type.element && (open || declared.shape() == type.shape)) return absl::OkStatus();

  const std::string slip =
      absl::StrCat("is declared as ", Describe(declared.type), ", but its value is ", Describe(type));
  if (declared.element() != type.element) return ModelError(slip);
  if (declared.type.count() != type.count()) {
    // Converters from before `shape_signature` wrote 1 for a size that they did not know.
    const auto allows = [](int64_t stated, int64_t size) { return stated == 1 || stated == size; };
    if (!std::ranges::equal(declared.shape(), type.shape, allows)) return ModelError(slip);
    resized_ = true;
  }
  return context_.Warn(absl::StrCat("tensor ", declared.source_index, " ", slip));
}

absl::StatusOr<int32_t> Subgraph::VariableOf(const Tensor& declared) {
  Variable variable = {declared.name, declared.type,
                       nullptr,       absl::StrCat("tensor ", index_, " ", declared.source_index),
                       index_,        declared.source_index};
  if (const auto found = context_.variable_by_key.find(variable.key); found != context_.variable_by_key.end())
    return found->second;
  if (declared.element() == ElementType::kInt8 && declared.quantization) {
    BITLANE_RETURN_IF_ERROR(context_.budget().Reserve(declared.type.bytes()));
    const auto initial = AllocateBytes(declared.type.bytes());
    std::fill_n(initial.get(), declared.type.bytes(), static_cast<std::byte>(declared.quantization->zero_point));
    variable.initial = initial;
  }
  return context_.FindVariable(std::move(variable));
}

absl::StatusOr<Tensor> Subgraph::Name(Tensor declared, ValueId id) {
  if (builder_.value(id).source_index >= 0) {
    BITLANE_ASSIGN_OR_RETURN(id, builder_.Add(ops::Reshape{.shape = builder_.value(id).type.shape}, {id}));
  }
  Value& value = builder_.value(id);
  declared.id = id;
  declared.type = value.type;
  declared.constant = value.constant;
  value = static_cast<const Value&>(declared);
  return tensors_[declared.source_index] = declared;
}

}  // namespace bitlane::tflite
