#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>

#include "base/aligned_buffer.h"
#include "base/integer_weights.h"
#include "engine/backends/common/huge_pages.h"
#include "engine/dispatch/backend.h"
#include "engine/dispatch/weight_store.h"
#include "graph/ops/dynamic.h"
#include "kernels/highway/conv/conv_layer.h"

namespace bitlane::highway {

// Packs a layer's operands from the weights on, which are its scales, perhaps its zero points, and its bias.
template <typename Layer>
class LayerPacker {
 public:
  LayerPacker(const Site& site, const WeightFormat& format)
      : format_(format),
        weight_only_(site.node().op.IsOneOf<ops::WeightOnlyDense>()),
        scales_(site.input(first() + 1).type),
        zero_points_(site.input(3).type) {}

  // The weights' place among the node's inputs.
  size_t first() const { return weight_only_ ? 1 : 2; }

  // `inputs` are the node's.
  void Pack(const Layer& layer, std::span<const std::byte* const> inputs, std::byte* packed) const {
    const IntegerWeights weights = {format_,
                                    inputs[first()],
                                    {scales_.element, scales_.shape, inputs[first() + 1]},
                                    {ElementType::kInt8, zero_points_.shape, weight_only_ ? inputs[3] : nullptr}};
    layer.Pack(weights, reinterpret_cast<const float*>(inputs[4]), packed);
  }

  // For a convolution, whose algorithms share them: an integer layer's panels, and then the terms.
  std::shared_ptr<const Panels> SharedPanels(const Layer& layer, const Site& site) const {
    return Share<Panels>(layer, site, [&](std::span<const std::byte* const> inputs) {
      Panels packed = {AlignedBuffer(layer.packed_bytes()), {}};
      Pack(layer, inputs, packed.data.data());
      return packed;
    });
  }

  std::shared_ptr<const std::byte> SharedWeights(const Layer& layer, const Site& site) const {
    if (site.node().op.IsOneOf<ops::DynamicConv>()) {
      const std::shared_ptr<const Panels> panels = SharedPanels(layer, site);
      return {panels, panels->data.data()};
    }
    const auto entry = Share<std::shared_ptr<std::byte>>(layer, site, [&](std::span<const std::byte* const> inputs) {
      std::shared_ptr<std::byte> packed = AllocateWeights(*site.options.weights, layer.packed_bytes());
      Pack(layer, inputs, packed.get());
      return packed;
    });
    return {entry, entry->get()};
  }

 private:
  template <typename Entry, typename Make>
  std::shared_ptr<const Entry> Share(const Layer& layer, const Site& site, Make make) const {
    WeightStore& store = *site.options.weights;
    WeightStore::Key key = store.KeyOf(layer.layout(), format_.rows, format_.depth, format_.block);
    std::array<const std::byte*, 5> inputs = {};
    for (size_t i = first(); i < inputs.size(); ++i) {
      key.Add(site.input(i));
      inputs[i] = site.input(i).constant.get();
    }
    return store.Get<Entry>(key, [&] { return make(inputs); });
  }

  WeightFormat format_;
  bool weight_only_;
  TensorType scales_, zero_points_;
};

}  // namespace bitlane::highway
