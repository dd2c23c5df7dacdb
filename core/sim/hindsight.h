// Fixed policies that know the plant, as comparators for regret.
//
// Each is u(k) = −Kξ(k) + Θφ(k), clipped to the plant's limits. ξ is the true state, followed by
// any inputs that are still on their way, and the features φ do not depend on the actions. A result
// is always the simulated cost of an actual policy, so the best of its class costs at most that.
//
// The search starts from the LQR gain and Θ = 0, and follows exact gradients of the total cost by
// L-BFGS. Under a quadratic cost, a law costs Σ ‖u − u*‖² more than the clairvoyant u*, in the norm
// of R + BᵀXB. That matrix and the Gram matrix of (ξ, φ) therefore precondition the search: with K
// fixed, one step is all but exact. The search for K is local, as that problem is not convex.
#pragma once

#include <optional>

#include "core/sim/scenario.h"
#include "core/sim/score.h"

namespace loopwise::sim {

// Each takes a draw of one lane, and gives nothing if no gain keeps the cost finite.

// K is the LQR gain, and Θr the input that would hold the outputs at a constant r.
std::optional<Score> TrueLqr(const Scenario& scenario, const Draw& draw, const StopFlag& stop);

// The best K that stabilises the plant, and the best Θ. φ is the state of the reference's
// exosystem if it has one, and else the reference.
std::optional<Score> BestLinear(const Scenario& scenario, const Draw& draw, const StopFlag& stop);

// K is the LQR gain, and Θ the best for φ(k) = w(k − memory) … w(k − 1), r(k − memory + 1) … r(k).
std::optional<Score> BestPolicy(const Scenario& scenario, const Draw& draw, int memory,
                                const StopFlag& stop);

}  // namespace loopwise::sim
