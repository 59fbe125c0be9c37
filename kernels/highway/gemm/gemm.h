#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <span>
#include <string>

#include "base/aligned_buffer.h"
#include "base/element_type.h"
#include "kernels/amx/tile_gemm.h"
#include "kernels/highway/conv/conv_shape.h"
#include "kernels/highway/gemm/bit_kernels.h"
#include "kernels/highway/gemm/bit_panels.h"
#include "kernels/highway/gemm/gemm_kernels.h"
#include "kernels/highway/gemm/gemv_kernels.h"
#include "kernels/highway/gemm/panels.h"
#include "kernels/highway/gemm/row_kernels.h"
#include "kernels/highway/requantize/output_stage.h"
#include "kernels/highway/simd/cpu_profile.h"

namespace bitlane::highway {

// A microkernel shares each load of weights among four rows at least. Fewer go one at a time.
inline constexpr size_t kMostSingleRows = 3;

struct GemmSpec {
  ElementType input = ElementType::kInt8;    // int8, uint8 or int16.
  ElementType weights = ElementType::kInt8;  // int4, int8 or uint8.
  int32_t input_zero_point = 0;
  int32_t weight_zero_point = 0;
  size_t depth = 0;
  size_t channels = 0;

  // Multiply input - input_zero_point in 16 bits, which needs no sums of the weights and suits inputs that fill their
  // range, such as pixels. For int16 inputs the zero point is then still folded into the bias.
  bool words_only = false;

  // Prepare rows for MultiplyRow instead of Multiply, which is faster for up to kMostSingleRows rows.
  bool single_rows = false;

  // With 4 or 2, int4 weights that fit so many bits and have no zero point lie in BitPanels. That pays where each is
  // used for few rows, so that reading them takes longer than multiplying.
  int stored_bits = 8;
};

// GemmSpec::stored_bits for a fully connected or recurrent layer.
constexpr int DenseStoredBits(ElementType weights, size_t depth) {
  return weights == ElementType::kInt4 && depth >= kRunDepth ? 4 : 8;
}

// Rows that are ready to be multiplied.
struct PreparedRows {
  RowForm form;
  const std::byte* data;
  size_t count;
  size_t row_bytes;
  std::span<const Outlier> outliers;
  const int32_t* row_terms = nullptr;  // What the weights' zero point adds to each row's sums, if anything.

  // With RowForm::kBytePlanes, the step from the high plane to the low one.
  size_t plane_bytes() const { return RoundUp(count * row_bytes, kCacheLine); }
};

// An exact integer matrix product for one target and shape. It holds no data, and never allocates.
//
// With `vpdpbusd` (VNNI) or its like, four products of bytes are summed exactly. Without it the fastest instruction is
// `vpmaddubsw`, which sums them in 16 bits. Since trained networks' activations are mostly small, that seldom
// overflows. Prepare proves which sums cannot, and takes the few outliers that spoil the proof out of the rows, to be
// added separately. Where they are too many it widens the rows instead. So the speed depends on the data, and the
// result does not.
//
// Inputs of int16 are multiplied as words, or as two planes of bytes where the CpuProfile makes that cheaper.
class Gemm {
 public:
  Gemm(int64_t target, const GemmSpec& spec);

  int64_t target() const { return target_; }
  const CpuProfile& cpu() const { return cpu_; }
  const GemmSpec& spec() const { return spec_; }
  size_t lanes() const { return cpu_.lanes; }
  size_t panels() const { return panels_; }
  size_t block_panels(RowForm form) const {
    // AMX takes two panels at a time anyway, and the sums of two planes by more would crowd L1.
    if (form == RowForm::kBytePlanes && has_tiles_) return 2;
    return form == RowForm::kWords ? kernels_.word_panels : kernels_.byte_panels;
  }
  size_t block_panels() const { return block_panels(best_form_); }
  RowForm best_form() const { return best_form_; }

  // Prepared rows hold input - input_offset(). Folded sums depend on it.
  int32_t input_offset() const { return offset_; }

  // Whether so many rows are multiplied on AMX, and Multiply must be called within an amx::TileScope. VNNI cannot stand
  // in for planes, which are signed.
  bool UsesTiles(size_t rows) const {
    return has_tiles_ &&
           (best_form_ == RowForm::kBytePlanes || (best_form_ != RowForm::kWords && rows >= amx::kLeastRows));
  }

  // A count of rows that wastes nothing of the microkernels: two AMX tiles, or a multiple of 4, 6, 8 and 12.
  size_t unit_rows() const { return has_tiles_ ? 32 : 24; }

  // A raw row: `depth` inputs, then any values up to a multiple of four.
  size_t raw_row_bytes() const { return 4 * quads_ * Traits(spec_.input).bytes; }
  size_t packed_bytes() const { return bits_ ? bits_->bytes() : panels_ * panel_bytes(); }
  const std::optional<BitPanels>& bit_panels() const { return bits_; }
  size_t scratch_bytes(size_t rows) const;

  // What it takes to prepare and multiply so many rows of typical data, in one tile.
  Effort EffortOf(size_t rows) const;

  // Reading the weights once in a run of the model.
  Effort EffortOfWeights(size_t rows) const;

  // All that packed weights depend on, besides the weights themselves and their type. Neither the rows nor the input's
  // zero point is part of it.
  std::string layout() const;

  // Writes packed_bytes() bytes.
  void Pack(const WeightMatrix& weights, int8_t* packed) const;

  // `weights` is [matrices][channels][depth]. Each matrix takes packed_bytes().
  Panels Pack(const std::byte* weights, size_t matrices = 1) const;

