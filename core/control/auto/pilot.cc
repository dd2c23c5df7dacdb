#include "core/control/auto/pilot.h"

#include <algorithm>

namespace loopwise::adaptive {

Pilot::Pilot(const Sizes& sizes)
    : sizes_(sizes),
      planner_(sizes),
      shifted_(sizes.inputs),
      state_(sizes.max_states()),
      changes_(static_cast<size_t>(sizes.max_delay + kLookahead) * sizes.outputs),
      sample_(sizes.block) {}

void Pilot::Wish(Learner& learner, const Units& units, const double* reference,
                 const Forecast& forecast, Values preview, double* move) {
  const Model& model = learner.model();
  const Motion motion(model);
  const int ny = sizes_.outputs;
  const int delay = model.structure.delay;
  double* x = state_.data();
  known_ = forecast.Changes(preview, delay + kLookahead, changes_.data());
  learner.predictor().State(model, x);
  AddScaled(x + motion.error, -1, reference, ny);
  const Regressors& past = learner.predictor().regressors();
  for (int step = 0; step < delay; ++step) {
    const double* input = past.input(delay - 1 - step);
    for (int j = 0; j < sizes_.inputs; ++j) move[j] = input[j] - x[motion.input + j];
    motion.Move(move, x);
    motion.Advance(x, sample_.data());
    if (step < known_) AddScaled(x + motion.error, -1, &changes_[step * ny], ny);
  }
  // R weighs u itself, not its distance from u0.
  for (int j = 0; j < sizes_.inputs; ++j) x[motion.input + j] += units.u0[j] / units.probe[j];
  known_ = std::max(known_ - delay, 0);
  planner_.Wish(model, learner.law(), x, &changes_[delay * ny], known_, move);
}

void Pilot::Constrain(const Learner& learner, const Units& units, const Bounds& bounds,
                      double* move) {
  for (int j = 0; j < sizes_.inputs; ++j) {
    shifted_.rate[j] = bounds.rate[j];
    for (const auto bound : {&Bounds::low, &Bounds::high, &Bounds::now_low, &Bounds::now_high}) {
      (shifted_.*bound)[j] = (bounds.*bound)[j] + units.u0[j] / units.probe[j];
    }
  }
  const Model& model = learner.model();
  planner_.Constrain(model, learner.law(), shifted_, state_.data(),
                     &changes_[model.structure.delay * sizes_.outputs], known_, move);
}

}  // namespace loopwise::adaptive
