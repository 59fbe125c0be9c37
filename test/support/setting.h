#pragma once

#include <cstdint>
#include <cstdlib>

namespace bitlane::test {

// A number from the environment, by which a slow build or an emulator asks for less work, or a long check for more.
inline int64_t Setting(const char* name, int64_t otherwise) {
  const char* const text = std::getenv(name);
  return text == nullptr ? otherwise : std::strtol(text, nullptr, 10);
}

}  // namespace bitlane::test