  // Adds to a channel's bias what the products of prepared rows lack, and bounds those products.
  ChannelSums Fold(WeightSums weights, int64_t bias) const;

  // Panels hold int8, so uint8 weights and their zero point are 128 lower there.
  int16_t packed_zero_point() const { return packed_zero_point_; }

  // The greatest magnitude that a weight less its zero point can have.
  int64_t LargestWeight() const { return 128 + std::abs(packed_zero_point_); }

  // The bound for any weights.
  int64_t WorstBound() const;

  // `raw` holds `count` raw rows. It may be `scratch` itself, which is aligned and holds the result.
  PreparedRows Prepare(const std::byte* raw, size_t count, std::byte* scratch) const;

  // If preparing rows is no more than subtracting this from each byte, whoever writes them can do that, and then call
  // AsPrepared instead.
  std::optional<uint8_t> plain_offset() const {
    const bool is_plain = !checked_ && !has_row_terms_ && best_form_ < RowForm::kWords;
    return is_plain ? std::optional(static_cast<uint8_t>(offset_)) : std::nullopt;
  }
  // Whether raw rows can be multiplied where they lie. AMX and MultiplyRow would read past them.
  bool takes_raw_rows() const { return plain_offset() == 0 && !has_tiles_ && !spec_.single_rows; }

  PreparedRows AsPrepared(const std::byte* scratch, size_t count) const {
    return {best_form_, scratch, count, 4 * quads_, {}};
  }

  // The scratch of BytePanels, which is a whole number of cache lines.
  size_t unpacked_bytes() const { return bits_ ? kMostBlockPanels * panel_bytes() : 0; }

  // Up to kMostBlockPanels panels as Multiply takes them: where they lie, or else unpacked into the aligned `scratch`.
  const int8_t* BytePanels(const int8_t* packed, Range panels, std::byte* scratch) const {
    return bits_ ? Unpack(packed, panels, scratch) : packed + panels.begin * panel_bytes();
  }

  struct Part {
    size_t first_row, rows;  // At most kBlockRows, if sums are stored.
    const int8_t* weights;   // From BytePanels.
    size_t panels;
    bool prefetch_next_panels = false;
  };

  // Computes one block of sums (see gemm_kernels.h), which start from `initial`. `rows` has only that block's outliers.
  void Multiply(const PreparedRows& rows, const Part& part, const int32_t* initial, int32_t* sums) const;

  // Computes any number of rows and requantizes them in registers, if that is possible and pays. Returns whether it
  // did.
  bool TryMultiplyToBytes(const PreparedRows& rows, const Part& part, const int32_t* initial,
                          const ByteOutput& to) const;

  // With GemmSpec::single_rows: the sums of one row, as [panels][lanes].
  void MultiplyRow(const PreparedRows& rows, size_t row, const int8_t* packed, Range panels, const int32_t* initial,
                   int32_t* sums) const;

  // As Multiply, but from zero and without wrapping, for words or planes. `sums` is scratch, and `wide` its
  // like.
  void MultiplyWide(const PreparedRows& rows, const Part& part, int32_t* sums, int64_t* wide) const;

 private:
  static constexpr int32_t kZeroInitialSums[kMostBlockPanels * kMostLanes] = {};

  size_t panel_bytes() const { return 4 * (has_tiles_ ? RoundUp(quads_, amx::kTileSize) : quads_) * lanes(); }
  int64_t LargestInput() const;
  GemmBlock Block(const PreparedRows& rows, const Part& part) const;
  const int8_t* Unpack(const int8_t* packed, Range panels, std::byte* scratch) const;
  void ChooseForm();
  PreparedRows Convert(const uint8_t* raw, size_t count, std::byte* scratch) const;
  PreparedRows PrepareChecked(const uint8_t* raw, size_t count, std::byte* scratch) const;
  PreparedRows PrepareSigned(const uint8_t* raw, size_t count, std::byte* scratch) const;
  PreparedRows WidenChecked(size_t count, std::byte* scratch) const;
  bool OutliersPay(const Excess& excess, size_t count, RowForm form, RowForm safer) const;
  double MultiplyCost(RowForm form, size_t rows) const;
  void MultiplyOnTiles(const GemmBlock& block, size_t panels) const;

  // These are in byte_planes.cc.
  void ChooseFormForInt16();
  PreparedRows SplitIntoPlanes(const int16_t* raw, size_t count, std::byte* planes) const;
  template <typename Join>
  void MultiplyEachPlane(const PreparedRows& rows, GemmBlock low, size_t panels, Join join) const;
  void MultiplyPlanes(const PreparedRows& rows, const GemmBlock& block, size_t panels) const;
  void MultiplyPlanesWide(const PreparedRows& rows, const GemmBlock& block, size_t panels, int64_t* wide) const;

  int64_t target_;
  GemmSpec spec_;
  const CpuProfile& cpu_;
  const GemmKernels& kernels_;
  const RowKernels& row_kernels_;
  size_t quads_, panels_;
  RowForm best_form_ = RowForm::kWords;
  bool has_tiles_ = false;  // Whether the panels are padded for AMX.
  bool checked_ = false;    // Whether bytes can break `limits_`.
  bool has_row_terms_ = false;
  Gemv* gemv_ = nullptr;
  std::optional<BitPanels> bits_;
  ByteLimits limits_ = {};
  int32_t offset_ = 0;
  int16_t packed_zero_point_;
};

}  // namespace bitlane::highway
