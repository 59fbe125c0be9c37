#include "graph/value.h"

#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace bitlane {

std::string Describe(const TensorType& type) {
  return absl::StrCat(Traits(type.element).name, "[", absl::StrJoin(type.shape, ", "), "]");
}

std::string Describe(const Value& value) {
  if (value.name.empty()) return Describe(value.type);
  return absl::StrCat("\"", absl::Utf8SafeCHexEscape(value.name), "\" ", Describe(value.type));
}

}  // namespace bitlane
