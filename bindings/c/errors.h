#pragma once

#include <cstdint>
#include <exception>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "base/status.h"
#include "bindings/c/include/bitlane/tflite_c.h"

namespace bitlane::c {

// A name from a model, as a message shows it.
std::string Quote(std::string_view name);

// Turns what goes wrong in a call into the C API's terms. No exception gets past it.
struct Reporter {
  void Report(std::string_view message) const noexcept;

  // `work` returns an absl::Status.
  template <typename Work>
  TfLiteStatus Status(Work work) const noexcept {
    try {
      const absl::Status status = work();
      if (status.ok()) return kTfLiteOk;
      Report(status.message());
      return absl::IsCancelled(status) ? kTfLiteCancelled : kTfLiteError;
    } catch (const std::exception& exception) {
      Report(exception.what());
      return kTfLiteError;
    }
  }

  // `work` returns an absl::StatusOr<T*>, and an error becomes null.
  template <typename T, typename Work>
  T* Pointer(Work work) const noexcept {
    T* pointer = nullptr;
    Status([&] {
      const absl::StatusOr<T*> result = work();
      pointer = result.value_or(nullptr);
      return result.status();
    });
    return pointer;
  }

  BitlaneErrorReporter function = nullptr;
  void* user_data = nullptr;
};

// The item at a place in a list, or null after a report.
template <typename Items>
auto* ItemAt(const Reporter& reporter, const Items& items, int32_t place, const char* kind) {
  using Item = const typename Items::value_type;
  return reporter.Pointer<Item>([&]() -> absl::StatusOr<Item*> {
    if (place >= 0 && std::cmp_less(place, items.size())) return &*std::next(items.begin(), place);
    return InputError("there is no ", kind, " ", place, "; the model has ", items.size());
  });
}

}  // namespace bitlane::c
