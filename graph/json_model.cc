#include "graph/json_model.h"

#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "flatbuffers/idl.h"

namespace bitlane {
namespace {

// The parser's last complaint, "LINE: COLUMN: error: WHAT", comes after any warnings.
absl::Status ParseError(std::string_view complaints) {
  constexpr std::string_view kMarker = ": error: ";
  const size_t marker = complaints.find(kMarker);
  if (marker == std::string_view::npos) return ModelError(absl::Utf8SafeCHexEscape(complaints));
  const std::string_view place = complaints.substr(complaints.rfind('\n', marker) + 1);
  const std::string_view what = complaints.substr(marker + kMarker.size());

  std::string_view hint;
  if (absl::StrContains(what, "missing type field")) {
    hint = "; expected it before the value or right after it";
  } else if (absl::StrContains(what, "end of file")) {
    hint = "; the file may be cut short";
  } else if (absl::StrContains(what, "invalid number") || absl::StrContains(what, "unknown enum value") ||
             absl::StrContains(what, "instead got")) {
    hint = "; if that is a template's placeholder, fill it in";
  }
  return ModelError("line ", place.substr(0, place.find(':')), ": ", absl::Utf8SafeCHexEscape(what.substr(0, 200)),
                    hint);
}

}  // namespace

bool IsJson(const ModelFile& file) {
  if (file.HasIdentifier("TFL3") || file.HasIdentifier("TOSA")) return false;
  const std::string_view text = absl::StripLeadingAsciiWhitespace(absl::StripPrefix(file.text(), "\xEF\xBB\xBF"));
  return text.starts_with('{') || text.starts_with("//") || text.starts_with("/*");
}

absl::StatusOr<ModelFile> ParseJsonModel(const ModelFile& json, std::string_view schema) {
  flatbuffers::IDLOptions options;
  options.skip_unexpected_fields_in_json = true;
  options.allow_non_utf8 = true;
  options.no_warnings = true;
  flatbuffers::Parser parser(options);
  if (!parser.Parse(std::string(schema).c_str())) return absl::InternalError(parser.error_);
  // Parse would follow an `include` in the text to the disk.
  if (!parser.ParseJson(json.text().data())) return ParseError(parser.error_);
  return ModelFile::Copy(
      {reinterpret_cast<const char*>(parser.builder_.GetBufferPointer()), parser.builder_.GetSize()});
}

}  // namespace bitlane
