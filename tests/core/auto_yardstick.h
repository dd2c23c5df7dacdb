// What `auto` is measured against: a PID tuned by search on the very scenario, or the optimum.
#pragma once

#include "core/math/riccati.h"
#include "tests/core/auto_plants.h"

namespace loopwise::trial {

// A column per input: log kp, log ki, log kd, the setpoint weight, the derivative filter, the sign
// of the gains, and the output that the input serves.
using Tuning = Matrix;

inline Vector RunPid(const Scenario& scenario, const Weather& weather, const Tuning& tuning) {
  const Problem& problem = scenario.problem;
  const auto gains = [&](int row) {
    return Vector(Signal(problem.inputs, 1,
                         [&](int j, int) { return tuning(5, j) * std::exp(tuning(row, j)); }));
  };
  PidLaw law({gains(0), gains(1), gains(2), tuning.row(3).cwiseMax(0).cwiseMin(1),
              tuning.row(4).cwiseMax(0).cwiseMin(0.98)},
             problem.u0);
  Vector paired_y = problem.u0, paired_r = problem.u0, last = problem.u0;
  return Run(scenario, weather, [&](int k, const Vector& y, Values r, const Vector&, Vector& u) {
    for (int j = 0; j < problem.inputs; ++j) {
      paired_y[j] = y[static_cast<int>(tuning(6, j))];
      paired_r[j] = r[static_cast<size_t>(tuning(6, j))];
      last[j] = u[j];
    }
    law.Act({.y = AsValues(paired_y),
             .r = AsValues(paired_r),
             .previous_u = AsValues(last),
             .low = AsValues(problem.limits.u_min),
             .high = AsValues(problem.limits.u_max),
             .continues = k > 0,
             .new_episode = k == 0},
            AsMutableValues(u));
  });
}

// Random trials over pairings, signs and sizes, then a (1 + 1) evolution strategy from the best.
inline Tuning TunePid(const Scenario& scenario) {
  const Problem& problem = scenario.problem;
  const int m = problem.inputs;
  const Weather weather(scenario, 0);
  Random random(0);
  Tuning best;
  double least = std::numeric_limits<double>::infinity();
  const auto improves = [&](const Tuning& tuning) {
    const double cost = RunPid(scenario, weather, tuning).mean();
    if (best.size() > 0 && !(cost < least)) return false;
    least = cost;
    best = tuning;
    return true;
  };
  for (int trial = 0; trial < 120 * m; ++trial) {
    const double kp = Between(random, -4, 6), ki = kp - Between(random, 0, 5),
                 kd = kp + Between(random, -1, 3);
    const int shift = m == 2 && problem.outputs == 2 ? trial % 2 : 0;
    Tuning tuning(7, m);
    for (int j = 0; j < m; ++j)
      tuning.col(j) << kp, ki, kd, 0.8, 0.5, random.Sign(), (j + shift) % problem.outputs;
    improves(tuning);
  }
  double stride = 0.5;
  for (int trial = 0; trial < 300 * m; ++trial) {
    Tuning tuning = best;
    tuning.topRows(5) += Signal(5, m, [&](int row, int) {
      return random.Uniform() < 0.5 ? 0
                                    : stride *
                                          (row < 2    ? 1
                                           : row == 2 ? 2
                                                      : 0.4) *
                                          Gaussian(random);
    });
    stride = std::clamp(stride * (improves(tuning) ? 1.3 : 0.95), 0.04, 1.0);
  }
  return best;
}

// The paper's example under a controller that knows the plant, the whole reference and the law of
// the disturbance.
inline Vector RunCausalOptimum(std::string_view disturbance, const Scenario& scenario,
                               const Weather& weather) {
  using Square = Eigen::Matrix2d;
  const Square A = Rows(2, {1, 1, 0, 1}), I = Square::Identity(), Q = scenario.problem.cost.Q;
  const auto solution = *SolveRiccati(A, I, Q, I);
  const Square P = solution.X, K = solution.K, back = (A - K).transpose();
  const Square to_input = -*Solve(I + P, I);
  const Square walk = kWalkDecay * to_input * Square(*Solve(I - kWalkDecay * back, P));
  Matrix expected = weather.load;
  if (disturbance == "gaussian" || disturbance == "random_walk") expected.setZero();
  if (disturbance == "uniform") expected.setConstant(0.5);
  Eigen::Matrix2Xd forward = Eigen::Matrix2Xd::Zero(2, expected.cols());
  const Eigen::Matrix2Xd r = scenario.reference, w = weather.load, mean = expected;
  Eigen::Vector2d value = -Q * r.rightCols<1>();
  for (auto k = r.cols() - 2; k >= 0; --k) {
    const Eigen::Vector2d pull = P * mean.col(k) + value;
    forward.col(k) = to_input * pull;
    if (disturbance == "random_walk" && k > 0) forward.col(k) += walk * w.col(k - 1);
    value = back * pull - Q * r.col(k);
  }
  return Run(scenario, weather, [&](int k, const Vector&, Values, const Vector& x, Vector& u) {
    u = forward.col(k) - K * Eigen::Vector2d(x);
  });
}

// The mean cost over the second half of a run, and over all of it.
struct Means {
  explicit Means(const Vector& cost)
      : settled(cost.tail(cost.size() / 2).mean()), whole(cost.mean()) {}
  double settled, whole;
};

// `tuning` is unused if the scenario has a gain.
inline Means Yardstick(const Scenario& scenario, const Tuning& tuning, uint64_t seed) {
  const Weather weather(scenario, seed);
  if (scenario.gain.size() == 0) return Means(RunPid(scenario, weather, tuning));
  return Means(Run(scenario, weather, [&](int, const Vector& y, Values, const Vector&, Vector& u) {
    u = -scenario.gain.lazyProduct(y);
  }));
}

}  // namespace loopwise::trial
