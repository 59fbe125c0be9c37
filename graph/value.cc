#include "graph/value.h"

#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace bitlane {

std::string Printable(std::string_view text) {
  constexpr size_t kLongest = 1000;
  return absl::Utf8SafeCHexEscape(text.substr(0, kLongest)) + (text.size() > kLongest ? "..." : "");
}

std::string Quote(std::string_view text) { return absl::StrCat("\"", Printable(text), "\""); }

std::string Describe(const TensorType& type) {
  return absl::StrCat(Traits(type.element).name, "[", absl::StrJoin(type.shape, ", "), "]");
}

std::string Describe(const Value& value) {
  if (value.name.empty()) return Describe(value.type);
  return absl::StrCat(Quote(value.name), " ", Describe(value.type));
}

}  // namespace bitlane
