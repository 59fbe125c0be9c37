#include <algorithm>
#include <vector>

#include "graph/ops/layout.h"
#include "graph/ops/resize.h"
#include "graph/tosa/lowering.h"

namespace bitlane::tosa {
namespace {

using enum ElementType;

void CheckRange(Operation& op, std::string_view what, int64_t value, int64_t least, int64_t end) {
  op.Expect(value >= least && value < end, what, " is ", value, "; expected ", least, " to ", end - 1);
}

// Integer weights add up to the scale's numerator, and float ones to 1.
std::vector<ResizeTap> TapsAlong(Operation& op, size_t axis) {
  constexpr int64_t kSizeLimit = 16384;
  const Shape scale = op.Numbers("scale", 4);
  const int64_t unit = scale[2 * axis - 2], step = scale[2 * axis - 1], input = op.shape(op.input())[axis];
  const int64_t offset = op.Numbers("offset", 2)[axis - 1], border = op.Numbers("border", 2)[axis - 1];
  CheckRange(op, "a scale's numerator", unit, 1, 2049);
  CheckRange(op, "a scale's denominator", step, 1, 16 * unit);
  CheckRange(op, "an offset", offset, -unit, 16 * unit);
  CheckRange(op, "a border", border, -16 * unit, unit);
  CheckRange(op, "an input size", input, 1, kSizeLimit);
  const int64_t last = (input - 1) * unit + border;
  CheckDivision(op, last - offset, step);
  if (op.status().ok()) CheckRange(op, "an output size", last < offset ? 0 : (last - offset) / step + 1, 1, kSizeLimit);

  const auto divisor = static_cast<float>(op.result_element() == kFloat32 ? unit : 1);
  std::vector<ResizeTap> taps;
  for (int64_t position = offset; position <= last && op.status().ok(); position += step) {
    const auto before = static_cast<int32_t>(position < 0 ? -1 : position / unit);
    const float weight = static_cast<float>(position - before * unit) / divisor;
    taps.push_back({{std::max(before, 0), std::min(before + 1, static_cast<int32_t>(input - 1))},
                    {static_cast<float>(unit) / divisor - weight, weight}});
  }
  return taps;
}

ValueId Nearest(Operation& op, ValueId x, int axis) {
  std::vector<int64_t> nearest;
  for (const auto& [positions, weights] : TapsAlong(op, axis))
    nearest.push_back(positions[weights[1] >= weights[0] ? 1 : 0]);
  return op.Add(ops::Gather{axis}, {x, op.Constant({kInt32, {std::ssize(nearest)}}, nearest)});
}

ValueId Resize(Operation& op) {
  const std::string_view mode = op.Text("mode");
  const ElementType input = op.element(op.input()), result = op.result_element();
  if (mode == "NEAREST") return Nearest(op, Nearest(op, op.input(), 2), 1);
  op.Expect(mode == "BILINEAR", "mode is ", mode, "; expected NEAREST or BILINEAR");
  op.Expect(input != result || input == kFloat32, "the result is ", Traits(result).name,
            "; expected int32 from int8, or int48 from int16");
  return op.Add(ops::Bilinear{{TapsAlong(op, 1), TapsAlong(op, 2), result}}, op.inputs());
}

constexpr Lowering kLowerings[] = {
    {"RESIZE", "T -> T | int8 -> int32 | int16 -> int48", "int8 int16 float32", Resize, "scale offset border", "4"},
};

}  // namespace

std::span<const Lowering> ResizeLowerings() { return kLowerings; }

}  // namespace bitlane::tosa
