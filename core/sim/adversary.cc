#include "core/sim/adversary.h"

#include "core/math/product.h"
#include "core/sim/kernels.h"
#include "core/sim/signal.h"

namespace loopwise::sim {

int WorstHold(const Plant& plant, const Cost& cost, const Vector& amplitude) {
  constexpr int kSteps = 768;  // whole periods of every hold
  const auto K = LqrGain(plant, plant.C, cost);
  if (!K.ok()) return 1;
  const Matrix closed_loop = plant.A - Product(plant.B, *K);
  const SparseCost weights(cost);
  Series x(kSteps + 1, plant.states(), 1);
  Series w(kSteps, plant.states(), 1);
  Series y(kSteps, plant.outputs(), 1);
  Series r(kSteps, plant.outputs(), 1);
  Series u(kSteps + 1, plant.inputs(), 1);
  for (Series* series : {&x, &r, &u}) series->SetZero();
  int worst = 1;
  double most = 0;
  for (const int hold : {1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64}) {
    SignFlipping(amplitude, hold).fill({}, w);
    Transform(closed_loop, 1, kSteps, x.From(0), w.From(0), x.From(1));
    Transform(plant.C, 1, kSteps, x.From(0), {}, y.From(0));
    Transform(*K, 1, kSteps, x.From(0), {}, u.From(1));  // the cost does not mind the sign
    Sums sums;
    Accumulate(weights, 1, kSteps, y.From(0), r.From(0), u.From(1), sums, {});
    if (sums.total_cost[0] > most) {
      most = sums.total_cost[0];
      worst = hold;
    }
  }
  return worst;
}

}  // namespace loopwise::sim
