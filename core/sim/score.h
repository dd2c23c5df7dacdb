// What one episode cost.
#pragma once

#include <vector>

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
  double violation = 0, max_violation = 0;  // of the band: the sum, and the largest
  double price_cost = 0;                    // the part of late_cost that is priceᵀu
  // The total cost less the first error's penalty, plus that of the error after the last input.
  double loss = 0;
  std::vector<double> curve;  // the cost so far at each of the scenario's marks
};

}  // namespace loopwise::sim
