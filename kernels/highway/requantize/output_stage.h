#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/requantization.h"
#include "kernels/highway/requantize/output_kernels.h"
#include "kernels/highway/simd/rounding_down.h"

namespace bitlane::highway {

// What is known at load of one channel's sums.
struct ChannelSums {
  int64_t bias = 0;   // Still to be added.
  int64_t bound = 0;  // Of their magnitude without it.
};

// About what the output stages of a layer take.
constexpr size_t StageBytes(size_t channels, size_t groups = 1) { return 160 * channels + 1024 * groups; }

// Turns int32 sums of products into a layer's output: adds the bias, wraps to the accumulator's type, and requantizes
// if asked to. Channels go in panels, one to a vector. Exact for every scale, since a panel for which no vector form
// is proved takes scalar code.
class OutputStage {
 public:
  OutputStage(int64_t target, std::span<const ChannelSums> channels, ElementType accumulator,
              std::optional<Requantization> requantization);

  size_t element_bytes() const { return Traits(type_).bytes; }

  // Whether sums may pass 32 bits and must not wrap there. If so, use StoreWide instead of a Writer.
  bool needs_wide_sums() const { return needs_wide_sums_; }

  // What the sums of a panel, and of those after it, must start from. Not aligned.
  const int32_t* initial(size_t panel) const { return initial_.data() + panel * lanes_; }

  // For kernels that requantize in registers: a panel's FloatScales, if it has them. They too need a Writer to exist.
  const FloatPanel* float_scales(size_t panel) const {
    return forms_[panel] == ScaleForm::kFloats ? &scales_[panel].floats : nullptr;
  }
  bool has_float_scales(size_t first_panel, size_t panels) const {
    return std::all_of(&forms_[first_panel], &forms_[first_panel] + panels,
                       [](ScaleForm form) { return form == ScaleForm::kFloats; });
  }
  const Requantization& requantization() const { return *requantization_; }

  // Whether the two addends of FloatScales differ. Under a ReLU they need not, as for FixedScale::WithoutSignTerm.
  bool heeds_sign() const {
    return requantization_->rounding == Rounding::kDouble && requantization_->min < requantization_->zero_point;
  }

  // Stores panels. While it lives, the thread may do no other arithmetic on floats.
  class Writer {
   public:
    explicit Writer(const OutputStage& stage) : stage_(stage), rounding_(stage.rounds_down_) {}

    // `sums` is as PanelOutput asks. `output` points to channel 0 of the first row.
    void Store(size_t panel, const int32_t* sums, size_t rows, std::byte* output, size_t row_bytes) const {
      assert(!stage_.needs_wide_sums_ && panel < stage_.kernels_.size());
      const size_t first = panel * stage_.lanes_;
      stage_.StorePanel(panel, {sums, rows, std::min(stage_.lanes_, stage_.bias_.size() - first),
                                output + first * stage_.element_bytes(), row_bytes});
    }

    // Lets a microkernel store consecutive panels itself. Where it cannot, the result has no `scales`.
    ByteOutput InRegisters(size_t panel, size_t panels, std::byte* output, size_t row_bytes) const {
      const size_t first = panel * stage_.lanes_;
      const size_t channels = std::min(panels * stage_.lanes_, stage_.bias_.size() - first);
      if (!CanStoreBytes(channels, stage_.lanes_) || !stage_.has_float_scales(panel, panels)) return {};
      return {
          &stage_.scales_[panel], &stage_.requantization(), stage_.heeds_sign(), output + first, row_bytes, channels};
    }

    // Stores `channels` channels of one row, from a panel's first on, at `output`. `sums` holds them in order, and is
    // aligned and readable for kVectorsPastSums past them.
    void StoreRow(size_t panel, const int32_t* sums, size_t channels, std::byte* output) const;

   private:
    const OutputStage& stage_;
    RoundingDown rounding_;
  };

  // As Writer::Store, for sums that started from zero and may not fit int32. It takes scalar code only for those that
  // come near to that.
  void StoreWide(size_t panel, const int64_t* sums, size_t rows, std::byte* output, size_t row_bytes) const;

 private:
  // Each sets the panel's kernel, scales and initial sums, if all its channels have a scale of that form.
  bool PrepareFloatScales(size_t panel, std::span<const ChannelSums> channels);
  void PrepareFixedScales(size_t panel, std::span<const ChannelSums> channels);
  void PrepareFloat64(size_t panel, std::span<const ChannelSums> channels);
  void StartFromBias(size_t panel, std::span<const ChannelSums> channels);

  void StorePanel(size_t panel, const PanelOutput& to) const {
    kernels_[panel] ? kernels_[panel](scales_[panel], *requantization_, to) : StoreWithoutScales(panel * lanes_, to);
  }
  void StoreWithoutScales(size_t first_channel, const PanelOutput& to) const;
  bool TryStoreNarrowed(size_t panel, const int64_t* sums, PanelOutput to) const;
  void StoreOne(int64_t sum, size_t channel, std::byte* output) const;

  const OutputKernels& all_kernels_;
  size_t lanes_;
  bool needs_wide_sums_ = false;
  bool rounds_down_ = false;  // Whether a Writer must set the thread's rounding.
  ElementType accumulator_, type_;
  std::optional<Requantization> requantization_;
  std::vector<int64_t> bias_;
  std::vector<int32_t> initial_;
  std::vector<OutputKernels::Requantize*> kernels_;  // By panel; null where there are no `scales_`.
  std::vector<PanelScales> scales_;
  std::vector<ScaleForm> forms_;  // By panel.
  bool all_have_scales_ = false;
};

}  // namespace bitlane::highway
