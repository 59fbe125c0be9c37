#include "kernels/highway/gemm/gemm.h"

#include <algorithm>
#include <cassert>
#include <cstdlib>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/aligned_buffer.h"

namespace bitlane::highway {
namespace {

// Where a centred input's zero goes among the bytes. A value is an outlier if it falls below byte 0, and a pair if it
// adds up past 256. For bell-shaped data the two are rarest together near here.
constexpr int32_t kCentre = 76;

// At most one outlier for so many bytes is ever worth its cost.
constexpr size_t kBytesPerOutlier = 8;

// vpmaddubsw adds two products of uint8 by int8 in 16 bits, and a half-run adds up to four such results. Weights lie in
// [-128, 127], so inputs that add up to at most 256 give a total in [-2^15, 2^15 - 256]. That fits, and so does every
// partial sum, which covers fewer inputs. INT4 needs no check: 8 products of at most 255 * 8 stay below 2^14.
constexpr int16_t kLargestSafeInputSum = 256;

// Inputs whose zero point is this near the least byte come from a ReLU or the like, and are mostly small.
constexpr int32_t kNearLeast = 32;

// Inputs whose zero point is this near the middle of their type lie on both sides of it. As signed bytes, bell-shaped
// ones have a fifth of the outliers or fewer. That repays summing each row, given this many quads and panels.
constexpr int32_t kNearMiddle = 48;
constexpr size_t kLeastSignedQuads = 16, kLeastSignedPanels = 8;

// Raised weights are at most 255, and 255 * 128 is below 2^15.
constexpr int16_t kLargestSafeSignedSum = 128;

// Summing a row takes about as many instructions as bytes save over words in this many products of a quad by a panel.
constexpr size_t kLeastProductsForRowTerms = 16;

// Passing a vector of sums through memory takes about as long as two quads. With AVX2, deeper products than this gain
// more from the microkernels that prefetch their weights.
constexpr size_t kMostShallowQuads = 32;

// uint8 weights are packed as int8, 128 lower.
int WeightOffset(ElementType type) { return type == ElementType::kUint8 ? 128 : 0; }

WeightSums SumWeights(const uint8_t* weights, size_t count, uint8_t flip, uint8_t zero) {
  constexpr size_t kChunk = 256;  // Its sums fit 16 bits, in which the compiler vectorizes them best.
  int32_t above = 0, below = 0;
  for (size_t first = 0; first < count; first += kChunk) {
    uint16_t chunk_above = 0, chunk_below = 0;
    for (size_t k = first, end = std::min(first + kChunk, count); k < end; ++k) {
      const uint8_t weight = weights[k] ^ flip, greater = std::max(weight, zero);
      chunk_above += static_cast<uint8_t>(greater - zero);
      chunk_below += static_cast<uint8_t>(greater - weight);
    }
    above += chunk_above;
    below += chunk_below;
  }
  return {above - below, above + below};
}

// The regions of Prepare's scratch, for `elements` inputs of `element_bytes` each.
struct ScratchLayout {
  ScratchLayout(size_t elements, size_t element_bytes)
      : offsets(Padded(elements * element_bytes)),
        words(offsets + Padded(elements / 32 * sizeof(uint32_t))),
        row_terms(words + Padded(std::max(2 * elements, elements / kBytesPerOutlier * sizeof(Outlier)))) {}

  static size_t Padded(size_t bytes) { return RoundUp(bytes, kCacheLine) + 2 * kCacheLine; }

