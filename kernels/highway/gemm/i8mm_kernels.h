#pragma once

#include "kernels/highway/gemm/gemm_kernels.h"

namespace bitlane::highway {

// The kernels for NEON with `sdot`, with those that multiply rows of bytes replaced by ones that use `smmla`. They take
// the same rows and panels, and 16 KiB of the stack. Only defined on aarch64.
GemmKernels WithI8mm(GemmKernels kernels);

}  // namespace bitlane::highway
