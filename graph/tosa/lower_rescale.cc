// RESCALE and TABLE.
#include <algorithm>
#include <utility>

#include "graph/ops/interpolated_lookup.h"
#include "graph/ops/layout.h"
#include "graph/ops/quantized.h"
#include "graph/tosa/lowering.h"

namespace bitlane::tosa {
namespace {

using enum ElementType;

// One end of a RESCALE.
struct End {
  ElementType element;  // Unsigned if the type or the flag says so.
  int32_t zero_point;

  bool is_unsigned() const { return Traits(element).min == 0; }
};

End EndOf(Operation& op, std::string_view side, ElementType declared) {
  const std::string name = absl::StrCat(side, "_zp");
  End end = {declared, op.Number(name, declared)};
  if (op.Flag(absl::StrCat(side, "_unsigned"))) {
    op.Expect(Traits(declared).bits <= 16, side, "_unsigned is set for ", Traits(declared).name,
              "; expected 8 or 16 bits");
    end.element = Traits(declared).bits == 8 ? kUint8 : kUint16;
    if (Fits(end.zero_point, declared)) end.zero_point = static_cast<int32_t>(Wrap(end.zero_point, end.element));
  }
  const bool is_uint16 = end.element == kUint16;
  op.Expect(Traits(end.element).bits == 8 || end.zero_point == 0 || (is_uint16 && end.zero_point == 32768), name,
            " is ", end.zero_point, "; expected 0", is_uint16 ? " or 32768" : "", " for ", Traits(end.element).name);
  return end;
}

Rounding RoundingOf(Operation& op, bool scale32) {
  // INEXACT_ROUND allows any result within an error bound, which single rounding meets.
  const std::string_view mode = op.Text("rounding_mode");
  const bool is_double = mode == "DOUBLE_ROUND" || op.Flag("double_round");
  op.Expect(mode.empty() || mode.ends_with("_ROUND"), "rounding_mode is ", mode,
            "; expected SINGLE_ROUND, DOUBLE_ROUND or INEXACT_ROUND");
  op.Expect(scale32 || !is_double, "double rounding is asked for without scale32; expected both or neither");
  return is_double ? Rounding::kDouble : Rounding::kSingle;
}

std::vector<Scale> ScalesOf(Operation& op, bool scale32) {
  const Shape shape = op.shape(op.input());
  const bool per_channel = op.Flag("per_channel");
  if (!op.Expect(!per_channel || !shape.empty(), "per_channel is set for a scalar; expected rank 1 or more")) return {};
  const ElementType element = scale32 ? kInt32 : kInt16;
  const Shape multipliers = op.Numbers("multiplier", std::dynamic_extent, element);
  const int64_t count = per_channel ? shape.back() : 1;
  if (!op.Expect(std::ssize(multipliers) == count, "has ", multipliers.size(), " multipliers; expected ", count))
    return {};
  if (!op.Expect(count > 0, "the input has no channels; expected at least one")) return {};
  const Shape shifts = op.Numbers("shift", count, kInt8);
  op.RequireAtLoad(std::ranges::min(multipliers) >= 0, "a multiplier is negative");
  op.RequireAtLoad(std::ranges::min(shifts) >= 2 && std::ranges::max(shifts) <= 62, "a shift is outside 2 to 62");
  std::vector<Scale> scales;
  for (int64_t i = 0; i < count; ++i) {
    op.Expect(Fits(multipliers[i], element), "a multiplier is ", multipliers[i], "; expected an int16 without scale32");
    scales.push_back(
        {static_cast<int32_t>(multipliers[i]), static_cast<int32_t>(std::clamp<int64_t>(shifts[i], 0, 63))});
  }
  return scales;
}

// The same bits as another type.
ValueId Reinterpret(Operation& op, ValueId x, ElementType element) {
  return op.element(x) == element ? x : op.Add(ops::Reshape{op.shape(x), element}, {x});
}

ValueId Rescale(Operation& op) {
  const End in = EndOf(op, "input", op.element(op.input())), out = EndOf(op, "output", op.result_element());
  const auto is_narrow_and_signed = [](const End& end) { return end.element == kInt8 || end.element == kInt16; };
  op.Expect((!in.is_unsigned() || is_narrow_and_signed(out)) && (!out.is_unsigned() || is_narrow_and_signed(in)),
            "turns ", Traits(in.element).name, " into ", Traits(out.element).name,
            "; expected int8 or int16 opposite an unsigned type");
  const bool scale32 = op.Flag("scale32");
  op.Expect(!scale32 || in.element != kInt48, "scale32 is set; expected 16-bit multipliers for an int48 input");
  ops::Rescale rescale = {
      .input_zero_point = in.zero_point,
      .output = {out.element, RoundingOf(op, scale32), ScalesOf(op, scale32), out.zero_point,
                 static_cast<int32_t>(Traits(out.element).min), static_cast<int32_t>(Traits(out.element).max)},
      .input_must_fit_shift = scale32};
  return Reinterpret(op, op.Add(std::move(rescale), {Reinterpret(op, op.input(), in.element)}), op.result_element());
}

ValueId TableLookup(Operation& op) {
  if (op.result_element() == kInt8) return op.Add(ops::Lookup{}, {op.input(), op.Elements("table", 256, kInt8)});
  return op.Add(ops::InterpolatedLookup{}, {op.input(), op.Elements("table", 513, kInt16)});
}

constexpr Lowering kRescaleLowerings[] = {
    {"RESCALE", "T -> U | int48 -> U", "int8 uint8 int16 uint16 int32", Rescale, "multiplier shift input_zp output_zp"},
    {"TABLE", "int8 -> int8 | int16 -> int32", "", TableLookup, "table"},
};

}  // namespace

std::span<const Lowering> RescaleLowerings() { return kRescaleLowerings; }

}  // namespace bitlane::tosa
