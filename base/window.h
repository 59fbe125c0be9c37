#pragma once

#include <cstdint>

namespace bitlane {

// How a filter or pooling window moves along one spatial axis.
struct WindowAxis {
  int32_t stride = 1;
  int32_t dilation = 1;
  int32_t pad_before = 0;
  int32_t pad_after = 0;

  // The input positions that a window of `taps` covers.
  constexpr int64_t Extent(int64_t taps) const { return (taps - 1) * dilation + 1; }

  // The input position of a tap. Outside [0, input size) it is padding.
  constexpr int64_t Position(int64_t output, int64_t tap) const {
    return output * stride + tap * dilation - pad_before;
  }

  // How many whole windows fit.
  constexpr int64_t OutputSize(int64_t input, int64_t taps) const {
    const int64_t slack = input + pad_before + pad_after - Extent(taps);
    return slack < 0 ? 0 : slack / stride + 1;
  }

  friend bool operator==(const WindowAxis&, const WindowAxis&) = default;
};

struct Window {
  WindowAxis y, x;

  friend bool operator==(const Window&, const Window&) = default;
};

}  // namespace bitlane
