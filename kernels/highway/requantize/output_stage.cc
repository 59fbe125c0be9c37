#include "kernels/highway/requantize/output_stage.h"

#include <algorithm>
#include <utility>

#include "base/aligned_buffer.h"
#include "base/tensor_ref.h"
#include "kernels/highway/requantize/fixed_scale.h"
#include "kernels/highway/requantize/float_scale.h"
#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane::highway {
namespace {

// A bound on sums takes every input at its extreme and with its weight's sign, and real sums stay far below it. So a
// stage for wide sums proves its scales for those up to this magnitude, which leaves half of int32 to the bias.
constexpr int64_t kLargestNarrowedSum = int64_t{1} << 30;

constexpr size_t kNarrowedRows = 16;

bool FitsInt32(const ChannelSums& sums) {
  return sums.bias >= sums.bound - INT32_MAX && sums.bias <= INT32_MAX - sums.bound;
}

// Training leaves some channels with weights of almost zero, whose scales are too small for ToFloatScale. One of them
// would keep its whole panel or block out of the registers. But such a channel mostly has one result for all inputs.
// With a shift of 31 or more nothing wraps, so ApplyScale is monotonic and the two extreme sums tell.
std::optional<FloatScale> ConstantScale(const Requantization& requantization, int64_t channel, ChannelSums sums) {
  if (!FitsInt32(sums) || requantization.scale(channel).shift < 31) return std::nullopt;
  const int32_t result = requantization.Apply(sums.bias - sums.bound, channel);
  if (result != requantization.Apply(sums.bias + sums.bound, channel)) return std::nullopt;
  const auto addend = static_cast<float>(result - requantization.zero_point);
  return FloatScale{.high = 0, .low = 0, .addend = addend, .negative_addend = addend};
}

// Valgrind, for one, ignores the rounding mode.
bool RoundsDown(OutputKernels::Requantize* kernel) {
  const PanelScales scales = {.floats = {.high = {1}, .low = {}, .addend = {1 - 0x1p-24F}, .negative_addend = {}}};
  alignas(64) const int32_t sums[5 * kMostLanes] = {100};
  std::byte result{};
  const RoundingDown rounding(true);
  kernel(scales, {}, {sums, 1, 1, &result, 1});
  return result == std::byte{100};
}

}  // namespace

OutputStage::OutputStage(int64_t target, std::span<const ChannelSums> channels, ElementType accumulator,
                         std::optional<Requantization> requantization)
    : all_kernels_(OutputKernelsFor(target)),
      lanes_(ProfileOf(target).lanes),
      accumulator_(accumulator),
      type_(requantization ? requantization->type : accumulator),
      requantization_(std::move(requantization)),
      initial_(RoundUp(channels.size(), lanes_)),
      kernels_(initial_.size() / lanes_),
      forms_(kernels_.size(), ScaleForm::kNone) {
  for (const ChannelSums& channel : channels) {
    bias_.push_back(channel.bias);
    needs_wide_sums_ |= accumulator != ElementType::kInt32 && channel.bound > INT32_MAX;
  }
  std::vector<ChannelSums> narrowed;
  if (needs_wide_sums_) {
    for (const auto [bias, bound] : channels) narrowed.push_back({bias, std::min(bound, kLargestNarrowedSum)});
    channels = narrowed;
  }
  const bool narrow = requantization_ && (element_bytes() == 1 || type_ == ElementType::kInt16);
  const bool scales = narrow || (requantization_ && type_ == ElementType::kInt32);
  if (scales) scales_.resize(kernels_.size());
  for (size_t panel = 0; panel < kernels_.size(); ++panel) {
    const auto rest = channels.subspan(panel * lanes_);
    const auto own = rest.first(std::min(lanes_, rest.size()));
    if (!requantization_) {
      if (accumulator == ElementType::kInt32) StartFromBias(panel, own);
    } else if (requantization_->rounding == Rounding::kFloat64) {
      if (narrow) PrepareFloat64(panel, own);
    } else if (scales && !PrepareFloatScales(panel, own)) {
      PrepareFixedScales(panel, own);
    }
  }
  all_have_scales_ = std::ranges::count(forms_, ScaleForm::kNone) == 0;
}

void OutputStage::StartFromBias(size_t panel, std::span<const ChannelSums> channels) {
  std::ranges::transform(channels, &initial_[panel * lanes_],
                         [](ChannelSums sums) { return static_cast<int32_t>(sums.bias); });
}

