#include "core/sim/scorer.h"

#include <algorithm>
#include <cmath>

#include "core/control/unwrapper.h"
#include "core/math/infinity.h"

namespace loopwise::sim {
namespace {

double NearestTurn(double value, double near, double period) {
  return value + ShiftToTurn(value, near, period);
}

}  // namespace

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
    const bool planned = scenario_.plant.planned != nullptr;
    if (planned) end = step_ + 1;  // so that the order of the sums never depends on the blocks
    Accumulate(cost_, draw_.lanes(), end - step_, planned ? Turned(y[done]) : y.From(done),
               draw_.r.From(step_), u.From(done), sums_, costs.From(done));
    if (planned) AddBandAndPrice(y[done], u[done], costs.From(done).data);
    step_ = end;
    if (step_ == mark) curve_.push_back(sums_.total_cost);
    if (step_ == scenario_.warmup) {
      warmup_cost_ = sums_.total_cost;
      sums_ = {.total_cost = warmup_cost_};
      planned_ = {};
    }
  }
}

Rows Scorer::Turned(const double* y) {
  const Vector& period = scenario_.plant.planned->period;
  turned_.assign(y, y + draw_.r.width());
  for (size_t at = 0; at < turned_.size(); ++at) {
    turned_[at] = NearestTurn(y[at], draw_.r[step_][at], period[at / draw_.lanes()]);
  }
  return {turned_.data(), 0};
}

void Scorer::AddBandAndPrice(const double* y, const double* u, double* costs) {
  const Problem& problem = *scenario_.plant.planned;
  const int lanes = draw_.lanes();
  for (int lane = 0; lane < lanes; ++lane) {
    double cost = 0;
    for (int at = lane; at < draw_.price.width(); at += lanes)
      cost += draw_.price[step_][at] * u[at];
    planned_.price_cost[lane] += cost;
    for (int i = 0; i < problem.outputs && scenario_.HasBand(); ++i) {
      const int at = i * lanes + lane;
      const double low = draw_.y_low.empty() ? -kInfinity : draw_.y_low[step_][at];
      const double high = draw_.y_high.empty() ? kInfinity : draw_.y_high[step_][at];
      const double output = NearestTurn(y[at], MiddleOfBand(low, high), problem.period[i]);
      const double violation = std::max({low - output, output - high, 0.0});
      planned_.violation[lane] += violation;
      planned_.max_violation[lane] = std::max(planned_.max_violation[lane], violation);
      if (std::isfinite(problem.band_cost[i])) cost += problem.band_cost[i] * violation;
    }
    sums_.total_cost[lane] += cost;
    sums_.late_cost[lane] += cost;
    if (costs != nullptr) costs[lane] += cost;
  }
}

Score Scorer::Finish(int lane, const double* last_y) const {
  Score score{
      .total_cost = sums_.total_cost[lane],
      .warmup_cost = warmup_cost_[lane],
      .late_cost = sums_.late_cost[lane],
      .rms_error = std::sqrt(sums_.squared_error[lane] / (scenario_.steps - scenario_.warmup)),
      .max_error = sums_.max_error[lane],
      .violation = planned_.violation[lane],
      .max_violation = planned_.max_violation[lane],
      .price_cost = planned_.price_cost[lane]};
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
