#include "graph/ops/checks.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "absl/strings/str_join.h"

namespace bitlane::ops {

absl::Status CheckCount(Operands inputs, size_t expected) {
  if (inputs.size() == expected) return absl::OkStatus();
  return ModelError("has ", inputs.size(), " inputs; expected ", expected);
}

absl::Status CheckRank(std::string_view role, const Value& value, int expected) {
  if (value.type.rank() == expected) return absl::OkStatus();
  return ModelError(role, " ", Describe(value), " has rank ", value.type.rank(), "; expected ", expected);
}

absl::Status CheckShape(std::string_view role, const Value& value, const Shape& expected) {
  if (value.type.shape == expected) return absl::OkStatus();
  return ModelError(role, " is ", Describe(value), "; expected the shape [", absl::StrJoin(expected, ", "), "]");
}

absl::Status CheckElement(std::string_view role, const Value& value, std::initializer_list<ElementType> allowed) {
  if (std::ranges::find(allowed, value.type.element) != allowed.end()) return absl::OkStatus();
  const auto append_name = [](std::string* text, ElementType type) { text->append(Traits(type).name); };
  return ModelError(role, " is ", Describe(value), "; expected ", absl::StrJoin(allowed, " or ", append_name));
}

absl::Status CheckInteger(std::string_view role, const Value& value) {
  if (IsInteger(value.type.element)) return absl::OkStatus();
  return ModelError(role, " is ", Describe(value), "; expected an integer type");
}

absl::Status CheckNumeric(std::string_view role, const Value& value) {
  if (value.type.element != ElementType::kBool) return absl::OkStatus();
  return ModelError(role, " is ", Describe(value), "; expected an integer type or float32");
}

absl::Status CheckOneElement(std::string_view role, const Value& value, ElementType element) {
  if (value.type.element == element && value.type.count() == 1) return absl::OkStatus();
  return ModelError(role, " is ", Describe(value), "; expected one ", Traits(element).name);
}

absl::Status CheckZeroPoint(std::string_view role, int64_t zero_point, ElementType type) {
  if (Fits(zero_point, type)) return absl::OkStatus();
  return ModelError(role, " has zero point ", zero_point, "; expected ", Traits(type).min, " to ", Traits(type).max,
                    " for ", Traits(type).name);
}

absl::Status CheckAxis(int axis, const Value& value) {
  if (axis >= 0 && axis < value.type.rank()) return absl::OkStatus();
  return ModelError("axis is ", axis, "; expected one of the ", value.type.rank(), " axes of ", Describe(value));
}

absl::Status CheckWindowAxis(const WindowAxis& axis) {
  if (axis.stride < 1) return ModelError("stride is ", axis.stride, "; expected at least 1");
  if (axis.dilation < 1) return ModelError("dilation is ", axis.dilation, "; expected at least 1");
  if (const int32_t least = std::min(axis.pad_before, axis.pad_after); least < 0) {
    return ModelError("padding is ", least, "; expected at least 0");
  }
  return absl::OkStatus();
}

absl::Status CheckWindow(const Window& window) {
  BITLANE_RETURN_IF_ERROR(CheckWindowAxis(window.y));
  return CheckWindowAxis(window.x);
}

absl::Status CheckScale(const Scale& scale) {
  if (scale.shift < 0 || scale.shift > 63) return ModelError("a scale shifts by ", scale.shift, "; expected 0 to 63");
  if (!std::isfinite(scale.real)) return ModelError("a scale is ", scale.real, "; expected a finite number");
  return absl::OkStatus();
}

absl::Status CheckRequantization(const Requantization& requantization, int64_t channels) {
  const auto& [type, rounding, scales, zero_point, min, max] = requantization;
  if (!IsInteger(type)) return ModelError("output is ", Traits(type).name, "; expected an integer type");
  if (scales.size() != 1 && std::ssize(scales) != channels) {
    return ModelError("has ", scales.size(), " scales for ", channels, " channels; expected 1 or ", channels);
  }
  for (const Scale& scale : scales) BITLANE_RETURN_IF_ERROR(CheckScale(scale));
  BITLANE_RETURN_IF_ERROR(CheckZeroPoint("output", zero_point, type));
  if (min > max || !Fits(min, type) || !Fits(max, type)) {
    return ModelError("output is clamped to [", min, ", ", max, "]; expected a range within ", Traits(type).name);
  }
  return absl::OkStatus();
}

absl::Status CheckProductTypes(const ConvParams& params, const Value& input, const Value& filter, const Value& bias) {
  using enum ElementType;
  BITLANE_RETURN_IF_ERROR(CheckElement("input", input, {kInt8, kUint8, kInt16, kFloat32}));
  if (input.type.element == kFloat32) {
    if (params.requantization) return ModelError("input is ", Describe(input), "; expected integers to requantize");
    BITLANE_RETURN_IF_ERROR(CheckElement("filter", filter, {kFloat32}));
    BITLANE_RETURN_IF_ERROR(CheckElement("bias", bias, {kFloat32}));
  } else {
    BITLANE_RETURN_IF_ERROR(CheckElement("filter", filter, {kInt4, kInt8, kUint8, kInt16}));
    BITLANE_RETURN_IF_ERROR(CheckElement("bias", bias, {kInt32, kInt48, kInt64}));
  }
  BITLANE_RETURN_IF_ERROR(CheckZeroPoint("input", params.input_zero_point, input.type.element));
  return CheckZeroPoint("filter", params.weight_zero_point, filter.type.element);
}

absl::StatusOr<Shape> BroadcastShape(Operands inputs) {
  Shape result;
  for (const Value* input : inputs) {
    const Shape& shape = input->type.shape;
    if (shape.size() > result.size()) result.insert(result.begin(), shape.size() - result.size(), 1);
    auto size = result.end() - std::ssize(shape);
    for (const int64_t own : shape) {
      if (*size == 1) *size = own;
      if (own != 1 && own != *size) {
        return ModelError(Describe(*inputs.front()), " and ", Describe(*input), " do not broadcast: sizes ", *size,
                          " and ", own, " meet; expected equal sizes or 1");
      }
      ++size;
    }
  }
  return result;
}

}  // namespace bitlane::ops
