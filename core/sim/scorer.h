// Adds up what episodes cost. Controllers and comparators are all scored here.
#pragma once

#include <vector>

#include "core/sim/kernels.h"
#include "core/sim/scenario.h"
#include "core/sim/score.h"

namespace loopwise::sim {

class Scorer {
 public:
  // Both arguments outlive the scorer.
  Scorer(const Scenario& scenario, const Draw& draw);

  // Scores the next `count` steps from their true outputs and their actions; u[−1] is the action
  // before them. Unless `costs` is null, it gets each step's cost.
  void Add(int count, Rows y, Rows u, MutableRows costs = {});
  double total_cost(int lane) const { return sums_.total_cost[lane]; }
  // `last_y` is the row of outputs after the last step. Without it, the score has no loss.
  Score Finish(int lane, const double* last_y = nullptr) const;

 private:
  double Penalty(int step, int lane, const double* y) const;
  // The present step's outputs, each on the turn of its period that is nearest its reference.
  Rows Turned(const double* y);
  // Adds what the present step costs by its band and its price. `costs` may be null.
  void AddBandAndPrice(const double* y, const double* u, double* costs);

  const Scenario& scenario_;
  const Draw& draw_;
  int step_ = 0;
  int cost_index_ = 0;
  SparseCost cost_;
  Sums sums_;
  struct {
    Sums::PerLane violation{}, max_violation{}, price_cost{};
  } planned_;  // after the warm-up
  std::vector<double> turned_;
  Sums::PerLane warmup_cost_{};
  Sums::PerLane first_penalty_{};
  std::vector<Sums::PerLane> curve_;
};

}  // namespace loopwise::sim
