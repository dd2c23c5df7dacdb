#include "core/sim/scorer.h"

#include <algorithm>
#include <cmath>

namespace loopwise::sim {

Scorer::Scorer(const Scenario& scenario, const Draw& draw)
    : scenario_(scenario), draw_(draw), cost_(scenario.costs[0].cost) {
  curve_.reserve(scenario.marks.size());
}

void Scorer::Add(int count, Rows y, Rows u, MutableRows costs) {
  if (step_ == 0) {
    for (int lane = 0; lane < draw_.lanes(); ++lane) first_penalty_[lane] = Penalty(0, lane, y[0]);
  }
  const int first = step_;
  while (step_ < first + count) {
    if (step_ == scenario_.CostEnd(cost_index_)) {
      cost_ = SparseCost(scenario_.costs[++cost_index_].cost);
    }
    const int mark = curve_.size() < scenario_.marks.size() ? scenario_.marks[curve_.size()] : 0;
    int end = std::min(first + count, scenario_.CostEnd(cost_index_));
    for (const int boundary : {mark, scenario_.warmup}) {
      if (boundary > step_) end = std::min(end, boundary);
    }
    const int done = step_ - first;
    Accumulate(cost_, draw_.lanes(), end - step_, y.From(done), draw_.r.From(step_), u.From(done),
               sums_, costs.From(done));
    step_ = end;
    if (step_ == mark) curve_.push_back(sums_.total_cost);
    if (step_ == scenario_.warmup) {
      warmup_cost_ = sums_.total_cost;
      sums_ = {.total_cost = warmup_cost_};
    }
  }
}

Score Scorer::Finish(int lane, const double* last_y) const {
  Score score{
      .total_cost = sums_.total_cost[lane],
      .warmup_cost = warmup_cost_[lane],
      .late_cost = sums_.late_cost[lane],
      .rms_error = std::sqrt(sums_.squared_error[lane] / (scenario_.steps - scenario_.warmup)),
      .max_error = sums_.max_error[lane]};
  if (last_y != nullptr) {
    score.loss =
        score.total_cost - first_penalty_[lane] + Penalty(scenario_.steps - 1, lane, last_y);
  }
  score.curve.reserve(scenario_.marks.size());
  for (const Sums::PerLane& point : curve_) score.curve.push_back(point[lane]);
  return score;
}

double Scorer::Penalty(int step, int lane, const double* y) const {
  Vector e(scenario_.plant.outputs());
  for (int i = 0; i < e.size(); ++i) {
    const int at = i * draw_.lanes() + lane;
    e[i] = y[at] - draw_.r[step][at];
  }
  const Vector zero = Vector::Zero(scenario_.plant.inputs());
  return scenario_.costs[scenario_.CostAt(step)].cost.Value(AsValues(e), AsValues(zero),
                                                            AsValues(zero));
}

}  // namespace loopwise::sim
