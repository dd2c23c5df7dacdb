#include "core/sim/clairvoyant.h"

#include <array>

#include "core/sim/dual_bound.h"
#include "core/sim/scorer.h"

namespace loopwise::sim {

Clairvoyant::Clairvoyant(const Scenario& scenario, const StopFlag& stop)
    : scenario_(scenario), stop_(stop) {
  if (scenario.Quadratic()) sweep_.emplace(scenario, Springs(), stop);
}

std::vector<Optimum> Clairvoyant::Solve(const Draw& draw, int count) const {
  const Plant& plant = scenario_.plant;
  const int lanes = draw.lanes();
  std::vector<Optimum> optima(count);
  std::array<bool, kLanes> exact{};
  if (sweep_) {
    // The optimum without limits stands wherever it happens to keep them.
    exact.fill(true);
    const bool limited = plant.Limited();
    Scorer scorer(scenario_, draw);
    Series plan(scenario_.steps, plant.inputs(), lanes);
    sweep_->Backward(draw.w, draw.r, {}, plan);
    sweep_->Forward(draw, plan, false, [&](int, int steps, Rows y, Rows u) {
      scorer.Add(steps, y, u);
      for (int k = 0; limited && k < steps; ++k) {
        for (int at = 0; at < plant.inputs() * lanes; ++at) {
          if (plant.Clip(at / lanes, u[k][at], u[k - 1][at]) != u[k][at]) exact[at % lanes] = false;
        }
      }
    });
    for (int lane = 0; lane < count; ++lane) optima[lane].score = scorer.Finish(lane);
  }
  for (int lane = 0; lane < count && !stop_; ++lane) {
    if (exact[lane]) continue;
    optima[lane] = lanes == 1 ? DualBound(scenario_, draw, stop_)
                              : DualBound(scenario_, draw.Lane(lane), stop_);
  }
  return optima;
}

}  // namespace loopwise::sim
