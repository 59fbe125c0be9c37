#include "graph/ops/float_math.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>

#include "base/half.h"
#include "engine/backends/reference/families.h"

namespace bitlane::reference {
namespace {

// The inverse of WidenFloat16, for the nearest float16.
uint16_t Float16Bits(float x) {
  const uint32_t sign = std::signbit(x) ? 0x8000 : 0;
  const float magnitude = std::abs(RoundToFloat16(x));
  if (!std::isfinite(magnitude)) return sign | (std::isnan(x) ? 0x7E00 : 0x7C00);
  return sign | std::bit_cast<uint32_t>(magnitude * 0x1p-112F) >> 13;
}

int64_t TruncateDouble(double x, ElementType type) {
  if (type == ElementType::kBool) return x != 0 ? 1 : 0;
  if (std::isnan(x)) return 0;
  const ElementTraits& limits = Traits(type);
  // The largest int64 is no float64, so it cannot be clamped to.
  if (x >= static_cast<double>(limits.max)) return limits.max;
  return static_cast<int64_t>(std::max(x, static_cast<double>(limits.min)));
}

}  // namespace

void AddFloatMath(Registry& registry) {
  static constexpr auto floats = [](ConstTensorRef x) { return std::span(x.As<float>(), x.count()); };
  registry.Add<ops::RoundToHalf>([](const ops::RoundToHalf& op, const Tensors& t) {
    std::ranges::transform(floats(t.input(0)), t.output().As<float>(),
                           [&](float x) { return op.bfloat ? RoundToBfloat16(x) : RoundToFloat16(x); });
  });
  registry.Add<ops::WidenHalf>([](const ops::WidenHalf&, const Tensors& t) {
    std::ranges::transform(std::span(t.input(0).As<uint16_t>(), t.input(0).count()), t.output().As<float>(),
                           WidenFloat16);
  });
  registry.Add<ops::NarrowToHalf>([](const ops::NarrowToHalf&, const Tensors& t) {
    std::ranges::transform(floats(t.input(0)), t.output().As<uint16_t>(), Float16Bits);
  });
  registry.Add<ops::WidenToDouble>([](const ops::WidenToDouble&, const Tensors& t) {
    const ConstTensorRef x = t.input(0);
    for (int64_t i = 0, count = x.count(); i < count; ++i) {
      const double wide = x.element == ElementType::kFloat32 ? x.As<float>()[i] : static_cast<double>(x.Integer(i));
      t.output().As<int64_t>()[i] = std::bit_cast<int64_t>(wide);
    }
  });
  registry.Add<ops::NarrowDouble>([](const ops::NarrowDouble& op, const Tensors& t) {
    for (int64_t i = 0, count = t.input(0).count(); i < count; ++i) {
      const auto wide = std::bit_cast<double>(t.input(0).As<int64_t>()[i]);
      if (op.type == ElementType::kFloat32) {
        t.output().As<float>()[i] = static_cast<float>(wide);
      } else {
        t.output().SetInteger(i, TruncateDouble(wide, op.type));
      }
    }
  });
  registry.Add<ops::Atan2>([](const ops::Atan2&, const Tensors& t) {
    std::ranges::transform(floats(t.input(0)), floats(t.input(1)), t.output().As<float>(),
                           [](float y, float x) { return std::atan2(y, x); });
  });
}

}  // namespace bitlane::reference
