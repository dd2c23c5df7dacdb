// Adds up what episodes cost. Controllers and comparators are all scored here.
#pragma once

#include <vector>

#include "core/sim/kernels.h"
#include "core/sim/scenario.h"

namespace loopwise::sim {

struct Score {
  // Makes the figures infinite, and the curve too at each mark beyond `step`.
  void GiveUp(const Scenario& scenario, int step);
  // Multiplies the costs by `factor`.
  void Scale(double factor);

  double total_cost = 0;
  double warmup_cost = 0;
  double late_cost = 0;  // of the steps after the warm-up, as are the errors
  double rms_error = 0;
  double max_error = 0;
  // The total cost less the first error's penalty, plus that of the error after the last input.
  double loss = 0;
  std::vector<double> curve;  // the cost so far at each of the scenario's marks
};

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

  const Scenario& scenario_;
  const Draw& draw_;
  int step_ = 0;
  int cost_index_ = 0;
  SparseCost cost_;
  Sums sums_;
  Sums::PerLane warmup_cost_{};
  Sums::PerLane first_penalty_{};
  std::vector<Sums::PerLane> curve_;
};

}  // namespace loopwise::sim
