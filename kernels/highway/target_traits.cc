#include "kernels/highway/target_traits.h"

#include "kernels/highway/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/highway/target_traits.cc"
#include "hwy/foreach_target.h"
#include "kernels/highway/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bitlane::highway::HWY_NAMESPACE {
namespace {

// A core starts two instructions of 512 bits in a cycle, or three narrower ones.
constexpr TargetTraits kTraits = {kLanes, kByteProducts, kLanes == 16 ? 0.2 : 0.14};

}  // namespace
}  // namespace bitlane::highway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define BITLANE_ENTRY kTraits
namespace bitlane::highway {

const TargetTraits& TraitsOf(int64_t target) { BITLANE_RETURN_TARGETS_ENTRY; }

}  // namespace bitlane::highway
#endif
