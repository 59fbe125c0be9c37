// A short request wakes several threads in turn: one that computes it, one that delivers the answer, and the one that
// waits for that. If long work fills every core, Linux can leave each of them waiting until its next tick, for 4 ms.
// So while a short request is about, long work offers its core between steps. The cores are the whole process's, and so
// this holds across runtimes.
#pragma once

#include <cstdint>

namespace bitlane {

// Nanoseconds. Work that is expected to take less is short.
inline constexpr int64_t kLongWork = 2'000'000;

// A short request has been handed to another thread.
void ClaimRightOfWay();

// Long work calls this between steps. Returns whether it offered its core.
bool GiveWay();

}  // namespace bitlane
