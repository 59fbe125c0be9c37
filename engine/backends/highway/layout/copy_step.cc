#include "engine/backends/highway/layout/copy_step.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>

#include "base/aligned_buffer.h"

namespace bitlane::highway {
namespace {

class CopyStep final : public Step {
 public:
  CopyStep(std::vector<CopyPiece> pieces, size_t units) : pieces_(std::move(pieces)), units_(units) {}

  // All pieces advance together, so that those which interleave in the output meet in cache.
  absl::Status Run(const Call& call) const override {
    for (int64_t unit = call.begin; unit < call.end; ++unit) {
      for (const CopyPiece& piece : pieces_) {
        const std::byte* from = call.inputs[piece.input] + piece.from;
        std::byte* const to = call.outputs[0] + piece.to;
        if (from == to) continue;
        Pattern pattern;
        if (piece.fill_bytes > 0) from = Repeat(from, piece.fill_bytes, pattern);
        units_ == 1 ? piece.copy.Run(from, to) : piece.copy.RunPart(from, to, unit, units_);
      }
    }
    return absl::OkStatus();
  }

 private:
  using Pattern = std::array<uint64_t, kFillPatternBytes / sizeof(uint64_t)>;

  static const std::byte* Repeat(const std::byte* element, size_t element_bytes, Pattern& pattern) {
    uint64_t word = 0;  // Little-endian, as every supported CPU is.
    for (size_t i = 0; i < sizeof(word); ++i) word |= static_cast<uint64_t>(element[i & (element_bytes - 1)]) << 8 * i;
    pattern.fill(word);
    return reinterpret_cast<const std::byte*>(pattern.data());
  }

  std::vector<CopyPiece> pieces_;
  size_t units_;
};

}  // namespace

std::vector<CopyAxis> BoxAxes(size_t element_bytes, const Shape& box, const Shape& source, const Shape& destination) {
  std::vector<CopyAxis> axes(box.size());
  auto from = static_cast<ptrdiff_t>(element_bytes), to = from;
  for (size_t axis = box.size(); axis-- > 0;) {
    axes[axis] = {static_cast<size_t>(box[axis]), from, to};
    from *= source[axis];
    to *= destination[axis];
  }
  return axes;
}

Offer OfferCopies(const CpuProfile& cpu, std::string kernel, std::vector<CopyPiece> pieces) {
  constexpr size_t kPieceBytes = sizeof(CopyPiece) + kMaxRank * sizeof(CopyAxis);
  // A unit takes at least this much from the average piece, so that thousands of pieces do not make crumbs.
  constexpr size_t kLeastPartBytes = 4096;
  size_t bytes = 0;
  Effort effort;
  for (const CopyPiece& piece : pieces) {
    bytes += piece.copy.bytes();
    effort.Add(piece.copy.effort());
  }
  const size_t count = pieces.size(), units = DivideUp(bytes, std::max(kCopyUnitBytes, count * kLeastPartBytes));
  return {.kernel = std::move(kernel),
          .effort = effort.Add(cpu.Traffic(bytes, bytes)).Add(Task::kScalar, 20),
          .prepare = [pieces = std::move(pieces), units] { return std::make_unique<CopyStep>(pieces, units); },
          .work = static_cast<int64_t>(units),
          .prepared_bytes = count * kPieceBytes};
}

}  // namespace bitlane::highway
