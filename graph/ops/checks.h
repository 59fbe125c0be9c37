#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

#include "base/conv_params.h"
#include "base/requantization.h"
#include "base/window.h"
#include "graph/op.h"

// Checks that many ops share. `role` names the operand in the error, such as "filter".
namespace bitlane::ops {

absl::Status CheckCount(Operands inputs, size_t expected);
absl::Status CheckRank(std::string_view role, const Value& value, int expected);
absl::Status CheckShape(std::string_view role, const Value& value, const Shape& expected);
absl::Status CheckElement(std::string_view role, const Value& value, std::initializer_list<ElementType> allowed);
absl::Status CheckInteger(std::string_view role, const Value& value);
absl::Status CheckNumeric(std::string_view role, const Value& value);
absl::Status CheckOneElement(std::string_view role, const Value& value, ElementType element);
absl::Status CheckZeroPoint(std::string_view role, int64_t zero_point, ElementType type);
absl::Status CheckAxis(int axis, const Value& value);
absl::Status CheckWindowAxis(const WindowAxis& axis);
absl::Status CheckWindow(const Window& window);
absl::Status CheckScale(const Scale& scale);

// `channels` is the size of the output's innermost axis.
absl::Status CheckRequantization(const Requantization& requantization, int64_t channels);

// The element types and zero points of a sum of products. The bias has the accumulator's type.
absl::Status CheckProductTypes(const ConvParams& params, const Value& input, const Value& filter, const Value& bias);

// The shape to which all the operands broadcast, aligned at the innermost axis.
absl::StatusOr<Shape> BroadcastShape(Operands inputs);

inline Inferred OneOutput(ElementType element, Shape shape) {
  return std::vector<TensorType>{{element, std::move(shape)}};
}

}  // namespace bitlane::ops
