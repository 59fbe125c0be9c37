#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/aligned_buffer.h"
#include "base/conv_params.h"
#include "base/tensor_ref.h"
#include "kernels/highway/conv/conv_shape.h"
#include "kernels/highway/gemm/panels.h"
#include "kernels/highway/requantize/output_stage.h"
#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane::highway {

// One algorithm for an integer convolution of one shape on one target: int8, uint8 or int16 inputs by int4, int8 or
// uint8 weights. It is exact for all values, touches nothing past its operands, and holds no data of the model.
class ConvLayer {
 public:
  // What turns the layer's sums into its output.
  struct Stages {
    std::vector<OutputStage> by_group;  // A depthwise layer counts as one group.
    AlignedBuffer reordered = {};       // Their constants again, if the microkernels want them in another order.
  };

  struct Weights {
    std::shared_ptr<const Panels> panels;  // Null if the filter comes at run time.
    std::shared_ptr<const Stages> stages;
  };

  virtual ~ConvLayer() = default;

  virtual std::string name() const = 0;

  // All that Panels depend on besides the filter. With the bias, the input's type and offset, and the ConvParams
  // other than the window, it is also all that Stages depend on.
  virtual std::string layout() const = 0;

  // What is subtracted from each input before it is multiplied.
  virtual int32_t input_offset() const = 0;

  // With typical data. The target's CpuProfile turns it into a time.
  virtual Effort effort() const = 0;

  virtual size_t scratch_bytes() const = 0;
  virtual size_t packed_bytes() const = 0;
  virtual size_t stage_count() const { return 1; }

  // The work is cut into this many independent units.
  virtual int64_t work() const = 0;

  // How many units repay what each call of Run does anew.
  virtual int64_t least_share() const { return 1; }

  virtual Panels PackPanels(const std::byte* filter) const = 0;

  // `panels` is null if the filter comes at run time.
  virtual Stages MakeStages(const Panels* panels, ConstTensorRef bias, const ConvParams& params) const = 0;

  // Does the units [begin, end), and allocates nothing.
  virtual void Run(const Weights& weights, const ConvBuffers& buffers, int64_t begin, int64_t end) const = 0;

  // Whether it can be part of a ConvChain, and so has RunLines.
  virtual bool runs_lines() const { return false; }

  // Does some lines of one image's output. It reads only the input lines under them, and at most a vector after those.
  virtual void RunLines(const Weights& /*weights*/, const ConvBuffers& /*buffers*/, size_t /*image*/,
                        Range /*lines*/) const {}
};

// Every algorithm that can run the convolution and is ever the fastest for its kind. There is at least one.
std::vector<std::shared_ptr<const ConvLayer>> ConvLayersFor(int64_t target, const ConvShape& shape,
                                                            const ConvParams& params, bool constant_filter = true);

}  // namespace bitlane::highway
