// A simulated plant with its references, loads and noise, and the loop that runs it.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <memory>
#include <numbers>
#include <utility>
#include <vector>

#include "core/control/auto/auto.h"
#include "core/control/loop.h"
#include "core/math/dense.h"
#include "core/math/random.h"
#include "core/sim/plant.h"

namespace loopwise::trial {

inline double Between(Random& random, double low, double high) {
  return low + (high - low) * random.Uniform();
}
inline double LogBetween(Random& random, double low, double high) {
  return low * std::pow(high / low, random.Uniform());
}
inline double Gaussian(Random& random) {
  const double radius = std::sqrt(-2 * std::log(1 - random.Uniform()));
  return radius * std::cos(2 * std::numbers::pi * random.Uniform());
}

inline Matrix Rows(int rows, std::vector<double> values) {
  return Eigen::Map<RowMajorMatrix>(values.data(), rows, std::ssize(values) / rows);
}
inline Vector Column(std::vector<double> values) { return AsVector(values); }

// A matrix with a column per step.
template <typename Function>
Matrix Signal(int rows, int steps, Function value) {
  Matrix signal(rows, steps);
  for (int k = 0; k < steps; ++k) {
    for (int i = 0; i < rows; ++i) signal(i, k) = value(i, k);
  }
  return signal;
}

// next ← the state after step k, under the (delayed) input and the load.
using Dynamics =
    std::function<void(const double* x, const double* u, const double* load, int k, double* next)>;

// x′ = Ax + Bu + E·load.
inline Dynamics Linear(const Matrix& A, const Matrix& B, const Matrix& E) {
  return [A, B, E](const double* x, const double* u, const double* load, int, double* next) {
    for (int i = 0; i < A.rows(); ++i) {
      double sum = 0;
      for (int j = 0; j < A.cols(); ++j) sum += A(i, j) * x[j];
      for (int j = 0; j < B.cols(); ++j) sum += B(i, j) * u[j];
      for (int j = 0; j < E.cols(); ++j) sum += E(i, j) * load[j];
      next[i] = sum;
    }
  };
}

// The zero-order hold of ẋ = Ax + Bu, with the load added to the input.
inline Dynamics Sampled(const Matrix& A, const Matrix& B, double period) {
  const auto [Ad, Bd] = sim::Discretize({A, B}, period);
  return Linear(Ad, Bd, Bd);
}

using Load = std::function<Matrix(Random& random, int steps)>;

inline Load LoadSteps(double size, int hold, int width = 1) {
  return [=](Random& random, int steps) {
    const Matrix levels =
        Signal(width, steps / hold + 1, [&](int, int) { return Between(random, -size, size); });
    return Signal(width, steps, [&](int i, int k) { return levels(i, k / hold); });
  };
}

// `steps` with each change spread evenly over `length` steps.
inline Load Ramped(const Load& steps, int length) {
  return [=](Random& random, int count) {
    const Matrix levels = steps(random, count);
    return Signal(static_cast<int>(levels.rows()), count, [&](int i, int k) {
      return levels.row(i).segment(std::max(k - length + 1, 0), std::min(length, k + 1)).mean();
    });
  };
}

struct Scenario {
  Dynamics advance;
  Vector x0;
  Matrix C;
  Matrix reference;  // a column per step
  Load load;
  double noise = 0;
  int delay = 0;
  Problem problem;  // not resolved
  Matrix gain;      // if not empty, u = −gain·x is the yardstick, rather than a tuned PID
  int report = 1;   // the sensor reports once in this many steps, and repeats itself between
};

// One seed's loads and sensor noise.
struct Weather {
  Weather(const Scenario& scenario, uint64_t seed) {
    Random random(seed, 1);
    const int steps = static_cast<int>(scenario.reference.cols());
    load = scenario.load(random, steps);
    noise = Signal(static_cast<int>(scenario.C.rows()), steps,
                   [&](int, int) { return scenario.noise * Gaussian(random); });
  }
  Matrix load, noise;
};

// Writes u, given the step, the reading, the reference and the true state.
using Policy = std::function<void(int k, const Vector& y, Values r, const Vector& x, Vector& u)>;

// The cost of each step, on the noise-free output. It is infinite once the plant has diverged.
inline Vector Run(const Scenario& scenario, const Weather& weather, const Policy& policy) {
  Problem problem = scenario.problem;
  Resolve(problem).IgnoreError();
  const int steps = static_cast<int>(scenario.reference.cols());
  const size_t ny = problem.outputs;
  Vector cost = Vector::Constant(steps, std::numeric_limits<double>::infinity());
  Vector x = scenario.x0, next = x, u = problem.u0, last = u, y(ny), e(ny);
  Matrix sent = problem.u0.replicate(1, scenario.delay + 1);
  for (int k = 0; k < steps && x.lpNorm<Eigen::Infinity>() < 1e12; ++k) {
    for (int i = 0; i < problem.outputs; ++i) {
      const double clean = scenario.C.row(i).dot(x);
      if (k % scenario.report == 0) y[i] = clean + weather.noise(i, k);
      e[i] = clean - scenario.reference(i, k);
    }
    policy(k, y, {&scenario.reference(0, k), ny}, x, u);
    for (int j = 0; j < problem.inputs; ++j) {
      u[j] = std::clamp(u[j], problem.limits.u_min[j], problem.limits.u_max[j]);
      sent(j, k % sent.cols()) = u[j];
      last[j] -= u[j];
    }
    cost[k] = problem.cost.Value(AsValues(e), AsValues(u), AsValues(last));
    last = u;
    scenario.advance(x.data(), &sent(0, (k + 1) % sent.cols()), &weather.load(0, k), k,
                     next.data());
    x.swap(next);
  }
  return cost;
}

// `auto` inside its guard, or null if it is refused.
inline std::unique_ptr<Loop> Open(Problem problem, AutoOptions options = {}) {
  if (!Resolve(problem).ok()) return nullptr;
  auto controller = MakeAuto(problem, std::move(options));
  return controller.ok() ? std::make_unique<Loop>(problem, *std::move(controller)) : nullptr;
}

inline Policy Through(Loop& loop) {
  return [&loop](int, const Vector& y, Values r, const Vector&, Vector& u) {
    loop.Act({.y = AsValues(y), .r = r}, AsMutableValues(u));
    loop.Learn();
  };
}

inline Vector RunAuto(const Scenario& scenario, uint64_t seed, bool weighted = true) {
  Problem problem = scenario.problem;
  if (!weighted) problem.cost = {};
  problem.seed = seed;
  return Run(scenario, Weather(scenario, seed), Through(*Open(problem)));
}

// A loop that should track without offset: errors and moves cost, and levels do not.
inline Problem Process(int outputs, const Vector& u0, double low, double high, double move) {
  const auto m = u0.size();
  return {.outputs = outputs,
          .inputs = static_cast<int>(m),
          .cost = {.S = move * Matrix::Identity(m, m)},
          .limits = {.u_min = Vector::Constant(m, low), .u_max = Vector::Constant(m, high)},
          .u0 = u0};
}

}  // namespace loopwise::trial
