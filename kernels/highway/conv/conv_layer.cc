#include "kernels/highway/conv/conv_layer.h"

#include <cassert>

#include "kernels/highway/conv/direct_conv.h"
#include "kernels/highway/conv/im2col_conv.h"
#include "kernels/highway/conv/narrow_dense.h"
#include "kernels/highway/depthwise/banded_depthwise.h"
#include "kernels/highway/depthwise/direct_depthwise.h"
#include "kernels/highway/depthwise/sliding_depthwise.h"
#include "kernels/highway/winograd/winograd_conv.h"

namespace bitlane::highway {

std::vector<std::shared_ptr<const ConvLayer>> ConvLayersFor(int64_t target, const ConvShape& shape,
                                                            const ConvParams& params, bool constant_filter) {
  assert(shape.output_pixels() > 0 && shape.output_channels > 0 && shape.depth() > 0 && shape.depth() <= kMostDepth);
  std::vector<std::shared_ptr<const ConvLayer>> layers;
  if (constant_filter && shape.group_channels == 1 && shape.groups() > 1) {
    if (SlidingDepthwise::Supports(target, shape, params))
      layers.emplace_back(new SlidingDepthwise(target, shape, params));
    if (DirectDepthwise::Supports(shape)) layers.emplace_back(new DirectDepthwise(target, shape, params));
    if (BandedDepthwise::Supports(shape)) layers.emplace_back(new BandedDepthwise(target, shape, params));
    if (!layers.empty()) return layers;
  }
  layers.emplace_back(new Im2colConv(target, shape, params, constant_filter));
  if (!constant_filter) return layers;
  if (NarrowDense::Supports(target, shape)) layers.emplace_back(new NarrowDense(target, shape, params));
  if (DirectConv::Supports(shape)) layers.emplace_back(new DirectConv(target, shape, params));
  if (WinogradConv::Supports(target, shape)) layers.emplace_back(new WinogradConv(target, shape, params));
  return layers;
}

}  // namespace bitlane::highway
