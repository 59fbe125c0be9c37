#include "engine/threads/right_of_way.h"

#include <atomic>
#include <chrono>
#include <thread>

namespace bitlane {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

// Time for each of the threads in turn to wait for a step of the long work.
constexpr milliseconds kClaimLasts(4);

// A thread that keeps the core for a whole time slice is long work too. Offering it the core at every step would leave
// ours a small share, so such an offer is not repeated soon.
constexpr milliseconds kLongestWelcome(2), kRestAfterLoss(50);

std::atomic<steady_clock::time_point> claimed_until;

}  // namespace

void ClaimRightOfWay() { claimed_until.store(steady_clock::now() + kClaimLasts, std::memory_order_relaxed); }

bool GiveWay() {
  thread_local steady_clock::time_point rests_until;
  const steady_clock::time_point now = steady_clock::now();
  if (now >= claimed_until.load(std::memory_order_relaxed) || now < rests_until) return false;
  std::this_thread::yield();
  if (steady_clock::now() - now > kLongestWelcome) rests_until = now + kRestAfterLoss;
  return true;
}

}  // namespace bitlane
