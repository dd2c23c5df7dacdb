// A lower bound on the clairvoyant optimum under limits, or under a penalty that is not quadratic.
//
// Write the cost of z = (e, u, Δu) as q(z) + g(z), where q is the quadratic part with the dynamics,
// and g, a sum over steps and channels, holds the limits and the other penalties. Douglas–Rachford
// splitting alternates an LqSweep for q with the proximal map of g. Each sweep's z minimises
// q(z) + λᵀz for λ = 2ρ(z − target), so by duality q(z) + λᵀz − g*(λ) is below the optimum, however
// early the search stops. λ is scaled back where g* would be infinite. An input that is bounded on
// one side only is taken to stay, on the other, within twice the largest value that it reached.
//
// The same plan, clipped to the limits, costs more than the optimum. The search ends once the two
// are within 0.01% of each other, or after a number of rounds that depends on the sizes alone.
#pragma once

#include "core/sim/clairvoyant.h"

namespace loopwise::sim {

// `draw` has one lane. The costs over time are those of the last sweep, scaled to sum to the bound.
Optimum DualBound(const Scenario& scenario, const Draw& draw, const StopFlag& stop);

}  // namespace loopwise::sim
