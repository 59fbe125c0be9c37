#include "kernels/reference/elementwise.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <type_traits>

#include "kernels/reference/arithmetic.h"
#include "kernels/reference/broadcast.h"

namespace bitlane::reference {
namespace {

using enum ElementType;

// Written as three plain loops, which compilers vectorize.
template <typename T, typename Function>
void MapRuns(ConstTensorRef a, ConstTensorRef b, TensorRef output, Function function) {
  const size_t rank = output.shape.size();
  const Walk<3> walk(output.shape, {Strides(a.shape, rank), Strides(b.shape, rank), Strides(output.shape)});
  walk.ForEachRun([&](const auto& first, const auto run) {
    const T *x = a.As<T>() + first[0], *y = b.As<T>() + first[1];
    T* z = output.As<T>() + first[2];
    if (run.step[0] == 0) {
      for (int64_t i = 0; i < run.size; ++i) z[i] = function(x[0], y[i]);
    } else if (run.step[1] == 0) {
      for (int64_t i = 0; i < run.size; ++i) z[i] = function(x[i], y[0]);
    } else {
      for (int64_t i = 0; i < run.size; ++i) z[i] = function(x[i], y[i]);
    }
  });
}

// The kinds that networks apply to whole activations. `Modular` is T, or the unsigned type in which T wraps. Returns
// false for any other kind.
template <typename T, typename Modular>
bool MapCommonKind(BinaryKind kind, ConstTensorRef a, ConstTensorRef b, TensorRef output) {
  using enum BinaryKind;
  const auto map_if = [&]<typename Element>(BinaryKind wanted, Element, auto function) {
    if (kind == wanted) MapRuns<Element>(a, b, output, function);
    return kind == wanted;
  };
  if constexpr (std::is_integral_v<T>) {
    if (map_if(kShiftLeft, T{}, [](T x, T y) { return ShiftLeft(x, y); }) ||
        map_if(kShiftRightRounding, T{}, [](T x, T y) { return ShiftRightRounding(x, y); })) {
      return true;
    }
  }
  return map_if(kAdd, Modular{}, std::plus()) || map_if(kSubtract, Modular{}, std::minus()) ||
         map_if(kMultiply, Modular{}, std::multiplies()) ||
         map_if(kMaximum, T{}, [](T x, T y) { return Maximum(x, y); }) ||
         map_if(kMinimum, T{}, [](T x, T y) { return Minimum(x, y); });
}

void FloatBinary(BinaryKind kind, ConstTensorRef a, ConstTensorRef b, TensorRef output) {
  if (IsComparison(kind)) {
    const auto compare = [&](int64_t i, int64_t x, int64_t y) {
      output.As<bool>()[i] = Compare(kind, a.As<float>()[x], b.As<float>()[y]);
    };
    ForEachBroadcast(output.shape, compare, a.shape, b.shape);
  } else if (!MapCommonKind<float, float>(kind, a, b, output)) {
    MapRuns<float>(a, b, output, [kind](float x, float y) { return Apply(kind, x, y); });
  }
}

int64_t RoundAndSaturate(float value, ElementType type) {
  const double rounded = std::nearbyint(value);
  if (rounded >= static_cast<double>(Traits(type).max)) return Traits(type).max;
  if (rounded <= static_cast<double>(Traits(type).min)) return Traits(type).min;
  return std::isnan(rounded) ? 0 : static_cast<int64_t>(rounded);
}

// The same for an int8 result, which every quantized network with a float input needs, in a form that vectorizes.
int8_t RoundToInt8(float value) {
  constexpr float kNoFraction = 0x1.8p23F;
  const float clamped = std::isnan(value) ? 0 : std::min(std::max(value, -128.0F), 127.0F);
  return static_cast<int8_t>(std::bit_cast<int32_t>(clamped + kNoFraction));
}

}  // namespace

bool Unary(UnaryKind kind, ConstTensorRef input, TensorRef output) {
  bool defined = true;
  for (int64_t i = 0, count = input.count(); i < count; ++i) {
    if (input.element == kFloat32) {
      output.As<float>()[i] = Apply(kind, input.As<float>()[i]);
    } else {
      const Wrapped result = Apply(kind, input.Integer(i), input.element);
      output.SetInteger(i, result.value);
      defined &= result.defined;
    }
  }
  return defined;
}

bool Binary(BinaryKind kind, ConstTensorRef a, ConstTensorRef b, TensorRef output, bool checked) {
  if (a.element == kFloat32) {
    FloatBinary(kind, a, b, output);
    return true;
  }
  if (!checked && a.element == kInt32 && MapCommonKind<int32_t, uint32_t>(kind, a, b, output)) return true;
  if (!checked && a.element == kInt64 && MapCommonKind<int64_t, uint64_t>(kind, a, b, output)) return true;
  bool defined = true;
  const auto combine = [&](int64_t i, int64_t x, int64_t y) {
    const Wrapped result = Apply(kind, a.Integer(x), b.Integer(y), a.element);
    output.SetInteger(i, result.value);
    defined &= result.defined;
  };
  ForEachBroadcast(output.shape, combine, a.shape, b.shape);
  return defined;
}

void Select(ConstTensorRef condition, ConstTensorRef if_true, ConstTensorRef if_false, TensorRef output) {
  VisitStorage(output.element, [&]<typename T>(T) {
    const auto choose = [&](int64_t i, int64_t c, int64_t t, int64_t f) {
      output.As<T>()[i] = condition.As<uint8_t>()[c] != 0 ? if_true.As<T>()[t] : if_false.As<T>()[f];
    };
    ForEachBroadcast(output.shape, choose, condition.shape, if_true.shape, if_false.shape);
  });
}

void Clamp(double min, double max, ConstTensorRef input, TensorRef output) {
  VisitStorage(input.element, [&]<typename T>(T) {
    const auto clamp = [low = static_cast<T>(min), high = static_cast<T>(max)](T x) {
      return std::min(std::max(x, low), high);
    };
    std::transform(input.As<T>(), input.As<T>() + input.count(), output.As<T>(), clamp);
  });
}

void Cast(ConstTensorRef input, TensorRef output) {
  VisitStorage(input.element, [&]<typename From>(From) {
    const From *begin = input.As<From>(), *end = begin + input.count();
    const ElementType type = output.element;
    if (type == kBool) {
      std::transform(begin, end, output.As<bool>(), [](From x) { return x != 0; });
    } else if (type == kFloat32) {
      std::transform(begin, end, output.As<float>(), [](From x) { return static_cast<float>(x); });
    } else if constexpr (std::is_floating_point_v<From>) {
      if (type == kInt8) {
        std::transform(begin, end, output.As<int8_t>(), [](float x) { return RoundToInt8(x); });
        return;
      }
      for (int64_t i = 0; i < end - begin; ++i) output.SetInteger(i, RoundAndSaturate(begin[i], type));
    } else if (type == kInt64) {
      std::copy(begin, end, output.As<int64_t>());
    } else if (type == kInt32) {
      std::transform(begin, end, output.As<int32_t>(), [](From x) { return static_cast<int32_t>(x); });
    } else {
      for (int64_t i = 0; i < end - begin; ++i) output.SetInteger(i, Wrap(begin[i], type));
    }
  });
}

bool InterpolatedLookup(ConstTensorRef input, ConstTensorRef table, TensorRef output) {
  bool fitted = true;
  for (int64_t i = 0, count = input.count(); i < count; ++i) {
    const int32_t position = input.As<int16_t>()[i] - INT16_MIN;
    const int16_t* entry = table.As<int16_t>() + position / 128;
    const int32_t slope = entry[1] - entry[0];
    fitted &= Fits(slope, kInt16);
    output.As<int32_t>()[i] = entry[0] * 128 + slope * (position % 128);
  }
  return fitted;
}

}  // namespace bitlane::reference
