#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/aligned_buffer.h"
#include "base/element_type.h"
#include "base/resize_params.h"

namespace bitlane::highway {

// One line of a bilinear resize's output, and the two lines of input that its row's tap names.
struct BilinearLine {
  std::array<const std::byte*, 2> inputs;
  ResizeTap row;
  std::span<const ResizeTap> columns;
  size_t input_elements, channels;
  std::byte* output;

  // Scratch memory for each input line, on a cache line. A kernel may leave there what it has made of that input, and
  // use it again if the caller says that it is `kept`.
  std::array<std::byte*, 2> buffers;
  std::array<bool, 2> kept;
};

// A line of output in 32-bit elements, in whole cache lines, with room for a vector that starts at its last element.
constexpr size_t BilinearPlaneElements(size_t output_elements) {
  constexpr size_t kLine = kCacheLine / sizeof(float);
  return RoundUp(output_elements, kLine) + kLine;
}

// For each buffer. Channels that may not fill a vector take three planes.
constexpr size_t BilinearBufferBytes(size_t columns, size_t channels) {
  return (channels * sizeof(float) < kCacheLine ? 3 : 1) * BilinearPlaneElements(columns * channels) * sizeof(float);
}

// Computes the line as BilinearParams describes, bit for bit. Touches nothing past the lines.
using BilinearFn = void(const BilinearLine& line);

// `type` is int8, uint8, int16 or float32.
BilinearFn* BilinearFor(int64_t target, ElementType type, const BilinearParams& params);

}  // namespace bitlane::highway
