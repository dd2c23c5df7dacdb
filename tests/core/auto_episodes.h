// Plants that fall over and are reset: a pendulum, and a pole on a cart.
#pragma once

#include "tests/core/auto_plants.h"

namespace loopwise::trial {

// The whole state is read, without noise. Its second value is the angle from upright.
struct Balancing {
  Dynamics advance;
  Vector spread;  // an episode starts within this of zero
  double limit;   // of the input
  double fallen;  // the angle that counts as a fall
  bool stops;     // whether a fall ends the episode
  int length;
};

// With the constants of Gymnasium's Pendulum-v1, which swings on after a fall.
inline Balancing UprightPendulum(bool stops) {
  const auto advance = [](const double* x, const double* u, const double*, int, double* next) {
    next[0] = std::clamp(x[0] + 0.05 * (15 * std::sin(x[1]) + 3 * u[0]), -8.0, 8.0);
    next[1] = std::remainder(x[1] + 0.05 * next[0], 2 * std::numbers::pi);
  };
  return {advance, Column({0, 0.2}), 2, 0.8, stops, 200};
}

// With about the constants of MuJoCo's inverted pendulum.
inline Balancing CartPole() {
  const auto rate = [](const std::array<double, 4>& x, const double* u, const double*) {
    constexpr double kMass = 15.5, kMoment = 1.5, kInertia = 0.64;
    const double coupling = kMoment * std::cos(x[1]);
    const double force = 100 * u[0] - x[2] + kMoment * x[3] * x[3] * std::sin(x[1]);
    const double torque = 9.81 * kMoment * std::sin(x[1]) - x[3];
    const double determinant = kMass * kInertia - coupling * coupling;
    return std::array{x[2], x[3], (kInertia * force - coupling * torque) / determinant,
                      (kMass * torque - coupling * force) / determinant};
  };
  return {Integrated<4>(0.04, rate), Vector::Constant(4, 0.01), 3, 0.2, true, 1000};
}

// Whether each episode ended in a fall.
inline std::vector<bool> Falls(const Balancing& plant, int episodes, uint64_t seed, bool weighted) {
  const int n = static_cast<int>(plant.spread.size());
  Problem problem = Process(n, Vector::Zero(1), -plant.limit, plant.limit, 0);
  problem.cost = {};
  if (weighted) problem.cost.R = Column({0.01});
  problem.seed = seed;
  const auto loop = Open(problem);
  Random random(seed, 2);
  const Vector r = Vector::Zero(n);
  Vector u(1), next(n);
  std::vector<bool> falls;
  while (std::ssize(falls) < episodes) {
    Vector x = Signal(n, 1, [&](int i, int) { return plant.spread[i] * Between(random, -1, 1); });
    bool fell = false;
    for (int k = 0; k < plant.length && !(fell && plant.stops); ++k) {
      loop->Act({.y = AsValues(x), .r = AsValues(r), .new_episode = k == 0}, AsMutableValues(u));
      loop->Learn();
      plant.advance(x.data(), u.data(), nullptr, k, next.data());
      x.swap(next);
      fell |= std::abs(x[1]) > plant.fallen;
    }
    falls.push_back(fell);
  }
  return falls;
}

}  // namespace loopwise::trial
