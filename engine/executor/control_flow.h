#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "engine/dispatch/backend.h"

namespace bitlane {

// Steps for the ops that run subgraphs, touch variables or call a user's function. They compute nothing themselves, so
// all backends share them.
Offers OfferControlFlow(const Site& site);

// A subgraph must be compiled before its memory is known, so these steps are made with the offer. Its callers are
// on the stack once for each level of nesting, so it keeps its variables out of their frames.
template <typename ControlStep, typename... Arguments>
[[gnu::noinline]] Offers OfferStep(const Site& site, Arguments&&... arguments) {
  auto step = std::make_unique<ControlStep>(std::forward<Arguments>(arguments)...);
  Offer offer = {.kernel = std::string(site.node().op.name()), .prepare = nullptr};
  if constexpr (requires { step->programs(); }) {
    offer.scratch_bytes = step->scratch_bytes();
    offer.inner = step->programs();
  }
  offer.prepare = [held = std::make_shared<std::unique_ptr<Step>>(std::move(step))] { return std::move(*held); };
  return std::vector{std::move(offer)};
}

}  // namespace bitlane
