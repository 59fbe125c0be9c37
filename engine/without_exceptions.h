#pragma once

#include <exception>
#include <new>

#include "absl/status/status.h"

namespace bitlane {

// Guards the public API: the standard library throws when memory or threads run out.
template <typename Work>
auto WithoutExceptions(Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return absl::InternalError("out of memory");
  } catch (const std::exception& exception) {
    return absl::InternalError(exception.what());
  }
}

// Calls `work`, and tells whether it returned instead of throwing.
template <typename Work>
bool Succeeds(Work&& work) {
  try {
    work();
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace bitlane