void OutputStage::PrepareFloat64(size_t panel, std::span<const ChannelSums> channels) {
  if (accumulator_ != ElementType::kInt32 && !std::ranges::all_of(channels, FitsInt32)) return;
  scales_[panel] = {.factors = {}};
  for (size_t lane = 0; lane < channels.size(); ++lane)
    scales_[panel].factors[lane] = requantization_->scale(static_cast<int64_t>(panel * lanes_ + lane)).real;
  StartFromBias(panel, channels);
  forms_[panel] = ScaleForm::kFloat64;
  kernels_[panel] = element_bytes() == 1 ? all_kernels_.to_8_bits_by_float64 : all_kernels_.to_int16_by_float64;
}

bool OutputStage::PrepareFloatScales(size_t panel, std::span<const ChannelSums> channels) {
  const Requantization& requantization = *requantization_;
  if (element_bytes() != 1 || accumulator_ != ElementType::kInt32 || all_kernels_.to_8_bits_by_floats[0] == nullptr)
    return false;
  if (all_kernels_.floats_need_rounding_down) {
    static const bool can_round_down = RoundsDown(all_kernels_.to_8_bits_by_floats[0]);
    if (!can_round_down) return false;
  }

  FloatPanel scales = {};
  for (size_t lane = 0; lane < channels.size(); ++lane) {
    const int64_t reach = FitsInt32(channels[lane]) ? channels[lane].bound + std::abs(channels[lane].bias) : INT32_MAX;
    const auto channel = static_cast<int64_t>(panel * lanes_ + lane);
    std::optional<FloatScale> scale = ToFloatScale(requantization.scale(channel), requantization.rounding, reach);
    if (!scale) scale = ConstantScale(requantization, channel, channels[lane]);
    if (!scale) return false;
    scales.high[lane] = scale->high;
    scales.low[lane] = scale->low;
    const float for_positive_products = std::max(scale->addend, scale->negative_addend);
    scales.addend[lane] = heeds_sign() ? scale->addend : for_positive_products;
    scales.negative_addend[lane] = heeds_sign() ? scale->negative_addend : for_positive_products;
  }
  scales_[panel].floats = scales;
  rounds_down_ = all_kernels_.floats_need_rounding_down;
  StartFromBias(panel, channels);
  forms_[panel] = ScaleForm::kFloats;
  kernels_[panel] = all_kernels_.to_8_bits_by_floats[heeds_sign() ? 1 : 0];
  return true;
}

void OutputStage::PrepareFixedScales(size_t panel, std::span<const ChannelSums> channels) {
  const Requantization& requantization = *requantization_;
  const size_t first = panel * lanes_;
  FixedPanel& scales = scales_[panel].fixed = {};
  int32_t initial[kMostLanes] = {};
  size_t sign_terms = 0;
  bool needs_full_form = false;
  for (size_t lane = 0; lane < channels.size(); ++lane) {
    // The bias goes into the sums where they wrap like the accumulator or not at all, and else into the scale.
    const auto [bias, bound] = channels[lane];
    const bool fits = FitsInt32(channels[lane]), in_sums = fits || accumulator_ == ElementType::kInt32;
    const int64_t reach = fits ? bound + std::abs(bias) : in_sums ? int64_t{kUnsignedOffset} : bound;
    // A negative multiplier is a positive one for -v. The kernel complements v, which gives -v - 1, and the addend
    // makes up for the 1. The sign term then takes 0 for negative, which does not change its result of 0.
    Scale scale = requantization.scale(static_cast<int64_t>(first + lane));
    const bool negates = scale.multiplier < 0 && scale.multiplier != INT32_MIN && bias != INT64_MIN;
    if (negates) scale.multiplier = -scale.multiplier;
    std::optional<FixedScale> fixed = ToFixedScale(scale, requantization.rounding, reach,
                                                   in_sums   ? 0
                                                   : negates ? -bias
                                                             : bias);
    if (!fixed) return;
    if (negates) fixed->addend += fixed->multiplier;
    scales.flip[lane] = negates ? ~kUnsignedOffset : kUnsignedOffset;
    if (requantization.min >= requantization.zero_point) fixed = fixed->WithoutSignTerm();
    initial[lane] = static_cast<int32_t>(static_cast<uint32_t>(in_sums ? bias : 0) + kUnsignedOffset);
    scales.multiplier[lane % 2][lane / 2] = fixed->multiplier;
    scales.addend[lane % 2][lane / 2] = fixed->addend;
    scales.right_shift[lane] = fixed->right_shift;
    scales.left_shift[lane] = fixed->left_shift;
    scales.sign_mask[lane] = fixed->sign_term ? 1 : 0;
    sign_terms += scales.sign_mask[lane];
    needs_full_form |= negates || fixed->left_shift > 0;
  }
  std::copy_n(initial, lanes_, &initial_[first]);
  FixedPanel::Form form = sign_terms == 0 ? FixedPanel::kPlain : FixedPanel::kSignTerm;
  if (needs_full_form || (sign_terms != 0 && sign_terms != channels.size())) form = FixedPanel::kFull;
  forms_[panel] = ScaleForm::kFixed;
  kernels_[panel] = element_bytes() == 1   ? all_kernels_.to_8_bits[form]
                    : element_bytes() == 2 ? all_kernels_.to_int16[form]
                                           : all_kernels_.to_int32[form];
}

