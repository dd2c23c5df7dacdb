// Turns the law into a move: looks past the delay, then plans within the bounds.
#pragma once

#include "core/control/auto/forecast.h"
#include "core/control/auto/learner.h"
#include "core/control/auto/planner.h"
#include "core/control/auto/units.h"

namespace loopwise::adaptive {

class Pilot {
 public:
  explicit Pilot(const Sizes& sizes);

  // Writes the law's move, whatever the limits. `reference` is relative to the origin.
  void Wish(Learner& learner, const Units& units, const double* reference, const Forecast& forecast,
            Values preview, double* move);
  // After Wish: replaces `move` by the best within `bounds`.
  void Constrain(const Learner& learner, const Units& units, const Bounds& bounds, double* move);

 private:
  Sizes sizes_;
  Planner planner_;
  Bounds shifted_;
  Buffer state_;    // when a move made now takes effect
  Buffer changes_;  // of the reference, a row per step from now
  Buffer sample_;
  int known_ = 0;
};

}  // namespace loopwise::adaptive
