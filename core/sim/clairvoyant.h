// The clairvoyant optimum: the least total cost of any inputs within the plant's limits, chosen
// with the plant and every signal known beforehand. No controller can do better.
//
// A quadratic cost is minimised exactly (lq_sweep.h), but for a ridge of 1e-12 that keeps inputs
// finite where they are free. If limits bind or a penalty is not quadratic, the result is a lower
// bound with a known gap (dual_bound.h).
#pragma once

#include <optional>
#include <vector>

#include "core/sim/lq_sweep.h"
#include "core/sim/scenario.h"
#include "core/sim/score.h"

namespace loopwise::sim {

struct Optimum {
  Score score;
  double gap = 0;  // the optimum is at most this much above score.total_cost
};

class Clairvoyant {
 public:
  // Does the work that all draws share. Both arguments outlive the object.
  Clairvoyant(const Scenario& scenario, const StopFlag& stop);

  // One for each of the draw's first `count` lanes. Threads may call it at once.
  std::vector<Optimum> Solve(const Draw& draw, int count) const;

 private:
  const Scenario& scenario_;
  const StopFlag& stop_;
  std::optional<LqSweep> sweep_;  // if every cost is quadratic
};

}  // namespace loopwise::sim
