// `ellipsoid`: "Learning to Control on the Fly", for x′ = Ax + B(u − u0) + w with ‖w‖ ≤ ε, B known
// and A not. It looks for a gain in D = {K : ‖A − BK‖₂ ≤ δ}, starting from the ball ‖K‖_F ≤ R.
//
// Each step measures the drift d = x′ − B(u − u0) = Ax + w. Every K in D then has
//
//   ‖d − BKx‖ ≤ δ‖x‖ + ε.
//
// If the ellipsoid's centre breaks this, the inequality's tangent plane cuts it off and keeps D, so
// there are at most 2(mn)² ln(R/r) cuts, where D holds a ball of radius r (Theorem 3.2). Under
// u = u0 − Kx this is the paper's test, as d − BKx = x′. It also holds for a clipped action, or for
// another controller's. A cut takes effect in the action of the step that brings it.
//
// From the first r ≠ 0 on, x and d are measured from their running means x̄ and d̄, ε is doubled, and
//
//   u = u0 − K(x − x̄) + B⁺(r − d̄),   so that   x′ − r = (A − BK)(x − x̄) + w − w̄.
//
// The means move by (1 − δ)/2 of the gap on each step, which keeps the loop stable for every K in
// D. They are the integral action that meets any setpoint and constant load, and D is unchanged.
//
// A cut that would leave nothing proves that no gain in the ball is in D, or that w broke its
// bound. It is skipped and reported, and if the state then runs away, the loop falls back until
// a new episode starts the search again.
#pragma once

#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "core/control/controller.h"

namespace loopwise {

inline constexpr int kMaxEllipsoidGains = 1024;  // inputs × outputs

struct EllipsoidOptions {
  Matrix B;
  double noise_bound = 0;    // ε
  double radius = 0;         // R
  double contraction = 0.7;  // δ
  bool central_cuts = false;
};

// A controller that needs a stabilising gain. It takes over once the learned gain has gone without
// a cut for a while under probing, and gives way again to any cut while it is still identifying.
struct Successor {
  std::unique_ptr<Controller> controller;
  std::function<void(const Matrix& gain)> start;  // allocates nothing
};

// Describe() gives the figures `cuts`, `last_cut_step`, `refutations`, `mean_radius` and, with a
// successor, `handed_over`.
absl::StatusOr<std::unique_ptr<Controller>> MakeEllipsoid(const Problem& problem,
                                                          EllipsoidOptions options,
                                                          Successor successor = {});

}  // namespace loopwise
