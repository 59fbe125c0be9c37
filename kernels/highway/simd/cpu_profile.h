#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/aligned_buffer.h"
#include "base/effort.h"
#include "base/element_type.h"
#include "kernels/highway/simd/target_traits.h"

namespace bitlane::highway {

std::string_view NameOf(Task task);

// What is known of a CPU, to choose kernels and their tiles. None of it changes a result.
struct CpuProfile {
  size_t lanes;                // Of 32 bits.
  ByteProducts byte_products;  // It heeds kWithDotProducts.
  bool signed_inputs;          // Whether kExactQuads multiplies int8 by int8 (`sdot`), and not uint8 by int8.
  bool fused_words;            // Whether one instruction multiplies pairs of words and adds them on (`vpdpwssd`).
  bool has_amx;
  bool has_i8mm;
  size_t l1_bytes, l2_bytes;             // Of one core's data caches.
  std::array<double, kTaskCount> rates;  // Nanoseconds, by Task.

  bool has_dot_products() const { return byte_products == ByteProducts::kExactQuads; }

  // The type of 8-bit inputs that need no conversion, if there is one.
  std::optional<ElementType> best_bytes() const {
    if (!has_dot_products()) return std::nullopt;
    return signed_inputs ? ElementType::kInt8 : ElementType::kUint8;
  }

  // What to subtract from 8-bit inputs, given their type's least value, so that they suit the byte products.
  int32_t InputOffset(int64_t least) const { return static_cast<int32_t>(least) + (signed_inputs ? 128 : 0); }

  // How many kFarLines it takes to go once through so many bytes. Other data need half of L2.
  size_t FarLines(size_t bytes) const { return bytes > l2_bytes / 2 ? bytes / kCacheLine : 0; }

  // What it takes to go through tensors with little work on each byte. `recent` bytes come from the steps just before.
  // `cold` ones are weights, or outputs in memory that nothing has touched lately.
  Effort Traffic(size_t recent, size_t cold) const;

  double Nanoseconds(const Effort& effort) const;

  // For two kinds of work that overlap, such as arithmetic and traffic.
  Effort Slower(const Effort& a, const Effort& b) const { return Nanoseconds(a) >= Nanoseconds(b) ? a : b; }
};

// The profile of any target, whether or not this CPU or this build has it. The caches and the speed of AVX-512 are
// always this CPU's.
const CpuProfile& ProfileOf(int64_t target);

}  // namespace bitlane::highway
