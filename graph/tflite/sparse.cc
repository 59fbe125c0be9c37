#include "graph/tflite/sparse.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "graph/builder.h"
#include "graph/tflite/file.h"

namespace bitlane::tflite {
namespace {

// An axis of the tensor once its blocks have become axes of their own.
struct Level {
  int64_t size = 0;
  int64_t stride = 0;  // In the dense tensor.
};

// The levels in the order in which the file stores them.
absl::StatusOr<std::vector<Level>> ReadLevels(const fb::Sparsity& sparsity, const Shape& shape) {
  const auto order = Elements<size_t>(sparsity.traversal_order()), blocked = Elements<size_t>(sparsity.block_map());
  std::vector<size_t> all(shape.size() + blocked.size());
  std::iota(all.begin(), all.end(), 0);
  if (blocked.size() > shape.size() || !std::ranges::is_permutation(order, all) ||
      Length(sparsity.dim_metadata()) != std::ssize(all)) {
    return ModelError("its sparsity does not describe each of ", all.size(), " axes once");
  }
  std::vector<Level> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    axes.push_back({shape[axis], ElementCount(std::span(shape).subspan(axis + 1))});
  }
  for (const size_t axis : blocked) {
    const auto level = static_cast<uint32_t>(std::ranges::find(order, axes.size()) - order.begin());
    const int64_t block = sparsity.dim_metadata()->Get(level)->dense_size();
    if (axis >= shape.size() || block < 1 || block > axes[axis].size || axes[axis].size % block != 0) {
      return ModelError("has sparse blocks of ", block, " along axis ", axis, "; expected them to divide an axis");
    }
    axes.push_back({block, axes[axis].stride});
    axes[axis] = {axes[axis].size / block, axes[axis].stride * block};
  }
  std::vector<Level> levels;
  levels.reserve(order.size());
  for (const size_t axis : order) levels.push_back(axes[axis]);
  return levels;
}

// Goes from the dense offsets of one level's stored entries to those of the next level's.
absl::StatusOr<std::vector<int64_t>> Descend(const std::vector<int64_t>& parents, const Level& level,
                                             const fb::DimensionMetadata& table, Budget& budget) {
  std::vector<int64_t> children;
  if (table.format() == fb::DimensionFormat::DENSE) {
    BITLANE_RETURN_IF_ERROR(budget.Reserve(parents.size() * level.size * sizeof(int64_t)));
    children.reserve(parents.size() * level.size);
    for (const int64_t parent : parents) {
      for (int64_t i = 0; i < level.size; ++i) children.push_back(parent + i * level.stride);
    }
    return children;
  }
  const std::vector<int64_t> segments = SparseIndices(table.array_segments_type(), table.array_segments());
  const std::vector<int64_t> indices = SparseIndices(table.array_indices_type(), table.array_indices());
  BITLANE_RETURN_IF_ERROR(budget.Reserve((segments.size() + 2 * indices.size()) * sizeof(int64_t)));
  if (segments.size() != parents.size() + 1 || !std::ranges::is_sorted(segments) || segments.front() != 0 ||
      segments.back() > std::ssize(indices)) {
    return ModelError("its sparse segments do not divide ", indices.size(), " indices among ", parents.size(), " rows");
  }
  for (size_t row = 0; row < parents.size(); ++row) {
    for (int64_t i = segments[row], least = 0; i < segments[row + 1]; least = indices[i++] + 1) {
      if (indices[i] < least || indices[i] >= level.size) {
        return ModelError("has the sparse index ", indices[i], "; expected ", least, " to ", level.size - 1);
      }
      children.push_back(parents[row] + indices[i] * level.stride);
    }
  }
  return children;
}

}  // namespace

std::vector<int64_t> SparseIndices(fb::IndexVector type, const void* table) {
  if (table == nullptr) return {};
  if (type == fb::IndexVector::Int32Vector)
    return Elements<int64_t>(static_cast<const fb::Int32Vector*>(table)->values());
  if (type == fb::IndexVector::Uint16Vector)
    return Elements<int64_t>(static_cast<const fb::Uint16Vector*>(table)->values());
  if (type == fb::IndexVector::Uint8Vector)
    return Elements<int64_t>(static_cast<const fb::Uint8Vector*>(table)->values());
  return {};
}

absl::StatusOr<SharedBytes> Densify(const fb::Sparsity& sparsity, const TensorType& type,
                                    std::span<const std::byte> stored, Budget& budget) {
  BITLANE_ASSIGN_OR_RETURN(const std::vector<Level> levels, ReadLevels(sparsity, type.shape));
  std::vector<int64_t> offsets = {0};
  for (uint32_t i = 0; i < levels.size(); ++i) {
    BITLANE_ASSIGN_OR_RETURN(offsets, Descend(offsets, levels[i], *sparsity.dim_metadata()->Get(i), budget));
  }
  const size_t width = Traits(type.element).bytes;
  if (stored.size() < offsets.size() * width) {
    return ModelError("stores ", stored.size() / width, " elements; its sparsity places ", offsets.size());
  }
  BITLANE_RETURN_IF_ERROR(budget.Reserve(type.bytes()));
  auto dense = AllocateBytes(type.bytes());
  for (size_t i = 0; i < offsets.size(); ++i) std::copy_n(&stored[i * width], width, dense.get() + offsets[i] * width);
  return dense;
}

}  // namespace bitlane::tflite
