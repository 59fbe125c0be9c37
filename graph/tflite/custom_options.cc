#include "graph/tflite/custom_options.h"

#include <cmath>

#include "flatbuffers/flexbuffers.h"

namespace bitlane::tflite {

CustomOptions::CustomOptions(Operator& op) : op_(op) {
  // The verifier's time is quadratic where keys or vectors overlap, and any number of operators may share the bytes.
  constexpr int64_t kMostBytes = 2048;
  if (const int64_t size = Length(op.table().custom_options()); size > kMostBytes) {
    op.Check(ModelError("its custom options have ", size, " bytes; the limit is ", kMostBytes));
    return;
  }
  bytes_ = Elements<uint8_t>(op.table().custom_options());
  if (bytes_.empty()) return;
  bytes_.push_back(0);        // The verifier lets a key run to the end.
  std::vector<uint8_t> seen;  // Keeps its time from being exponential.
  if (flexbuffers::VerifyBuffer(bytes_.data(), bytes_.size() - 1, &seen)) return;
  op.Check(ModelError("its custom options are damaged; expected a FlexBuffers map"));
  bytes_.clear();
}

double CustomOptions::Number(const char* name, std::optional<double> fallback) {
  flexbuffers::Reference option;
  if (!bytes_.empty()) {
    // A search by key would trust the map's list of keys, which the verifier does not compare with its values.
    const flexbuffers::Map map = flexbuffers::GetRoot(bytes_.data(), bytes_.size() - 1).AsMap();
    if (map.Keys().size() == map.size()) option = map[name];
  }
  if (option.IsNull() && fallback) return *fallback;
  if ((option.IsNumeric() || option.IsBool()) && std::abs(option.AsDouble()) <= INT32_MAX) return option.AsDouble();
  op_.Check(ModelError("its option ", name, " is ", option.IsNull() ? "missing" : "invalid", "; expected a number"));
  return 0;
}

}  // namespace bitlane::tflite
