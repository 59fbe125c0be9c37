#include "graph/tflite/dense.h"

#include <algorithm>
#include <span>
#include <vector>

#include "graph/ops/checks.h"
#include "graph/ops/conv.h"
#include "graph/ops/layout.h"
#include "graph/ops/quantized.h"

namespace bitlane::tflite {
namespace {

// Early converters labelled symmetric weights uint8.
Tensor Signed(Emitter& emitter, const Tensor& weights) {
  if (weights.element() != ElementType::kUint8) return weights;
  return emitter.Add(ops::Reshape{weights.shape(), ElementType::kInt8}, {weights});
}

}  // namespace

absl::Status CheckScaleCount(const Tensor& weights, int64_t channels) {
  const int64_t count = std::ssize(weights.scales);
  if (count == 1 || (count > 1 && count == channels)) return absl::OkStatus();
  return ModelError("filter ", Describe(weights), " has ", count, " scales for ", channels, " channels; expected 1 or ",
                    channels);
}

Tensor RealWeights(Emitter& emitter, const Tensor& weights) {
  if (weights.is_float() || !emitter.Check(CheckScaleCount(weights, 1))) return weights;
  return emitter.Add(ops::Dequantize{.scale = weights.scales[0]}, {Signed(emitter, weights)});
}

Tensor DynamicRange(Emitter& emitter, const Tensor& x, int row_axes, bool asymmetric, const Tensor& weights,
                    absl::FunctionRef<Tensor(const Tensor& x, const Tensor& weights)> multiply) {
  if (!emitter.status().ok()) return {};
  Shape by_row = x.shape();
  std::fill(by_row.begin() + row_axes, by_row.end(), 1);
  const Tensor rows = emitter.Reshape(x, {ElementCount(by_row), ElementCount(std::span(x.shape()).subspan(row_axes))});
  const std::vector<Tensor> quantized = emitter.AddMulti(ops::DynamicQuantize{asymmetric}, {rows}, 2);

  const Tensor sums = multiply(emitter.Reshape(quantized[0], x.shape()), Signed(emitter, weights));
  emitter.Check(CheckScaleCount(weights, sums.size(-1)));
  const Tensor scales =
      emitter.Binary(BinaryKind::kMultiply, emitter.Reshape(quantized[1], by_row), emitter.Floats(weights.scales));
  return emitter.Binary(BinaryKind::kMultiply, emitter.Cast(sums, ElementType::kFloat32), scales);
}

Tensor Dense(Emitter& emitter, const Tensor& x, const Tensor& weights, const Tensor& bias, bool asymmetric) {
  const int64_t rows = x.size(0), units = weights.size(0);
  emitter.Check(ops::CheckShape("weights", weights, {units, x.size(1)}));
  const Tensor input = emitter.Reshape(x, {rows, 1, 1, x.size(1)});
  const Tensor filter = emitter.Reshape(weights, {units, 1, 1, x.size(1)});
  const Tensor offsets =
      bias.present() ? emitter.Reshape(bias, {units}) : emitter.Zeros({ElementType::kFloat32, {units}});
  if (weights.is_float()) return emitter.Reshape(emitter.Add(ops::Conv{}, {input, filter, offsets}), {rows, units});

  const Tensor products = DynamicRange(emitter, input, 1, asymmetric, filter, [&](const Tensor& a, const Tensor& b) {
    return emitter.Add(ops::Conv{}, {a, b, emitter.Zeros({ElementType::kInt32, {units}})});
  });
  return emitter.Binary(BinaryKind::kAdd, emitter.Reshape(products, {rows, units}), offsets);
}

}  // namespace bitlane::tflite
