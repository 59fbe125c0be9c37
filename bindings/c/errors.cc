#include "bindings/c/errors.h"

#include <array>
#include <cstdarg>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace bitlane::c {
namespace {

// Of a fixed size, so that a lack of memory can be reported too.
thread_local std::array<char, 2048> last_error;

void Call(const Reporter& reporter, const char* format, ...) {  // NOLINT: the reporter takes a va_list.
  va_list arguments;
  va_start(arguments, format);
  reporter.function(reporter.user_data, format, arguments);
  va_end(arguments);
}

}  // namespace

std::string Quote(std::string_view name) { return absl::StrCat("\"", absl::Utf8SafeCHexEscape(name), "\""); }

void Reporter::Report(std::string_view message) const noexcept {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  if (function != nullptr) Call(*this, "%s", last_error.data());  // A model's names must not become a format.
}

}  // namespace bitlane::c

const char* BitlaneLastError() { return bitlane::c::last_error.data(); }
