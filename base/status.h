#pragma once

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace bitlane {

// One function for each kind of error that callers can tell apart. The pieces are joined by absl::StrCat.

// The file is not a valid model.
template <typename... Pieces>
absl::Status ModelError(const Pieces&... pieces) {
  return absl::FailedPreconditionError(absl::StrCat(pieces...));
}

// The model is valid, but needs something that is not implemented.
template <typename... Pieces>
absl::Status UnsupportedError(const Pieces&... pieces) {
  return absl::UnimplementedError(absl::StrCat(pieces...));
}

// The caller's tensors or options are wrong.
template <typename... Pieces>
absl::Status InputError(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// The data broke a requirement, so the model's format defines no result.
template <typename... Pieces>
absl::Status UnpredictableError(const Pieces&... pieces) {
  return absl::OutOfRangeError(absl::StrCat(pieces...));
}

// Puts "where: " before an error's message. Its payloads stay.
inline absl::Status At(std::string_view where, const absl::Status& status) {
  if (status.ok()) return status;
  absl::Status located(status.code(), absl::StrCat(where, ": ", status.message()));
  status.ForEachPayload([&](absl::string_view kind, const absl::Cord& payload) { located.SetPayload(kind, payload); });
  return located;
}

}  // namespace bitlane

#define BITLANE_RETURN_IF_ERROR(...)                                         \
  do {                                                                       \
    if (absl::Status status_ = (__VA_ARGS__); !status_.ok()) return status_; \
  } while (false)

#define BITLANE_JOIN_TOKENS(a, b) a##b
#define BITLANE_JOIN(a, b) BITLANE_JOIN_TOKENS(a, b)
#define BITLANE_ASSIGN_OR_RETURN_VIA(result, target, ...) \
  auto result = (__VA_ARGS__);                            \
  if (!result.ok()) return std::move(result).status();    \
  target = *std::move(result)  // NOLINT(bugprone-macro-parentheses): `target` may be a declaration.

#define BITLANE_ASSIGN_OR_RETURN(target, ...) \
  BITLANE_ASSIGN_OR_RETURN_VIA(BITLANE_JOIN(result_, __LINE__), target, __VA_ARGS__)
