#include "graph/tflite/user_operator.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/tflite/operator.h"
#include "graph/user_operators.h"

namespace bitlane::tflite {
namespace {

absl::Status LowerRegistered(const UserOperators& registered, std::string_view name, Operator& op) {
  BITLANE_RETURN_IF_ERROR(op.status());
  if (!std::ranges::all_of(op.inputs(), &Tensor::present)) return UnsupportedError("an input is omitted");
  for (const auto* operands : {&op.inputs(), &op.outputs()}) {
    for (const Tensor& operand : *operands) {
      if (operand.bits_of != BitsOf::kItself)
        return UnsupportedError("a user's operator cannot take ", TypeName(op.StoredType(operand)));
    }
  }
  BITLANE_ASSIGN_OR_RETURN(const std::span<const std::byte> options,
                           op.subgraph().context().file.CustomOptions(op.table()));
  const std::vector<Value> inputs(op.inputs().begin(), op.inputs().end());
  const std::vector<Value> outputs(op.outputs().begin(), op.outputs().end());
  BITLANE_ASSIGN_OR_RETURN(
      ops::Custom custom,
      registered.Prepare(name, inputs, outputs, {reinterpret_cast<const char*>(options.data()), options.size()}));
  // As in LiteRT, an operator may give its outputs other shapes than the file does.
  if (!std::ranges::equal(custom.outputs, outputs, {}, {}, &Value::type)) op.subgraph().MarkResized();
  return op.Finish(op.AddMulti(std::move(custom), op.inputs(), outputs.size()));
}

}  // namespace

std::optional<absl::Status> LowerUserOperator(const fb::Operator& table, Subgraph& subgraph) {
  const UserOperators* registered = subgraph.context().options.user_operators;
  const fb::OperatorCode& code = *subgraph.context().file.model().operator_codes()->Get(table.opcode_index());
  const std::string_view name = flatbuffers::GetStringView(code.custom_code());
  if (registered == nullptr || BuiltinCode(code) != fb::BuiltinOperator::CUSTOM || !registered->Has(name))
    return std::nullopt;
  Operator op(table, subgraph, 0);
  return LowerRegistered(*registered, name, op);
}

}  // namespace bitlane::tflite
