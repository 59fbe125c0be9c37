#include "graph/tosa/block.h"

#include <algorithm>
#include <utility>

#include "graph/ops/control.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/float_math.h"
#include "graph/ops/layout.h"
#include "graph/tosa/lowering.h"
#include "graph/tosa/tensor.h"

namespace bitlane::tosa {
namespace {

absl::Status EmptyError(const Tensor& tensor) {
  return ModelError("tensor ", Describe(tensor), " is empty; expected sizes of at least 1");
}

// Whether the operator's results need no rounding to a half, since each is one of its operands' elements.
bool OnlyMovesElements(const Operator& op) {
  static constexpr std::string_view kMovers[] = {"CONCAT",  "GATHER", "IDENTITY", "RESHAPE",
                                                 "REVERSE", "SLICE",  "TILE",     "TRANSPOSE"};
  return IsConstant(op) || IsControlFlow(op) || std::ranges::count(kMovers, op.name) > 0;
}

}  // namespace

absl::StatusOr<Graph> BlockImporter::Import(std::span<const TensorType> arguments,
                                            std::span<const std::string_view> captured, bool returns_captured) && {
  const std::string where = absl::StrCat("block ", Quote(block_.name));
  if (arguments.size() != block_.inputs.size()) {
    return ModelError(where, " takes ", block_.inputs.size(), " inputs; expected ", arguments.size());
  }
  std::vector<ValueId> passed_on;
  for (size_t i = 0; i < arguments.size(); ++i) {
    BITLANE_ASSIGN_OR_RETURN(const Tensor* tensor, Declaration(block_.inputs[i]));
    BITLANE_ASSIGN_OR_RETURN(ValueId id, builder_.AddInput(arguments[i]));
    if (parent_ == nullptr && IsHalf(tensor->type)) {
      // Callers give the bits of FP16, and BF16 as float32.
      BITLANE_ASSIGN_OR_RETURN(
          id, builder_.Add(tensor->type == "FP16" ? Op(ops::WidenHalf{}) : ops::RoundToHalf{true}, {id}));
    }
    BITLANE_RETURN_IF_ERROR(At(where, Define(*tensor, id)));
  }
  for (const std::string_view name : captured) {
    const Value& outer = parent_->builder_.value(parent_->values_.find(name)->second);
    BITLANE_ASSIGN_OR_RETURN(const ValueId id, outer.constant ? builder_.AddConstant(outer.type, outer.constant)
                                                              : builder_.AddInput(outer.type));
    values_.emplace(name, id);
    if (returns_captured && !outer.constant) passed_on.push_back(id);
  }
  for (const Operator* op : context_.dependencies[index_].order) {
    builder_.SetSources({{op->index, op->name}});
    if (const absl::Status status = ImportOperator(*op); !status.ok())
      return At(Where(context_.file, block_, *op), status);
  }
  builder_.SetSources({});
  std::vector<ValueId> outputs;
  for (const std::string& name : block_.outputs) {
    absl::StatusOr<ValueId> id = Read(name);
    if (id.ok() && parent_ == nullptr && (*Declaration(name))->type == "FP16")
      id = builder_.Add(ops::NarrowToHalf{}, {*id});
    if (!id.ok()) return At(absl::StrCat("the outputs of ", where), id.status());
    outputs.push_back(*id);
  }
  outputs.insert(outputs.end(), passed_on.begin(), passed_on.end());
  return std::move(builder_).Finish(std::move(outputs));
}

absl::StatusOr<const Tensor*> BlockImporter::Declaration(std::string_view name) const {
  if (const auto found = block_.tensors.find(name); found != block_.tensors.end()) return &found->second;
  if (parent_ != nullptr) return parent_->Declaration(name);
  return ModelError("tensor ", Quote(name), " is not declared; expected it among the block's tensors");
}

absl::StatusOr<ValueId> BlockImporter::Read(std::string_view name) {
  BITLANE_ASSIGN_OR_RETURN(const Tensor* tensor, Declaration(name));
  if (tensor->variable) {
    BITLANE_ASSIGN_OR_RETURN(const Context::VariablePlaces places, PlacesOf(*tensor));
    if (places.written) {
      BITLANE_ASSIGN_OR_RETURN(const ValueId written, ReadVariable(*places.written));
      const ops::Require require = {
          absl::StrCat("variable ", Quote(*tensor->variable), " is read before it is written")};
      BITLANE_RETURN_IF_ERROR(builder_.AddMulti(require, {written}).status());
    }
    return ReadVariable(places.value);
  }
  if (const auto found = values_.find(name); found != values_.end()) return found->second;
  return ModelError("nothing writes tensor ", Describe(*tensor), "; expected an input or an operator's result");
}

absl::Status BlockImporter::Define(const Tensor& tensor, ValueId id) {
  const TensorType type = builder_.value(id).type;
  BITLANE_ASSIGN_OR_RETURN(const ElementType element, ElementOf(tensor));
  if (type.element != element || !(context_.resized || Allows(tensor, type.shape))) {
    return ModelError("a tensor is declared as ", Describe(tensor), "; expected ", Describe(type));
  }
  if (type.count() == 0 && !tensor.is_shape) return EmptyError(tensor);
  if (builder_.value(id).source_index >= 0) {
    BITLANE_ASSIGN_OR_RETURN(id, builder_.Add(ops::Reshape{type.shape}, {id}));
  }
  builder_.value(id).source_index = tensor.index;
  builder_.value(id).name = tensor.name;
  values_[tensor.name] = id;
  return absl::OkStatus();
}

absl::Status BlockImporter::Write(const Tensor& tensor, ValueId id) {
  if (!tensor.variable) return Define(tensor, id);
  BITLANE_ASSIGN_OR_RETURN(const Context::VariablePlaces places, PlacesOf(tensor));
  BITLANE_RETURN_IF_ERROR(WriteVariable(places.value, id));
  if (!places.written) return absl::OkStatus();
  return WriteVariable(*places.written, builder_.AddConstant({ElementType::kBool, {}}, std::vector<uint8_t>{1}));
}

absl::StatusOr<Context::VariablePlaces> BlockImporter::PlacesOf(const Tensor& variable) {
  std::vector<Variable>& variables = context_.model.variables;
  const std::string name = variable.variable.value_or("");
  BITLANE_RETURN_IF_ERROR(builder_.budget().Reserve(name.size()));
  const auto [found, is_new] =
      context_.variables.try_emplace(name, Context::VariablePlaces{static_cast<int32_t>(variables.size())});
  if (!is_new) return found->second;
  BITLANE_ASSIGN_OR_RETURN(const TensorType type, StaticTypeOf(variable, builder_.budget().limits()));
  if (type.count() == 0) return EmptyError(variable);
  variables.push_back({name, type, nullptr});
  if (!variable.data.empty()) {
    BITLANE_ASSIGN_OR_RETURN(variables.back().initial, DataOf(context_.file, variable, type, builder_.budget()));
  } else if (context_.options.checked) {
    found->second.written = static_cast<int32_t>(variables.size());
    variables.push_back({absl::StrCat(name, " is written"), {ElementType::kBool, {}}, nullptr});
  }
  return found->second;
}

absl::StatusOr<ValueId> BlockImporter::ReadVariable(int32_t place) {
  return builder_.Add(ops::ReadVariable{place, context_.model.variables[place].type}, {});
}

absl::Status BlockImporter::WriteVariable(int32_t place, ValueId id) {
  return builder_.AddMulti(ops::WriteVariable{place, context_.model.variables[place].type}, {id}).status();
}

absl::Status BlockImporter::ImportOperator(const Operator& op) {
  if (op.name == "VARIABLE") return absl::OkStatus();  // Its tensor says all.
  std::vector<ValueId> operands;
  for (const std::string& name : op.inputs) {
    BITLANE_ASSIGN_OR_RETURN(operands.emplace_back(), Read(name));
  }
  std::vector<const Tensor*> results;
  for (const std::string& name : op.outputs) {
    BITLANE_ASSIGN_OR_RETURN(results.emplace_back(), Declaration(name));
  }
  if (IsConstant(op) && !operands.empty()) return ModelError("has ", operands.size(), " inputs; expected 0");
  const auto lower = [&] {
    if (IsConstant(op)) return Constants(results);
    if (IsControlFlow(op)) return ControlFlow(op, std::move(operands));
    return IsFromTflite(op) ? Custom(op, operands, results) : Lower(op, std::move(operands), results);
  };
  BITLANE_ASSIGN_OR_RETURN(std::vector<ValueId> values, lower());
  if (values.size() != results.size()) return ModelError("has ", results.size(), " outputs; expected ", values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (IsHalf(results[i]->type) && !OnlyMovesElements(op)) {
      BITLANE_ASSIGN_OR_RETURN(values[i], builder_.Add(ops::RoundToHalf{results[i]->type == "BF16"}, {values[i]}));
    }
    BITLANE_RETURN_IF_ERROR(Write(*results[i], values[i]));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<ValueId>> BlockImporter::Constants(std::span<const Tensor* const> results) {
  if (results.size() != 1) return ModelError("has ", results.size(), " outputs; expected 1");
  BITLANE_ASSIGN_OR_RETURN(const TensorType type, StaticTypeOf(*results[0], builder_.budget().limits()));
  BITLANE_ASSIGN_OR_RETURN(SharedBytes data, DataOf(context_.file, *results[0], type, builder_.budget()));
  return std::vector{builder_.AddConstant(type, std::move(data))};
}

absl::StatusOr<std::vector<ValueId>> BlockImporter::ControlFlow(const Operator& op, std::vector<ValueId> operands) {
  const bool is_loop = op.name == "WHILE_LOOP";
  std::vector<TensorType> arguments;
  for (size_t i = is_loop ? 0 : 1; i < operands.size(); ++i) arguments.push_back(builder_.value(operands[i]).type);

  // Both blocks take all that either captures.
  BITLANE_ASSIGN_OR_RETURN(const std::vector<size_t> blocks, BlocksCalled(context_.file, op));
  std::vector<std::string_view> captured;
  std::ranges::set_union(context_.dependencies[blocks[0]].captured, context_.dependencies[blocks[1]].captured,
                         std::back_inserter(captured));
  for (const std::string_view name : captured) {
    BITLANE_ASSIGN_OR_RETURN(const ValueId id, Read(name));
    values_[name] = id;
    if (!builder_.value(id).constant) operands.push_back(id);
  }
  BITLANE_ASSIGN_OR_RETURN(Graph first, BlockImporter(context_, blocks[0], this).Import(arguments, captured, false));
  BITLANE_ASSIGN_OR_RETURN(Graph second, BlockImporter(context_, blocks[1], this).Import(arguments, captured, is_loop));
  const auto a = std::make_shared<const Graph>(std::move(first)), b = std::make_shared<const Graph>(std::move(second));
  BITLANE_ASSIGN_OR_RETURN(std::vector<ValueId> values,
                           builder_.AddMulti(is_loop ? Op(ops::While{a, b}) : ops::If{a, b}, std::move(operands)));
  if (is_loop) values.resize(arguments.size());
  return values;
}

absl::StatusOr<std::vector<ValueId>> BlockImporter::Custom(const Operator& op, std::span<const ValueId> operands,
                                                           std::span<const Tensor* const> results) {
  CustomCall call = {
      op.attributes.at("operator_name").text, op.attributes.at("implementation_attrs").bytes, operands, {}};
  for (const Tensor* result : results) {
    BITLANE_ASSIGN_OR_RETURN(const ElementType element, ElementOf(*result));
    const bool is_stated = result->shape && !context_.resized &&
                           std::ranges::all_of(*result->shape, [](int64_t size) { return size >= 0; });
    call.outputs.push_back({element, is_stated ? *result->shape : Shape()});
  }
  return context_.lower_tflite(call, context_.options, builder_);
}

absl::StatusOr<std::vector<ValueId>> BlockImporter::Lower(const Operator& op, std::vector<ValueId> operands,
                                                          std::span<const Tensor* const> results) {
  const Lowering& lowering = *FindLowering(op.name);
  const Release& release = *context_.file.release;
  BITLANE_ASSIGN_OR_RETURN(Operation::Operands matched,
                           MatchOperands(lowering, release, builder_.graph(), std::move(operands), results));
  Operation operation(op, std::move(matched), release, context_.options, builder_);
  const ValueId result = lowering.lower(operation);
  std::vector<ValueId> values =
      results.size() == 2 ? ComplexParts(operation, result) : std::vector(results.size(), result);
  BITLANE_RETURN_IF_ERROR(operation.status());
  for (const std::string& warning : operation.warnings()) {
    context_.model.warnings.push_back(absl::StrCat(Where(context_.file, block_, op), ": ", warning));
  }
  return values;
}

}  // namespace bitlane::tosa