  size_t offsets, words, row_terms;  // Outliers, nibbles and planes take the place of the words.
};

}  // namespace

Gemm::Gemm(int64_t target, const GemmSpec& spec)
    : target_(target),
      spec_(spec),
      cpu_(ProfileOf(target)),
      kernels_(GemmKernelsFor(target)),
      row_kernels_(RowKernelsFor(target)),
      quads_(DivideUp(spec.depth, 4)),
      panels_(DivideUp(spec.channels, cpu_.lanes)),
      packed_zero_point_(static_cast<int16_t>(spec.weight_zero_point - WeightOffset(spec.weights))) {
  if (spec.stored_bits < 8) {
    assert(spec.weights == ElementType::kInt4 && spec.weight_zero_point == 0);
    bits_.emplace(WeightFormat{static_cast<int64_t>(spec.channels), static_cast<int64_t>(spec.depth), spec.stored_bits},
                  lanes());
  }
  spec.input == ElementType::kInt16 ? ChooseFormForInt16() : ChooseForm();
  if (!spec.single_rows) return;
  if (bits_) {
    const BitKernels& kernels = BitKernelsFor(target, spec.stored_bits);
    gemv_ = best_form_ == RowForm::kWords ? kernels.multiply_words : kernels.multiply_bytes;
  } else {
    gemv_ = GemvFor(target, best_form_);
  }
}

void Gemm::ChooseForm() {
  const bool has_zero_point = packed_zero_point_ != 0;
  if (spec_.words_only || cpu_.byte_products == ByteProducts::kNone ||
      (has_zero_point && quads_ * panels_ < kLeastProductsForRowTerms)) {
    offset_ = spec_.input_zero_point;
    return;
  }

  const auto least = static_cast<int32_t>(Traits(spec_.input).min);
  offset_ = cpu_.InputOffset(least);
  best_form_ = RowForm::kBytesRun1;
  // A byte cannot hold weight - zero point. But the sum of x * (w - z) is that of x * w, less z times the sum of x.
  has_row_terms_ = has_zero_point;
  has_tiles_ = cpu_.has_amx && quads_ >= amx::kLeastQuads;
  if (cpu_.has_dot_products()) return;
  if (spec_.single_rows) {
    if (!bits_) best_form_ = RowForm::kNibbles;
    return;
  }

  // For int8, checking a longer run pays only if more panels share the check.
  checked_ = spec_.weights != ElementType::kInt4;
  if (checked_ && !has_row_terms_ && lanes() == kSignedRowLanes && quads_ >= kLeastSignedQuads &&
      panels_ >= kLeastSignedPanels && std::abs(spec_.input_zero_point - (least + 128)) <= kNearMiddle) {
    best_form_ = RowForm::kSignedBytes;
    offset_ = spec_.input_zero_point;
    limits_ = {.half_run = kLargestSafeSignedSum, .byte = static_cast<uint8_t>(255 - (offset_ - least))};
    return;
  }
  if (checked_) offset_ = std::max(least, spec_.input_zero_point - kCentre);
  limits_ = {.half_run = kLargestSafeInputSum, .byte = static_cast<uint8_t>(255 - (offset_ - least))};
  const bool small_inputs = spec_.input_zero_point - least < kNearLeast;
  if (quads_ % 2 == 0 && (!checked_ || (small_inputs && panels_ >= 2))) best_form_ = RowForm::kBytesRun2;
  if (quads_ % 4 == 0 && (!checked_ || (small_inputs && panels_ >= 8))) best_form_ = RowForm::kBytesRun4;
}

size_t Gemm::scratch_bytes(size_t rows) const {
  const size_t elements = RoundUp(rows, has_tiles_ ? amx::kTileSize : 1) * 4 * quads_;
  return ScratchLayout(elements, Traits(spec_.input).bytes).row_terms + RoundUp(rows * sizeof(int32_t), kCacheLine);
}

// In instructions for one quad of one row and panel, with ByteProducts::kPairs.
double Gemm::MultiplyCost(RowForm form, size_t rows) const {
  // Up to eight rows share the widening of the weights.
  if (form == RowForm::kWords) return 4 + 4 / static_cast<double>(std::min<size_t>(rows, 8));
  return 2 + 1 / static_cast<double>(RunOf(form));
}

Effort Gemm::EffortOf(size_t rows) const {
  const bool in_words = best_form_ == RowForm::kWords;
  const size_t planes = best_form_ == RowForm::kBytePlanes ? 2 : 1;
  Effort effort;
  if (!takes_raw_rows()) {
    effort.Add(Task::kPrepare, DivideUp(rows * quads_, lanes()),
               in_words || best_form_ == RowForm::kNibbles ? 2 : planes);
  }
  if (spec_.single_rows) return effort.Add(Task::kRowProduct, rows, quads_, panels_, in_words ? 1.5 : 1);
  // Joining the sums of two planes is one more pass over them, and so is adding row terms to those of AMX.
  if (planes == 2 || (has_row_terms_ && UsesTiles(rows))) effort.Add(Task::kCopy, rows, panels_);
  if (UsesTiles(rows)) {
    return effort.Add(Task::kTileProduct, planes, DivideUp(rows, amx::kTileSize), DivideUp(quads_, amx::kTileSize),
                      panels_);
  }
  effort.Add(in_words ? Task::kWordProduct : Task::kByteProduct, planes, rows, quads_, panels_);
  if (!in_words && !cpu_.has_dot_products()) effort.Add(Task::kWidenRun, rows, quads_ / RunOf(best_form_), panels_);
  if (checked_) effort.Add(Task::kOutliers, rows, quads_, panels_);
  return effort;
}

// A few rows have too little arithmetic to hide the wait.
Effort Gemm::EffortOfWeights(size_t rows) const {
  constexpr size_t kMostExposedRows = 9;
  return Effort().Add(rows <= kMostExposedRows ? Task::kColdLine : Task::kFarLine, cpu_.FarLines(packed_bytes()));
}

std::string Gemm::layout() const {
  return absl::StrCat("panels ", lanes(), " ", panel_bytes(), " ", spec_.depth, " ", spec_.channels, " ",
                      spec_.weight_zero_point, " ", spec_.stored_bits);
}

void Gemm::Pack(const WeightMatrix& weights, int8_t* packed) const {
  if (bits_) {
    assert(weights.channel_stride == spec_.depth && weights.depth_stride == 1);
    const WeightFormat bytes = {static_cast<int64_t>(spec_.channels), static_cast<int64_t>(spec_.depth)};
    return bits_->Pack({bytes, weights.data}, reinterpret_cast<std::byte*>(packed), nullptr);
  }
  const auto flip = static_cast<uint8_t>(WeightOffset(spec_.weights));
  const size_t quad_bytes = 4 * lanes();
  // What pads a row's last quad counts in its row term. What AMX reads after that does not.
  for (int8_t* panel = packed; panel != packed + packed_bytes(); panel += panel_bytes()) {
    std::memset(panel, packed_zero_point_, quads_ * quad_bytes);
    std::memset(panel + quads_ * quad_bytes, 0, panel_bytes() - quads_ * quad_bytes);
  }
  for (size_t channel = 0; channel < spec_.channels; ++channel) {
    const auto* from = reinterpret_cast<const uint8_t*>(weights.data) + channel * weights.channel_stride;
    int8_t* to = packed + channel / lanes() * panel_bytes() + channel % lanes() * 4;
    size_t k = 0;
    for (; weights.depth_stride == 1 && k + 4 <= spec_.depth; k += 4) {
      uint32_t quad;
      std::memcpy(&quad, from + k, 4);
      quad ^= flip * 0x01010101U;
      std::memcpy(to + k / 4 * quad_bytes, &quad, 4);
    }
    for (; k < spec_.depth; ++k)
      to[k / 4 * quad_bytes + k % 4] = static_cast<int8_t>(from[k * weights.depth_stride] ^ flip);
  }
}

Panels Gemm::Pack(const std::byte* weights, size_t matrices) const {
  Panels panels = {AlignedBuffer(matrices * packed_bytes()), std::vector<WeightSums>(matrices * spec_.channels)};
  for (size_t m = 0; m < matrices; ++m) {
    Pack({weights + m * spec_.channels * spec_.depth, spec_.depth}, panels.data.As<int8_t>() + m * packed_bytes());
  }
  // Weights are compared as uint8, 128 above their packed form.
  const auto flip = static_cast<uint8_t>(128 - WeightOffset(spec_.weights));
  for (size_t channel = 0; channel < panels.sums.size(); ++channel) {
    panels.sums[channel] = SumWeights(reinterpret_cast<const uint8_t*>(weights) + channel * spec_.depth, spec_.depth,
                                      flip, static_cast<uint8_t>(packed_zero_point_ + 128));
  }
  return panels;
}

int64_t Gemm::LargestInput() const {
  return std::max(Traits(spec_.input).max - offset_, offset_ - Traits(spec_.input).min);
}

ChannelSums Gemm::Fold(WeightSums weights, int64_t bias) const {
  // Rows hold input - offset_ where input - zero point is wanted. The sum wraps, as the accumulator does.
  __builtin_add_overflow(bias, int64_t{offset_ - spec_.input_zero_point} * weights.total, &bias);
  return {bias, LargestInput() * weights.magnitude};
}

int64_t Gemm::WorstBound() const { return LargestInput() * LargestWeight() * static_cast<int64_t>(spec_.depth); }

PreparedRows Gemm::Prepare(const std::byte* raw, size_t count, std::byte* scratch) const {
  assert(reinterpret_cast<uintptr_t>(scratch) % (4 * lanes()) == 0);
  const auto* raw_bytes = reinterpret_cast<const uint8_t*>(raw);
  if (!has_row_terms_) return Convert(raw_bytes, count, scratch);

  // The values after a row's depth count too. They meet weights that equal the zero point, and so cancel out.
  const auto least = static_cast<int32_t>(Traits(spec_.input).min);
  auto* const terms = reinterpret_cast<int32_t*>(scratch + ScratchLayout(count * 4 * quads_, 1).row_terms);
  row_kernels_.sum_rows(raw_bytes, count, 4 * quads_, static_cast<uint8_t>(least), terms);
  const auto excess = static_cast<uint32_t>(4 * quads_ * (offset_ - least));
  const auto zero_point = static_cast<uint32_t>(packed_zero_point_);
  for (size_t row = 0; row < count; ++row)
    terms[row] = static_cast<int32_t>((excess - static_cast<uint32_t>(terms[row])) * zero_point);
  PreparedRows rows = Convert(raw_bytes, count, scratch);
  rows.row_terms = terms;
  return rows;
}

PreparedRows Gemm::Convert(const uint8_t* raw, size_t count, std::byte* scratch) const {
  const size_t elements = count * 4 * quads_;
  if (best_form_ == RowForm::kBytePlanes) {
    return SplitIntoPlanes(reinterpret_cast<const int16_t*>(raw), count,
                           scratch + ScratchLayout(elements, sizeof(int16_t)).words);
  }
  if (spec_.input == ElementType::kInt16) {
    row_kernels_.reorder_words(reinterpret_cast<const int16_t*>(raw), elements, reinterpret_cast<int16_t*>(scratch));
    return {RowForm::kWords, scratch, count, 8 * quads_, {}};
  }
  if (best_form_ == RowForm::kWords) {
    const auto least = static_cast<int32_t>(Traits(spec_.input).min);
    std::byte* words = scratch + ScratchLayout(elements, 1).words;
    row_kernels_.bytes_to_words(raw, elements, static_cast<uint8_t>(-least), static_cast<int16_t>(offset_ - least),
                                reinterpret_cast<int16_t*>(words));
    return {RowForm::kWords, words, count, 8 * quads_, {}};
  }
  if (best_form_ == RowForm::kNibbles) {
    std::byte* nibbles = scratch + ScratchLayout(elements, 1).words;
    row_kernels_.to_nibbles(raw, elements, static_cast<uint8_t>(offset_), reinterpret_cast<uint8_t*>(nibbles));
    return {RowForm::kNibbles, nibbles, count, 8 * quads_, {}};
  }
  if (best_form_ == RowForm::kSignedBytes) return PrepareSigned(raw, count, scratch);
  if (checked_) return PrepareChecked(raw, count, scratch);
  row_kernels_.to_bytes(raw, elements, static_cast<uint8_t>(offset_), reinterpret_cast<uint8_t*>(scratch));
  return AsPrepared(scratch, count);
}

PreparedRows Gemm::PrepareChecked(const uint8_t* raw, size_t count, std::byte* scratch) const {
  const size_t elements = count * 4 * quads_;
  const ScratchLayout layout(elements, 1);
  auto* const bytes = reinterpret_cast<uint8_t*>(scratch);
  auto* const offsets = reinterpret_cast<uint32_t*>(scratch + layout.offsets);

  auto level = static_cast<size_t>(best_form_);
  Excess excess =
      row_kernels_.to_checked_bytes[level](raw, elements, static_cast<uint8_t>(offset_), limits_, bytes, offsets);
  while (true) {
    const auto form = static_cast<RowForm>(level);
    if (excess.half_runs == 0) return {form, scratch, count, 4 * quads_, {}};
    const RowForm safer = level == 0 ? RowForm::kWords : static_cast<RowForm>(level - 1);
    if (OutliersPay(excess, count, form, safer)) {
      auto* const outliers = reinterpret_cast<Outlier*>(scratch + layout.words);
      const Outlier* end =
          row_kernels_.take_outliers[level](bytes, limits_, {offsets, excess.vectors}, 4 * quads_, outliers);
      return {form, scratch, count, 4 * quads_, {outliers, end}};
    }
    if (level == 0) break;
    excess = row_kernels_.check_again[--level](bytes, limits_, {offsets, excess.vectors});
  }
  return WidenChecked(count, scratch);
}

PreparedRows Gemm::PrepareSigned(const uint8_t* raw, size_t count, std::byte* scratch) const {
  const size_t row_bytes = 4 * quads_;
  const ScratchLayout layout(count * row_bytes, 1);
  auto* const bytes = reinterpret_cast<uint8_t*>(scratch);
  auto* const offsets = reinterpret_cast<uint32_t*>(scratch + layout.offsets);
  const Excess excess =
      row_kernels_.to_checked_signed(raw, count * row_bytes, static_cast<uint8_t>(offset_), limits_, bytes, offsets);
  if (!OutliersPay(excess, count, RowForm::kSignedBytes, RowForm::kWords)) return WidenChecked(count, scratch);
  auto* const outliers = reinterpret_cast<Outlier*>(scratch + layout.words);
  const Outlier* end =
      row_kernels_.take_signed_outliers(bytes, limits_, {offsets, excess.vectors}, row_bytes, outliers);

  // The sum of x * w is that of x * (w + 128), less 128 times the sum of x. sum_rows adds up x + 128.
  auto* const terms = reinterpret_cast<int32_t*>(scratch + layout.row_terms);
  row_kernels_.sum_rows(bytes, count, row_bytes, 128, terms);
  for (size_t row = 0; row < count; ++row) {
    terms[row] =
        static_cast<int32_t>(128 * (128 * static_cast<uint32_t>(row_bytes) - static_cast<uint32_t>(terms[row])));
  }
  return {RowForm::kSignedBytes, scratch, count, row_bytes, {outliers, end}, terms};
}

// Whether they have room, and cost less than the safer form would add.
bool Gemm::OutliersPay(const Excess& excess, size_t count, RowForm form, RowForm safer) const {
  // In instructions: about 80 to find and record one, with its mispredicted branches, and 10 to add it to a panel.
  const auto cost = static_cast<double>(excess.half_runs * (80 + 10 * panels_));
  const auto products = static_cast<double>(count * quads_ * panels_);
  return excess.half_runs * 2 * RunOf(form) <= count * 4 * quads_ / kBytesPerOutlier &&
         cost < products * (MultiplyCost(safer, count) - MultiplyCost(form, count));
}

// Turns the checked bytes at the start of `scratch`, with all their outliers, into words.
PreparedRows Gemm::WidenChecked(size_t count, std::byte* scratch) const {
  const size_t elements = count * 4 * quads_;
  std::byte* const words = scratch + ScratchLayout(elements, 1).words;
  const auto negatives = static_cast<uint8_t>(255 - limits_.byte);
  row_kernels_.bytes_to_words(reinterpret_cast<const uint8_t*>(scratch), elements, negatives, negatives,
                              reinterpret_cast<int16_t*>(words));
  return {RowForm::kWords, words, count, 8 * quads_, {}};
}

const int8_t* Gemm::Unpack(const int8_t* packed, Range panels, std::byte* scratch) const {
  assert(bits_ && panels.size() <= kMostBlockPanels && panels.end <= panels_);
  auto* const bytes = reinterpret_cast<int8_t*>(scratch);
  const size_t from_bytes = bits_ ? bits_->panel_bytes : 0;
  BitKernelsFor(target_, spec_.stored_bits)
      .unpack({packed + panels.begin * from_bytes, from_bytes, panels.size(), quads_, bytes, panel_bytes()});
  return bytes;
}

GemmBlock Gemm::Block(const PreparedRows& rows, const Part& part) const {
  assert(part.first_row + part.rows <= rows.count);
  assert(part.panels >= 1 && part.panels <= kMostBlockPanels);
  assert(rows.form != RowForm::kNibbles && quads_ % RunOf(rows.form) == 0);
  assert(reinterpret_cast<uintptr_t>(part.weights) % (4 * lanes()) == 0);
  return {.rows = rows.data + part.first_row * rows.row_bytes,
          .row_bytes = rows.row_bytes,
          .row_count = part.rows,
          .quads = quads_,
          .weights = part.weights,
          .panel_bytes = panel_bytes(),
          .weight_zero_point = has_row_terms_ ? int16_t{0} : packed_zero_point_,
          .initial = nullptr,
          .row_terms = rows.row_terms != nullptr ? rows.row_terms + part.first_row : nullptr,
          .sums = nullptr,
          .upcoming = part.prefetch_next_panels && !bits_ ? part.weights + part.panels * panel_bytes() : nullptr};
}

void Gemm::MultiplyOnTiles(const GemmBlock& block, size_t panels) const {
  amx::Multiply({.rows = block.rows,
                 .row_bytes = block.row_bytes,
                 .row_count = block.row_count,
                 .signed_rows = best_form_ == RowForm::kBytePlanes,
                 .quads = quads_,
                 .weights = block.weights,
                 .panel_bytes = block.panel_bytes,
                 .panels = panels,
                 .initial = block.initial,
                 .row_terms = block.row_terms,
                 .sums = block.sums,
                 .panel_sums = kBlockRows * lanes(),
                 .upcoming = block.upcoming});
}

void Gemm::Multiply(const PreparedRows& rows, const Part& part, const int32_t* initial, int32_t* sums) const {
  assert(part.rows <= kBlockRows);
  GemmBlock block = Block(rows, part);
  block.initial = initial;
  block.sums = sums;
  if (rows.form == RowForm::kBytePlanes) return MultiplyPlanes(rows, block, part.panels);
  if (UsesTiles(rows.count)) return MultiplyOnTiles(block, part.panels);
  kernels_.multiply[static_cast<size_t>(rows.form)][part.panels - 1](block);
  if (!rows.outliers.empty()) kernels_.add_outliers[part.panels - 1](block, part.first_row, rows.outliers);
}

bool Gemm::TryMultiplyToBytes(const PreparedRows& rows, const Part& part, const int32_t* initial,
                              const ByteOutput& to) const {
  // Outliers and planes are added to sums in memory, and AMX has no other way to give its sums.
  if (!rows.outliers.empty() || rows.form == RowForm::kBytePlanes || UsesTiles(rows.count)) return false;
  GemmKernels::MultiplyToBytes* const kernel =
      kernels_.multiply_to_bytes[static_cast<size_t>(rows.form)][part.panels - 1];
  if (kernel == nullptr || to.scales == nullptr || (quads_ > kMostShallowQuads && lanes() < kMostLanes)) return false;
  GemmBlock block = Block(rows, part);
  block.initial = initial;
  kernel(block, to);
  return true;
}

void Gemm::MultiplyRow(const PreparedRows& rows, size_t row, const int8_t* packed, Range panels, const int32_t* initial,
                       int32_t* sums) const {
  assert(spec_.single_rows && rows.form == best_form_ && row < rows.count && panels.end <= panels_);
  const size_t stored_bytes = bits_ ? bits_->panel_bytes : panel_bytes();
  gemv_({.row = rows.data + row * rows.row_bytes,
         .quads = quads_,
         .weights = packed + panels.begin * stored_bytes,
         .panel_bytes = stored_bytes,
         .panels = panels.size(),
         .weight_zero_point = packed_zero_point_,
         .initial = initial,
         .row_term = has_row_terms_ ? rows.row_terms[row] : 0,
         .sums = sums});
}

void Gemm::MultiplyWide(const PreparedRows& rows, const Part& part, int32_t* sums, int64_t* wide) const {
  assert(part.rows <= kBlockRows);
  GemmBlock block = Block(rows, part);
  block.initial = kZeroInitialSums;
  block.sums = sums;
  if (rows.form == RowForm::kBytePlanes) return MultiplyPlanesWide(rows, block, part.panels, wide);

  assert(rows.form == RowForm::kWords);
  const size_t safe_quads = INT32_MAX / (WorstBound() / spec_.depth * 4);
  const size_t panel_sums = kBlockRows * lanes(), used_sums = part.rows * lanes();
  for (size_t c = 0; c < part.panels; ++c) std::fill_n(wide + c * panel_sums, used_sums, 0);
  block.upcoming = nullptr;
  for (size_t left = quads_; left > 0; left -= block.quads) {
    block.quads = std::min(left, safe_quads);
    kernels_.multiply[static_cast<size_t>(RowForm::kWords)][part.panels - 1](block);
    for (size_t c = 0; c < part.panels; ++c) {
      for (size_t i = c * panel_sums; i < c * panel_sums + used_sums; ++i) wide[i] += sums[i];
    }
    block.rows += block.quads * 8;
    block.weights += block.quads * 4 * lanes();
  }
}

}  // namespace bitlane::highway
