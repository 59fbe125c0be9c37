#pragma once

#include <optional>
#include <string>

#include "bindings/c/errors.h"

struct TfLiteInterpreterOptions {
  int threads = 1;
  bitlane::c::Reporter reporter;
  bool can_cancel = false;
  std::optional<std::string> arithmetic;
};
