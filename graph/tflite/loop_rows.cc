#include "graph/tflite/loop_rows.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "graph/ops/update_slice.h"
#include "graph/tflite/emitter.h"
#include "graph/tflite/vintage.h"

namespace bitlane::tflite {
namespace {

using loops::Index;

struct SliceOperands {
  Tensor array, begin, size;
};

absl::StatusOr<SliceOperands> ReadSliceOperands(Subgraph& subgraph, const fb::Operator& slice) {
  SliceOperands operands;
  BITLANE_ASSIGN_OR_RETURN(operands.array, subgraph.Read(slice.inputs()->Get(0)));
  BITLANE_ASSIGN_OR_RETURN(operands.begin, subgraph.Read(slice.inputs()->Get(1)));
  BITLANE_ASSIGN_OR_RETURN(operands.size, subgraph.Read(slice.inputs()->Get(2)));
  return operands;
}

// Whether its bounds are well formed, and take all of each axis but the first.
bool TakesWholeRows(loops::IndexTracer& tracer, const SliceOperands& slice) {
  const int rank = slice.array.rank();
  for (const Tensor* bounds : {&slice.begin, &slice.size}) {
    const bool is_index = bounds->element() == ElementType::kInt32 || bounds->element() == ElementType::kInt64;
    if (!is_index || rank == 0 || bounds->shape() != Shape{rank}) return false;
  }
  for (int axis = 1; axis < rank; ++axis) {
    const Index size = tracer.Trace(slice.size.id, axis);
    const bool to_end = size == Index{.offset = -1} || size == Index{.offset = slice.array.size(axis)};
    if (tracer.Trace(slice.begin.id, axis) != Index() || !to_end) return false;
  }
  return true;
}

bool SameEncoding(const Tensor& a, const Tensor& b) {
  return a.element() == b.element() && a.scales == b.scales && a.zero_points == b.zero_points && !a.complex &&
         !b.complex;
}

}  // namespace

RowWrites::RowWrites(Subgraph& subgraph) : subgraph_(subgraph), tracer_(subgraph.builder().graph()) {
  const auto has_form = [&](const fb::Operator& table, std::string_view name) {
    return Length(table.inputs()) == 3 && Length(table.outputs()) == 1 &&
           subgraph.context().file.OperatorName(table).value_or("") == name &&
           CheckVintage(subgraph.context().file.model(), table).ok();
  };
  std::map<int32_t, int32_t> slice_of;  // By the tensor that it gives.
  const int32_t count = static_cast<int32_t>(Length(subgraph.table().operators()));
  for (int32_t i = 0; i < count; ++i) {
    const fb::Operator& table = OperatorAt(i);
    if (has_form(table, "SLICE")) slice_of[table.outputs()->Get(0)] = i;
    if (slice_of.empty() || !has_form(table, "CONCATENATION")) continue;
    const auto before = slice_of.find(table.inputs()->Get(0)), after = slice_of.find(table.inputs()->Get(2));
    if (before == slice_of.end() || after == slice_of.end()) continue;
    if (OperatorAt(before->second).inputs()->Get(0) == OperatorAt(after->second).inputs()->Get(0)) {
      writes_[i] = {before->second, after->second};
    }
  }
  if (writes_.empty()) return;

  std::map<int32_t, int> readers;
  const auto count_readers = [&](const flatbuffers::Vector<int32_t>* indices) {
    if (!subgraph.context().budget().Reserve(Length(indices) * sizeof(int32_t)).ok()) return;
    for (const int32_t index : Elements<int32_t>(indices)) {
      if (slice_of.contains(index)) ++readers[index];
    }
  };
  for (int32_t i = 0; i < count; ++i) count_readers(OperatorAt(i).inputs());
  count_readers(subgraph.table().outputs());
  std::erase_if(writes_, [&](const auto& write) {
    return std::ranges::any_of(write.second, [&](int32_t i) { return readers[OperatorAt(i).outputs()->Get(0)] != 1; });
  });
  for (const auto& [concatenation, slices] : writes_) waiting_.insert(slices.begin(), slices.end());
}

absl::Status RowWrites::LowerOperator(int32_t index) {
  if (waiting_.contains(index)) return absl::OkStatus();
  if (const auto write = writes_.find(index); write != writes_.end()) {
    // Lowering them one by one reports any error again, and says where it is.
    if (LowerWrite(index, write->second).value_or(false)) return absl::OkStatus();
    for (const int32_t slice : write->second) BITLANE_RETURN_IF_ERROR(subgraph_.LowerOperator(slice));
  }
  return subgraph_.LowerOperator(index);
}

int32_t RowWrites::FirstUnfinished(int32_t index) const {
  int32_t first = index;
  for (const auto& [concatenation, slices] : writes_) {
    if (concatenation >= index) first = std::min({first, slices[0], slices[1]});
  }
  return first;
}

absl::StatusOr<bool> RowWrites::LowerWrite(int32_t concatenation, const Slices& slices) {
  const fb::Operator& table = OperatorAt(concatenation);
  const auto& options = OrDefaults(table.builtin_options_as_ConcatenationOptions());
  if (options.axis() != 0 || options.fused_activation_function() != fb::Activation::NONE) return false;
  if (!subgraph_.inlined()) subgraph_.builder().SetSources({{concatenation, "CONCATENATION"}});
  BITLANE_ASSIGN_OR_RETURN(const SliceOperands before, ReadSliceOperands(subgraph_, OperatorAt(slices[0])));
  BITLANE_ASSIGN_OR_RETURN(const SliceOperands after, ReadSliceOperands(subgraph_, OperatorAt(slices[1])));
  if (!TakesWholeRows(tracer_, before) || !TakesWholeRows(tracer_, after)) return false;

  const Tensor& array = before.array;
  const Index position = tracer_.Trace(before.size.id);
  if (tracer_.Trace(before.begin.id) != Index() || tracer_.Trace(after.begin.id) != position.Plus(1) ||
      tracer_.Trace(after.size.id) != Index{.offset = -1} || position.is_constant()) {
    return false;
  }
  BITLANE_ASSIGN_OR_RETURN(const Tensor row, subgraph_.Read(table.inputs()->Get(1)));
  Shape row_shape = array.shape();
  row_shape[0] = 1;
  if (row.shape() != row_shape || array.size(0) == 0 || !SameEncoding(row, array)) return false;
  for (const int32_t index : {table.inputs()->Get(0), table.inputs()->Get(2), table.outputs()->Get(0)}) {
    BITLANE_ASSIGN_OR_RETURN(const Tensor declared, subgraph_.Declared(index));
    if (!SameEncoding(declared, array)) return false;
  }

  Emitter e(subgraph_.builder());
  const Tensor i = e.Slice(before.size, 0, 0, 1);
  const Tensor inside = e.Binary(BinaryKind::kEqual, i, e.Clamp(i, 0, static_cast<double>(array.size(0) - 1)));
  e.Require(inside, absl::StrCat("writes a row that ", Describe(array), " does not have"));
  const Tensor written = e.Add(ops::UpdateSlice{}, {array, row, e.Pad(i, 0, 0, array.rank() - 1)});
  BITLANE_RETURN_IF_ERROR(e.status());
  BITLANE_RETURN_IF_ERROR(subgraph_.Write(table.outputs()->Get(0), written));
  return true;
}

}  // namespace bitlane::tflite
