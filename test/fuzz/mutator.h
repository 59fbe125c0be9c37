// Edits that mostly leave a model valid, so that fuzzing reaches the rewrites and the kernels.
#pragma once

#include "test/fuzz/dice.h"
#include "test/fuzz/format.h"
#include "test/fuzz/tree.h"

namespace bitlane::fuzz {

// Changes a parameter, a constant, a size, a type or the graph's wiring.
void Mutate(Format& format, Tree& model, Dice& dice);

// Feeds the model's result to `next`, after bringing that one's sizes and types in line.
void Cross(Format& format, Tree& model, Tree next, Dice& dice);

}  // namespace bitlane::fuzz
