#include "bindings/c/options.h"

#include <algorithm>

using bitlane::c::Reporter;

TfLiteInterpreterOptions* TfLiteInterpreterOptionsCreate() {
  return Reporter().Pointer<TfLiteInterpreterOptions>([] { return new TfLiteInterpreterOptions(); });
}

TfLiteInterpreterOptions* TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions* options) {
  return Reporter().Pointer<TfLiteInterpreterOptions>([&] { return new TfLiteInterpreterOptions(*options); });
}

void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions* options) { delete options; }

void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions* options, int32_t threads) {
  options->threads = std::max(threads, 1);
}

void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions* options, BitlaneErrorReporter reporter,
                                              void* user_data) {
  options->reporter = {reporter, user_data};
}

TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions* options, bool enable) {
  options->can_cancel = enable;
  return kTfLiteOk;
}

void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions* /*options*/, TfLiteDelegate* /*delegate*/) {}

TfLiteStatus BitlaneInterpreterOptionsSetArithmetic(TfLiteInterpreterOptions* options, const char* name) {
  return options->reporter.Status([&] {
    options->arithmetic = name == nullptr ? std::nullopt : std::optional<std::string>(name);
    return absl::OkStatus();
  });
}
