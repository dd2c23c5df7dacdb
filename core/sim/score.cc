#include "core/sim/score.h"

#include <algorithm>

#include "core/math/infinity.h"

namespace loopwise::sim {

void Score::GiveUp(const Scenario& scenario, int step) {
  total_cost = late_cost = rms_error = max_error = loss = kInfinity;
  violation = max_violation = price_cost = kInfinity;
  if (step < scenario.warmup) warmup_cost = kInfinity;
  curve.resize(std::ranges::upper_bound(scenario.marks, step) - scenario.marks.begin());
  curve.resize(scenario.marks.size(), kInfinity);
}

void Score::Scale(double factor) {
  for (double* cost : {&total_cost, &warmup_cost, &late_cost, &loss}) *cost *= factor;
  for (double& cost : curve) cost *= factor;
}

}  // namespace loopwise::sim
