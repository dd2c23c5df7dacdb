// One episode under a fixed law u(k) = L · (ξ(k), φ(k)), clipped to the plant's limits, and the
// gradient of its total cost with respect to L, by the adjoint recursion. ξ is the state of
// WithDelay(plant), and the features φ are given.
#pragma once

#include "core/sim/scenario.h"
#include "core/sim/score.h"

namespace loopwise::sim {

class Rollout {
 public:
  // `draw` has one lane. Every argument outlives the rollout.
  Rollout(const Scenario& scenario, const Draw& draw, Rows features, const StopFlag& stop);

  const Dynamics& dynamics() const { return whole_; }

  Score Run(const Matrix& law);
  // These describe the last run.
  Matrix Gradient() const;
  // Σ ffᵀ over the steps, where f = (ξ, φ), or (0, φ) without `with_state`.
  Matrix Gram(bool with_state) const;

 private:
  // Corrects one step's slopes for the inputs that a limit held. Such an input does not answer to
  // the law; at a rate limit it answers to the input before, whose slope `carry` adds to.
  void Unclip(Rows u, double* slope, double* adjoint, Vector& carry) const;

  const Scenario& scenario_;
  const Draw& draw_;
  const StopFlag& stop_;
  Rows features_;
  Dynamics whole_;
  int block_;  // the steps that can be taken at once: limits leave one
  Matrix feedback_, feedforward_, closed_loop_;
  Series state_;
  Series y_;
  Series u_;  // row k + 1 is u(k)
};

}  // namespace loopwise::sim
