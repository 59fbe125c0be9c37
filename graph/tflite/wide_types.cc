#include "graph/tflite/wide_types.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "graph/ops/layout.h"

namespace bitlane::tflite {
namespace {

enum WideTypes : uint8_t { kComplex64 = 1, kFloat64 = 2, kUint64 = 4, kAnyWideType = 7 };

// What an operator does with these types.
struct WideUse {
  std::string_view name;
  int types = kAnyWideType;
  // If it only moves elements: a bit for each input that has them. Its other inputs are sizes, indices or conditions.
  int moved = 0;
  bool packs = true;  // If not, its lowering knows the axis of a complex number's parts.
  bool gives = true;  // Whether its outputs may have them too.
};

// They are those that LiteRT runs with these types.
constexpr WideUse kWideUses[] = {
    {"ASSIGN_VARIABLE", kAnyWideType},
    {"BITCAST", kFloat64 | kUint64},
    {"CAST", kComplex64 | kFloat64},
    {"COMPLEX_ABS", kComplex64},
    {"IF", kAnyWideType},
    {"IMAG", kComplex64},
    {"MUL", kComplex64},
    {.name = "RANK", .gives = false},
    {"READ_VARIABLE", kAnyWideType},
    {"REAL", kComplex64},
    {"RFFT2D", kComplex64},
    {.name = "SHAPE", .gives = false},
    {"STABLEHLO_CASE", kAnyWideType},
    {"STABLEHLO_COMPOSITE", kAnyWideType},
    {"SignalFilterBank", kUint64},
    {"SignalFilterBankSquareRoot", kUint64},
    {"WHILE", kAnyWideType},
    {.name = "BATCH_TO_SPACE_ND", .moved = 0b1},
    {.name = "BROADCAST_TO", .moved = 0b1},
    {.name = "DILATE", .moved = 0b101},
    {.name = "DYNAMIC_UPDATE_SLICE", .moved = 0b11},
    {.name = "EXPAND_DIMS", .moved = 0b1, .packs = false},
    {.name = "FILL", .moved = 0b10},
    {.name = "MIRROR_PAD", .moved = 0b1},
    {.name = "RESHAPE", .moved = 0b1, .packs = false},
    {.name = "SELECT", .moved = 0b110},
    {.name = "SELECT_V2", .moved = 0b110},
    {.name = "SLICE", .moved = 0b1},
    {.name = "SPACE_TO_BATCH_ND", .moved = 0b1},
    {.name = "SQUEEZE", .moved = 0b1, .packs = false},
    {.name = "STABLEHLO_GATHER", .moved = 0b1},
    {.name = "STABLEHLO_PAD", .moved = 0b11},
    {.name = "STRIDED_SLICE", .moved = 0b1},
    {.name = "TILE", .moved = 0b1},
    {.name = "TRANSPOSE", .moved = 0b1},
};

// One of WideTypes, or 0.
int WideTypeOf(const Operator& op, const Tensor& operand) {
  const fb::TensorType type = op.StoredType(operand);
  if (type == fb::TensorType::COMPLEX64) return kComplex64;
  return type == fb::TensorType::FLOAT64 ? kFloat64 : type == fb::TensorType::UINT64 ? kUint64 : 0;
}

absl::Status CheckMovedTypes(const Operator& op, int moved) {
  const int wide = WideTypeOf(op, op.output());
  for (size_t i = 0; i < op.inputs().size(); ++i, moved >>= 1) {
    const bool is_moved = (moved & 1) != 0;
    if (WideTypeOf(op, op.input(i)) == (is_moved ? wide : 0)) continue;
    return ModelError("input ", i, " is ", TypeName(op.StoredType(op.input(i))), "; expected ",
                      is_moved ? TypeName(op.StoredType(op.output())) : "int32, int64 or bool");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status AdmitWideOperands(std::string_view name, Operator& op) {
  const auto* use = std::ranges::find(kWideUses, name, &WideUse::name);
  int found = 0;
  for (const auto* operands : {&op.inputs(), &op.outputs()}) {
    const int known = use != std::end(kWideUses) && (use->gives || operands == &op.inputs()) ? use->types : 0;
    for (const Tensor& operand : *operands) {
      const int type = WideTypeOf(op, operand);
      if ((type & ~known) != 0) return UnsupportedError("no kernel for ", TypeName(op.StoredType(operand)));
      found |= type;
    }
  }
  if (found == 0 || use->moved == 0) return absl::OkStatus();
  BITLANE_RETURN_IF_ERROR(CheckMovedTypes(op, use->moved));
  if (found == kComplex64 && use->packs) op.PackComplexOperands();
  return absl::OkStatus();
}

Tensor Reinterpret(Emitter& emitter, const Tensor& x, ElementType element) {
  using enum ElementType;
  const int from = Traits(x.element()).bits, to = Traits(element).bits;
  Shape shape = x.shape();
  if (from == to) return emitter.Add(ops::Reshape{shape, element}, {x});
  const auto unsigned_type = [](int bits) {
    return bits == 8 ? kUint8 : bits == 16 ? kUint16 : bits == 32 ? kUint32 : kInt64;
  };
  const int parts = std::max(from, to) / std::min(from, to);
  const Tensor shifts = emitter.Binary(BinaryKind::kMultiply, emitter.Iota(parts), std::min(from, to));
  if (from > to) shape.push_back(1);
  Tensor bits = emitter.Cast(emitter.Add(ops::Reshape{shape, unsigned_type(from)}, {x}), kInt64);
  if (from > to) {
    bits = emitter.Binary(BinaryKind::kShiftRightLogical, bits, shifts);
    shape.back() = parts;
  } else if (x.size(-1) == parts) {
    bits = emitter.Reduce(ReduceKind::kSum, emitter.Binary(BinaryKind::kShiftLeft, bits, shifts), {x.rank() - 1});
    shape.pop_back();
  } else {
    emitter.Check(ModelError("input is ", Describe(x), "; expected ", parts, " parts innermost"));
  }
  return emitter.Add(ops::Reshape{std::move(shape), element}, {emitter.Cast(bits, unsigned_type(to))});
}

}  // namespace bitlane::tflite
