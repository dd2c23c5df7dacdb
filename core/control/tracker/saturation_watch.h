// Notices a plant that is being lost while an input is at its limit. It only raises an alarm: the
// input at its limit is still the best that there is.
//
// An error that grows at a limit proves nothing, since a stable plant under too large a load moves
// away and then comes to rest. So there are two tests, one with the model and one without.
//
// No input stops it. With e = y − r, let V = √(eᵀPe) measure the part of the error that lasts:
//
//   P = Σₖ (Aᵏ)ᵀQAᵏ over k = H … 2H − 1,
//
// where the horizon H is long enough that only the slowest modes are left. The escape speed is what
// V would have gained in the last step under the best input within the limits. As V is convex,
//
//   s = V − V₋₁ + min over u of ∇Vᵀ·B(u − u₋₁)
//
// never overstates it. The plant is lost when the sum of s stands clear of its noise, and s does
// not slow down, for 20 steps. A stable model rules that out. But a noisy fit cannot tell a slow,
// stable plant from an integrator, and such a plant gets 256 steps to show which it is.
//
// It grows exponentially. The error doubles five times at a pace that does not slacken, which
// no load does to a stable plant. This holds where the model is wrong, or there is none yet.
#pragma once

#include <cstddef>

#include "core/archive.h"
#include "core/control/controller.h"
#include "core/control/problem.h"
#include "core/control/tracker/design.h"
#include "core/math/matrix.h"

namespace loopwise {

// Only Configure allocates.
class SaturationWatch {
 public:
  // Takes the cost and the limits.
  void Configure(const Problem& problem);
  // Starts over, for a model whose poles have about this standard error.
  void Restart(double pole_error);

  // Whether it must see the next step, even if that is clear of the limits.
  bool watching() const { return steps_left_ > 0; }

  // Takes a step and its action before clipping, and says whether the plant is lost. `model` may be
  // null, and changes only with a Restart.
  bool Lost(const Observation& observation, Values u, const TrackedModel* model) {
    if (!limited_) return false;
    const bool at_limit = AtLimit(observation, u);
    return (at_limit || watching()) && Follow(observation, u, at_limit, model);
  }

  // For an exact section. Without it, an alarm takes its usual time to come back.
  void Archive(StateArchive& archive);
  size_t Bytes() const;

 private:
  // A run of steps over which the escape speeds have a positive sum.
  struct Escape {
    void Add(double speed, int patience);

    int steps = 0;
    double travel = 0;    // Σ s
    double variance = 0;  // of that sum, from the differences of s
    double last = 0;      // s
    double recent = 0;    // its mean over about the last quarter of the run
    double peak = 0;      // of that, once it has had time to average the noise
    bool lost = false;
  };

  // A run of doublings of the error.
  struct Growth {
    void Add(double error, bool outward);
    bool lost() const;

    double level = 0;  // the error at the last doubling
    int wait = 0;      // the steps since
    int quickest = 0;  // the fewest steps that a doubling took
    int doublings = 0;
    int steps = 0;  // that they took in all
  };

  static bool AtLimit(const Observation& observation, Values u) {
    for (size_t a = 0; a < u.size(); ++a) {
      const double low = observation.low[a], high = observation.high[a];
      if ((u[a] <= low || u[a] >= high) && low < high) return true;
    }
    return false;
  }
  bool Follow(const Observation& observation, Values u, bool at_limit, const TrackedModel* model);
  void Weigh(const Matrix& A);
  bool Settles(const Matrix& A, double scale);
  double EscapeSpeed(const Matrix& B);

  bool limited_ = false;  // some input has a limit
  int steps_left_ = 0;    // of watching, unless an input is at its limit again
  Escape escape_;
  Growth growth_;
  Vector last_y_, last_u_;

  Vector weights_;  // the diagonal of Q
  Vector u_min_, u_max_;
  double pole_error_ = 0;
  // These follow from the model and the weights, and are worked out when they are first needed.
  bool weighed_ = false;
  Matrix lasting_;    // P
  int patience_ = 0;  // the steps that an escape must last, or 0 if the model rules one out

  Matrix gramian_, power_, spare_;  // workspace
  Vector error_, last_error_, gradient_;
};

}  // namespace loopwise
