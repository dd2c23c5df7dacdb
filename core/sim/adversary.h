// The worst of the sign-flipping disturbances for a given plant.
#pragma once

#include "core/sim/plant.h"

namespace loopwise::sim {

// The number of steps, from 1 to 64, for which holding ±amplitude costs the plant's LQR loop most.
// The loop is taken without its delay and limits. It is 1 if the plant has no such loop.
int WorstHold(const Plant& plant, const Cost& cost, const Vector& amplitude);

}  // namespace loopwise::sim
