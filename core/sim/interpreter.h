// Runs a straight line of operations (formula.h) on vector instructions.
//
// Arithmetic and square roots are rounded correctly. Sines, cosines and exponentials are within 3
// units in the last place, and depend on their own argument and the instruction level alone.
#pragma once

#include <span>

#include "core/sim/formula.h"

namespace loopwise::sim {

// A slot holds `lanes` values, which is 1 or kLanes. Each step reads the `slots` that its operands
// name, and writes the next slot from `results` on.
void Interpret(std::span<const Instruction> steps, int lanes, const double* slots, double* results);

}  // namespace loopwise::sim
