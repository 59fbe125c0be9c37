#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/aligned_buffer.h"
#include "engine/backends/highway/layout/copy_step.h"
#include "engine/backends/highway/layout/offers.h"
#include "engine/backends/highway/layout/progressions.h"
#include "graph/ops/layout.h"

namespace bitlane::highway {
namespace {

// The input is `batches` times `tables` tables of `rows` rows. Each batch has its own `picks` indices.
struct GatherSizes {
  explicit GatherSizes(const Site& site) {
    const ops::Gather& op = *site.node().op.As<ops::Gather>();
    const TensorType& input = site.input(0).type;
    const std::span shape(input.shape);
    batches = ElementCount(shape.first(op.batch_axes));
    tables = ElementCount(shape.first(op.axis)) / batches;
    rows = shape[op.axis];
    row_bytes = input.bytes() / (batches * tables * rows);
    picks = site.input(1).type.count() / batches;
  }

  // From one table to the next, in the input and the output.
  CopyAxis AcrossTables(size_t count) const {
    return {count, static_cast<ptrdiff_t>(rows * row_bytes), static_cast<ptrdiff_t>(picks * row_bytes)};
  }

  size_t batches, tables, rows, row_bytes, picks;
};

// A unit of work is one group of a batch's indices in one table. Units that differ only in the table are adjacent, and
// share the work of checking their indices.
class GatherStep final : public Step {
 public:
  explicit GatherStep(const Site& site)
      : sizes_(site),
        group_(std::clamp<size_t>(kCopyUnitBytes / sizes_.row_bytes, 1, kLargestGroup)),
        groups_(DivideUp(sizes_.picks, group_)),
        index_type_(site.input(1).type.element),
        kernel_(CopyKernelsFor(site.options.target, sizes_.row_bytes).gather) {}

  int64_t work() const { return static_cast<int64_t>(sizes_.batches * groups_ * sizes_.tables); }

  absl::Status Run(const Call& call) const override {
    const auto& [batches, tables, rows, row_bytes, picks] = sizes_;
    std::array<size_t, kLargestGroup> storage;
    for (auto unit = static_cast<size_t>(call.begin); std::cmp_less(unit, call.end);) {
      const size_t table = unit % tables, first = unit / tables % groups_ * group_, batch = unit / tables / groups_;
      const std::span offsets(storage.data(), std::min(group_, picks - first));
      if (!ToOffsets(call.inputs[1], batch * picks + first, offsets)) {
        return UnpredictableError("an index is out of range; expected 0 to ", rows - 1);
      }
      const CopyAxis across = sizes_.AcrossTables(std::min<size_t>(tables - table, call.end - unit));
      const size_t start = batch * tables + table;
      kernel_({row_bytes, offsets, across}, call.inputs[0] + start * across.from,
              call.outputs[0] + start * across.to + first * row_bytes);
      unit += across.size;
    }
    return absl::OkStatus();
  }

 private:
  static constexpr size_t kLargestGroup = 512;  // Its offsets take 4 KiB of the stack.

  // Returns whether all indices were in range.
  bool ToOffsets(const std::byte* indices, size_t first, std::span<size_t> offsets) const {
    return VisitStorage(index_type_, [&]<typename T>(T) {
      size_t largest = 0;  // A negative index wraps around.
      for (size_t i = 0; i < offsets.size(); ++i) {
        const auto row = static_cast<size_t>(static_cast<int64_t>(reinterpret_cast<const T*>(indices)[first + i]));
        largest = std::max(largest, row);
        offsets[i] = row * sizes_.row_bytes;
      }
      return largest < sizes_.rows;
    });
  }

  GatherSizes sizes_;
  size_t group_, groups_;
  ElementType index_type_;
  GatherFn* kernel_;
};

// Constant indices that form a few progressions, as those of a mirrored padding do, are as many strided copies.
std::optional<Offer> OfferProgressions(const Site& site, const GatherSizes& sizes) {
  constexpr size_t kMostPieces = 8;
  const std::optional<std::vector<Progression>> found = IndexProgressions(site, kMostPieces);
  if (!found) return std::nullopt;
  const auto row = static_cast<ptrdiff_t>(sizes.row_bytes);
  std::vector<CopyPiece> pieces;
  for (size_t to = 0; const auto [first, size, step] : *found) {
    const std::vector<CopyAxis> axes = {sizes.AcrossTables(sizes.tables), {static_cast<size_t>(size), step * row, row}};
    pieces.push_back({.copy = {site.options.target, sizes.row_bytes, axes}, .from = first * sizes.row_bytes, .to = to});
    to += size * sizes.row_bytes;
  }
  return OfferCopies(site.cpu(), "copy", std::move(pieces));
}

}  // namespace

Offers OfferGather(const Site& site) {
  const GatherSizes sizes(site);
  const GatherStep step(site);
  const size_t bytes = site.output().type.bytes(), runs = bytes / sizes.row_bytes;
  std::vector<Offer> offers = {{
      .kernel = "gather",
      .effort = site.cpu().Traffic(bytes, bytes).Add(Task::kScalar, 50 + runs + sizes.batches * sizes.picks),
      .prepare = [step] { return std::make_unique<GatherStep>(step); },
      .work = step.work(),
  }};
  if (std::optional<Offer> copies = OfferProgressions(site, sizes)) offers.push_back(*std::move(copies));
  return offers;
}

}  // namespace bitlane::highway