void OutputStage::Writer::StoreRow(size_t panel, const int32_t* sums, size_t channels, std::byte* output) const {
  const size_t lanes = stage_.lanes_;
  assert(!stage_.needs_wide_sums_ && panel * lanes + channels <= stage_.bias_.size());
  if (stage_.all_have_scales_) {
    return stage_.all_kernels_.requantize_row(*stage_.requantization_,
                                              {sums, channels, output, &stage_.forms_[panel], &stage_.scales_[panel]});
  }
  for (size_t done = 0; done < channels; done += lanes, ++panel) {
    stage_.StorePanel(panel,
                      {sums + done, 1, std::min(lanes, channels - done), output + done * stage_.element_bytes(), 0});
  }
}

void OutputStage::StoreWithoutScales(size_t first_channel, const PanelOutput& to) const {
  if (!requantization_ && accumulator_ == ElementType::kInt32) return all_kernels_.copy(to);
  for (size_t row = 0; row < to.rows; ++row) {
    for (size_t lane = 0; lane < to.channels; ++lane) {
      StoreOne(to.sums[row * lanes_ + lane], first_channel + lane,
               to.output + row * to.row_bytes + lane * element_bytes());
    }
  }
}

// Stores at most kNarrowedRows rows with the panel's kernel, if it has one and all their sums are small enough for it.
bool OutputStage::TryStoreNarrowed(size_t panel, const int64_t* sums, PanelOutput to) const {
  assert(needs_wide_sums_ && to.rows <= kNarrowedRows);
  if (kernels_[panel] == nullptr) return false;
  alignas(kCacheLine) int32_t narrowed[(kNarrowedRows + kVectorsPastSums) * kMostLanes];
  const int32_t* const start = initial(panel);
  const size_t lanes = lanes_, count = to.rows * lanes;
  uint64_t raised = 0;  // A sum in [-2^30, 2^30) sets no bit above bit 30 here.
  for (size_t i = 0; i < count; ++i) raised |= static_cast<uint64_t>(sums[i] + kLargestNarrowedSum);
  if (raised >= 2 * kLargestNarrowedSum) return false;
  for (size_t first = 0; first < count; first += lanes) {
    for (size_t lane = 0; lane < lanes; ++lane)
      narrowed[first + lane] = static_cast<int32_t>(static_cast<uint32_t>(sums[first + lane]) + start[lane]);
  }
  std::fill_n(narrowed + count, kVectorsPastSums * lanes, 0);
  to.sums = narrowed;
  StorePanel(panel, to);
  return true;
}

void OutputStage::StoreWide(size_t panel, const int64_t* sums, size_t rows, std::byte* output, size_t row_bytes) const {
  const size_t first = panel * lanes_, channels = std::min(lanes_, bias_.size() - first);
  output += first * element_bytes();
  for (size_t begin = 0; begin < rows; begin += kNarrowedRows) {
    const size_t end = std::min(begin + kNarrowedRows, rows);
    if (TryStoreNarrowed(panel, sums + begin * lanes_,
                         {nullptr, end - begin, channels, output + begin * row_bytes, row_bytes}))
      continue;
    for (size_t row = begin; row < end; ++row) {
      for (size_t lane = 0; lane < channels; ++lane)
        StoreOne(sums[row * lanes_ + lane], first + lane, output + row * row_bytes + lane * element_bytes());
    }
  }
}

void OutputStage::StoreOne(int64_t sum, size_t channel, std::byte* output) const {
  const int64_t total = Wrap(static_cast<int64_t>(static_cast<uint64_t>(sum) + bias_[channel]), accumulator_);
  TensorRef{type_, {}, output}.SetInteger(
      0, requantization_ ? requantization_->Apply(total, static_cast<int64_t>(channel)) : total);
}

}  // namespace bitlane::highway
