#include "graph/tosa/operation.h"

#include <cstring>

#include "base/half.h"
#include "graph/fourier_matrix.h"
#include "graph/ops/checks.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/layout.h"
#include "graph/tosa/tensor.h"

namespace bitlane::tosa {

using enum ElementType;

ElementType Operation::result_element() const { return ElementNamed(operands_.result->type).value_or(kFloat32); }

bool Operation::IsOpen(size_t axis) const {
  const std::optional<Shape>& declared = operands_.result->shape;
  return !declared || (axis < declared->size() && (*declared)[axis] < 0);
}

bool Operation::Has(std::string_view name) const {
  return operands_.parameters.contains(name) || source_.attributes.contains(name);
}

const Attribute& Operation::AttributeNamed(std::string_view name) {
  static const Attribute* const missing = new Attribute();
  const auto found = source_.attributes.find(name);
  return Expect(found != source_.attributes.end(), "the attribute ", name, " is missing") ? found->second : *missing;
}

Shape Operation::Numbers(std::string_view name, size_t count, ElementType element) {
  Shape numbers;
  if (const auto operand = operands_.parameters.find(name); operand == operands_.parameters.end()) {
    numbers = AttributeNamed(name).integers;
    status_.Update(builder_.budget().Reserve(numbers.size() * sizeof(int64_t)));
  } else {
    const Value& value = builder_.value(operand->second);
    status_.Update(ops::CheckElement(name, value, {element}));
    status_.Update(ops::CheckRank(name, value, 1));
    if (!value.constant) {
      status_.Update(UnsupportedError(name, " ", Describe(value), " is computed at run time; expected a constant"));
    }
    status_.Update(builder_.budget().Reserve(value.type.count() * sizeof(int64_t)));
    for (int64_t i = 0; status_.ok() && i < value.type.count(); ++i) {
      // A float's only use as a number is as a zero point, which must be 0.
      const ConstTensorRef data = value.constant_ref();
      numbers.push_back(element == kFloat32 ? int64_t{data.As<float>()[i] != 0} : data.Integer(i));
    }
  }
  const bool any_length = count == std::dynamic_extent;
  Expect(any_length || numbers.size() == count, name, " has ", numbers.size(), " values; expected ", count);
  for (const int64_t number : numbers) Expect(Fits(number, kInt32), name, " holds ", number, "; expected an int32");
  return status_.ok() ? numbers : Shape(any_length ? 0 : count);
}

int32_t Operation::Number(std::string_view name, ElementType element) {
  return static_cast<int32_t>(Numbers(name, 1, element)[0]);
}

int32_t Operation::ZeroPoint(std::string_view name, ElementType element) {
  // Writers of 0.x leave out a table that would hold nothing but zeros.
  const int32_t zero_point = source_.attributes.empty() && !Has(name) ? 0 : Number(name, element);
  Expect(zero_point == 0 || element == kInt8, name, " is not 0; expected 0 for ", Traits(element).name);
  status_.Update(ops::CheckZeroPoint(name, zero_point, element));
  return zero_point;
}

ValueId Operation::Elements(std::string_view name, int64_t count, ElementType element) {
  if (const auto operand = operands_.parameters.find(name); operand != operands_.parameters.end()) {
    const Value& value = builder_.value(operand->second);
    const TensorType expected = {element, {count}};
    Expect(value.type == expected, name, " is ", Describe(value), "; expected ", Describe(expected));
    return operand->second;
  }
  const Shape numbers = Numbers(name, count);
  for (const int64_t number : numbers) {
    Expect(Fits(number, element), name, " holds ", number, "; expected values of ", Traits(element).name);
  }
  return Constant({element, {count}}, numbers);
}

double Operation::Encoded(std::string_view name, ElementType element) {
  const std::span<const uint8_t> bytes = AttributeNamed(name).bytes;
  // 0.x files store every float as a float32.
  if (const std::string& type = operands_.result->type; IsHalf(type) && release_.parameters_are_operands) {
    if (!Expect(bytes.size() >= 2, name, " has ", bytes.size(), " bytes; expected 2")) return 0;
    return (type == "FP16" ? WidenFloat16 : WidenBfloat16)(bytes[0] | bytes[1] << 8);
  }
  return VisitStorage(element, [&]<typename T>(T value) {
    // 0.x files leave out a zero.
    const bool present = !bytes.empty() || release_.parameters_are_operands;
    if (present && Expect(bytes.size() >= sizeof(T), name, " has ", bytes.size(), " bytes; expected ", sizeof(T))) {
      std::memcpy(&value, bytes.data(), sizeof(T));
    }
    return static_cast<double>(value);
  });
}

bool Operation::Flag(std::string_view name) const {
  const auto found = source_.attributes.find(name);
  return found != source_.attributes.end() && found->second.integers != Shape{0};
}

std::string_view Operation::Text(std::string_view name) const {
  const auto found = source_.attributes.find(name);
  return found == source_.attributes.end() ? std::string_view() : found->second.text;
}

ValueId Operation::Add(Op op, std::vector<ValueId> inputs) {
  if (!status_.ok()) return input();
  const absl::StatusOr<std::vector<ValueId>> outputs = builder_.AddMulti(std::move(op), std::move(inputs));
  status_ = outputs.status();
  return outputs.ok() && !outputs->empty() ? outputs->front() : input();
}

ValueId Operation::Binary(BinaryKind kind, ValueId a, ValueId b) { return Add(ops::Binary{kind}, {a, b}); }

ValueId Operation::BinaryWith(BinaryKind kind, ValueId a, int64_t b) { return Binary(kind, a, Scalar(element(a), b)); }

ValueId Operation::Cast(ValueId x, ElementType type) { return element(x) == type ? x : Add(ops::Cast{type}, {x}); }

ValueId Operation::Reshape(ValueId x, Shape shape) { return Add(ops::Reshape{std::move(shape)}, {x}); }

ValueId Operation::Constant(TensorType type, const std::vector<int64_t>& elements) {
  return status_.ok() ? Keep(builder_.AddIntegers(std::move(type), [&](int64_t i) { return elements[i]; })) : input();
}

ValueId Operation::Scalar(ElementType element, int64_t value) { return Constant({element, {}}, {value}); }

ValueId Operation::FloatScalar(float value) { return builder_.AddConstant({kFloat32, {}}, std::vector{value}); }

ValueId Operation::Ramp(int64_t count, int64_t step) {
  return Keep(builder_.AddIntegers({kInt32, {count}}, [&](int64_t i) { return i * step; }));
}

ValueId Operation::FourierMatrix(int64_t length, int64_t bins, bool inverse) {
  return status_.ok() ? Keep(AddFourierMatrix(builder_, length, bins, length, inverse)) : input();
}

ValueId Operation::Keep(const absl::StatusOr<ValueId>& id) {
  status_.Update(id.status());
  return status_.ok() ? *id : input();
}

void Operation::Tolerate(std::string message) {
  if (Expect(!options_.strict, message)) warnings_.push_back(std::move(message));
}

void Operation::RequireAtLoad(bool holds, std::string_view otherwise) {
  if (holds) return;
  std::string message = absl::StrCat(otherwise, "; the result is unpredictable");
  if (!checked()) return Tolerate(std::move(message));
  warnings_.push_back(std::move(message));
  Require(Scalar(kBool, 0), otherwise);
}

void Operation::Require(ValueId condition, std::string_view otherwise) {
  Add(ops::Require{std::string(otherwise)}, {condition});
}

void Operation::RequireWithin(ValueId x, int64_t low, int64_t high, std::string_view what) {
  if (!checked()) return;
  const ValueId clamped = Add(ops::Clamp{static_cast<double>(low), static_cast<double>(high)}, {x});
  Require(Binary(BinaryKind::kEqual, x, clamped), absl::StrCat(what, " is out of range; expected ", low, " to ", high));
}

}  // namespace bitlane::tosa
