// Seeded scenarios for the tests of core/sim.
#pragma once

#include <gtest/gtest.h>

#include "core/math/product.h"
#include "core/math/random.h"
#include "core/sim/scenario.h"

namespace loopwise::sim {

inline const StopFlag kNeverStop;

inline int Below(int count, Random& random) { return static_cast<int>(random.Next() % count); }

inline Matrix Scattered(int rows, int columns, Random& random) {
  Matrix M(rows, columns);
  for (Eigen::Index i = 0; i < M.size(); ++i) M(i) = 2 * random.Uniform() - 1;
  return M;
}

inline Cost AnyCost(int outputs, int inputs, CostShape shape, Random& random) {
  const auto weight = [&](int size, double scale) {
    const Matrix root = Scattered(size, size, random);
    return Matrix(scale * (Product(root, root.transpose()) + 0.1 * Matrix::Identity(size, size)));
  };
  Cost cost{.Q = weight(outputs, 5), .R = weight(inputs, 0.3), .shape = shape};
  if (Below(2, random) == 0) cost.S = weight(inputs, 1);
  if (shape != CostShape::kQuadratic) cost.Q = Matrix(cost.Q.diagonal().asDiagonal());
  if (shape > CostShape::kL1) cost.width = Vector::Constant(outputs, 0.3);
  EXPECT_TRUE(Resolve(cost, outputs, inputs).ok());
  return cost;
}

// Resolves `limits`, and gives them to the plant.
inline void Limit(Plant& plant, const Limits& limits) {
  Problem problem{.outputs = plant.outputs(), .inputs = plant.inputs(), .limits = limits};
  EXPECT_TRUE(Resolve(problem).ok());
  plant.limits = problem.limits;
  plant.u0 = problem.u0;
}

inline Plant PlainPlant(const Dynamics& dynamics) {
  Plant plant{dynamics};
  plant.C = Matrix::Identity(plant.states(), plant.states());
  plant.x0 = plant.sensor_noise = Vector::Zero(plant.states());
  Limit(plant, {});
  return plant;
}

// A stable plant, perhaps with an output matrix and a delay, under weights that may change.
inline Scenario AnyScenario(uint64_t seed, int steps, CostShape shape = CostShape::kQuadratic,
                            bool limited = false) {
  Random random(seed);
  const int n = 1 + Below(4, random);
  const int m = 1 + Below(3, random);
  Scenario scenario{.plant = PlainPlant(RandomDynamics(n, m, 0.9, seed)),
                    .steps = steps,
                    .warmup = steps / 5,
                    .marks = CurveMarks(steps, steps / 5, 16)};
  Plant& plant = scenario.plant;
  if (Below(2, random) == 0) plant.C = Scattered(1 + Below(3, random), n, random);
  const int p = plant.outputs();
  plant.x0 = Scattered(n, 1, random);
  plant.delay = Below(2, random) * Below(4, random);
  plant.sensor_noise = Vector::Zero(p);
  Limits limits;
  if (limited) {
    limits.u_min = Vector::Constant(m, Below(3, random) == 0 ? 0.05 : -0.4);
    if (Below(4, random) > 0) limits.u_max = Vector::Constant(m, 0.5);
    if (Below(2, random) == 0) limits.du_max = Vector::Constant(m, 0.2);
  }
  Limit(plant, limits);
  for (int step = 0; step < steps; step += 1 + Below(steps, random)) {
    scenario.costs.push_back({step, AnyCost(p, m, shape, random)});
  }
  scenario.disturbance = Gaussian(Vector::Constant(n, 0.05), Vector::Constant(n, 0.2));
  scenario.reference = Wave(Waveform::kSine, Vector::Ones(p), Vector::Constant(p, 17),
                            Scattered(p, 1, random), Vector::Zero(p));
  return scenario;
}

// The plain definition of an episode: the errors and the cost under given inputs, a column each.
struct Played {
  Matrix errors;
  double cost = 0;
};

inline Played Play(const Scenario& scenario, const Draw& draw, const Matrix& inputs) {
  const Plant& plant = scenario.plant;
  const auto input = [&](int k) { return k < 0 ? plant.u0 : Vector(inputs.col(k)); };
  Played played{Matrix(plant.outputs(), scenario.steps)};
  Vector x = plant.x0;
  for (int k = 0; k < scenario.steps; ++k) {
    const Vector e = Product(plant.C, x) - Eigen::Map<const Vector>(draw.r[k], plant.outputs());
    const Vector move = input(k) - input(k - 1);
    played.errors.col(k) = e;
    played.cost += scenario.costs[scenario.CostAt(k)].cost.Value(AsValues(e), AsValues(input(k)),
                                                                 AsValues(move));
    x = Product(plant.A, x) + Product(plant.B, input(k - plant.delay)) +
        Eigen::Map<const Vector>(draw.w[k], plant.states());
  }
  return played;
}

}  // namespace loopwise::sim
