#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <vector>

#include "core/math/dense.h"
#include "core/sim/catalogue.h"
#include "core/sim/clairvoyant.h"
#include "core/sim/hindsight.h"
#include "core/sim/rollout.h"
#include "tests/core/sim_scenarios.h"

namespace loopwise::sim {
namespace {

constexpr std::array kShapes{CostShape::kQuadratic, CostShape::kL1, CostShape::kHuber,
                             CostShape::kDeadBand};

Draw DrawOf(const Scenario& scenario, uint64_t seed = 0) {
  return MakeDraw(scenario, std::array{seed});
}

Optimum Best(const Scenario& scenario, const Draw& draw) {
  return Clairvoyant(scenario, kNeverStop).Solve(draw, 1)[0];
}

// The least of a quadratic cost, as one dense problem in all the inputs.
double DenseOptimum(const Scenario& scenario, const Draw& draw) {
  const int m = scenario.plant.inputs();
  const int size = m * scenario.steps;
  const auto cost = [&](int i, int j, double value) {
    Matrix inputs = Matrix::Zero(m, scenario.steps);
    inputs(i) += value;
    inputs(j) += value;
    return Play(scenario, draw, inputs).cost;
  };
  const double at_zero = cost(0, 0, 0);
  Vector at_one(size);
  Vector gradient(size);
  for (int i = 0; i < size; ++i) {
    at_one[i] = cost(i, i, 0.5);
    gradient[i] = (at_one[i] - cost(i, i, -0.5)) / 2;
  }
  Matrix hessian(size, size);
  for (int i = 0; i < size; ++i) {
    for (int j = 0; j <= i; ++j) {
      hessian(i, j) = hessian(j, i) = cost(i, j, 1) - at_one[i] - at_one[j] + at_zero;
    }
  }
  return at_zero - gradient.dot(LeastSquares(hessian, gradient).X.col(0)) / 2;
}

Scenario PaperScenario(Signal disturbance, int steps) {
  Cost cost{.Q = 20 * Matrix::Identity(2, 2), .R = Matrix::Identity(2, 2)};
  EXPECT_TRUE(Resolve(cost, 2, 2).ok());
  return {.plant = PlainPlant(*FromCatalogue("paper")),
          .costs = {{0, cost}},
          .disturbance = std::move(disturbance),
          .reference = Exosystem(Matrix{{0, 1, 0}, {-1, 1.5, 0}, {0, 0, 1}},
                                 Matrix{{1, 0, 0}, {0, 0, 1}}, Vector{{1, -2, 0.5}}),
          .steps = steps};
}

TEST(Clairvoyant, EqualsTheDenseOptimumWithDelayOutputsAndChangingWeights) {
  for (uint64_t seed = 0; seed < 30; ++seed) {
    const Scenario scenario = AnyScenario(seed, 14);
    const Draw draw = DrawOf(scenario, seed);
    const Optimum optimum = Best(scenario, draw);
    const double dense = DenseOptimum(scenario, draw);
    EXPECT_NEAR(optimum.score.total_cost, dense, 1e-7 * dense) << seed;
    EXPECT_EQ(optimum.gap, 0);
  }
}

TEST(Clairvoyant, StaysExactOnceItsGainHasSettled) {
  Scenario scenario = PaperScenario(Uniform(Vector::Zero(2), Vector::Ones(2)), 100);
  scenario.plant.delay = 1;
  const Draw draw = DrawOf(scenario);
  const double dense = DenseOptimum(scenario, draw);
  EXPECT_NEAR(Best(scenario, draw).score.total_cost, dense, 1e-4 * dense);
}

TEST(Clairvoyant, CancelsEveryErrorButTheFirstWhenInputsAreFree) {
  Scenario scenario = PaperScenario(Gaussian(Vector::Zero(2), Vector::Ones(2)), 500);
  scenario.costs[0].cost.R.setZero();
  EXPECT_NEAR(Best(scenario, DrawOf(scenario)).score.total_cost, 20 * 1.25, 1e-6);
}

TEST(Clairvoyant, StaysFiniteWhenFreeInputsMeetAnUnstableZero) {
  Scenario scenario{.plant = PlainPlant({Matrix{{0, 1}, {0, 0}}, Matrix{{0}, {1}}}), .steps = 5000};
  scenario.plant.C = Matrix{{-2, 1}};
  scenario.costs.emplace_back();
  ASSERT_TRUE(Resolve(scenario.costs[0].cost, 1, 1).ok());
  scenario.disturbance = Constant(Vector::Zero(2));
  scenario.reference = Constant(Vector::Ones(1));
  // The first error costs 1, and the zero at 2 makes a step cost (2 + 1) / (2 − 1) more.
  EXPECT_NEAR(Best(scenario, DrawOf(scenario)).score.total_cost, 4, 1e-3);
}

TEST(Clairvoyant, RecomputesTheGainsThatItHasNoRoomToKeep) {
  // The optimum is the sum of those of the separate channels, which alone keep all their gains.
  const auto optimum = [](int size) {
    const Matrix identity = Matrix::Identity(size, size);
    Cost cost{.Q = 1e-6 * identity, .R = identity};
    EXPECT_TRUE(Resolve(cost, size, size).ok());
    const Scenario scenario{.plant = PlainPlant({identity, identity}),
                            .costs = {{0, cost}},
                            .disturbance = Modulated(Vector::Ones(size), 300, 1000),
                            .reference = Constant(Vector::Ones(size)),
                            .steps = 1500};
    return Best(scenario, DrawOf(scenario)).score.total_cost;
  };
  EXPECT_NEAR(optimum(16), 16 * optimum(1), 1e-8 * optimum(1));
}

TEST(Clairvoyant, BoundsTheOptimumTightlyForEveryShapeAndLimit) {
  for (uint64_t seed = 0; seed < 64; ++seed) {
    SCOPED_TRACE(seed);
    const Scenario scenario =
        AnyScenario(seed, 150, kShapes[seed % 4], seed % 8 < 4 || seed % 4 == 0);
    const Draw draw = DrawOf(scenario, seed);
    const Optimum optimum = Best(scenario, draw);
    const double bound = optimum.score.total_cost;
    EXPECT_GT(bound, 0);
    EXPECT_LE(optimum.gap, 1e-3 * bound);
    EXPECT_NEAR(optimum.score.warmup_cost + optimum.score.late_cost, bound, 1e-9 * bound);
    EXPECT_LE(bound, BestPolicy(scenario, draw, 3, kNeverStop)->total_cost * (1 + 1e-9));
    EXPECT_LE(bound, BestLinear(scenario, draw, kNeverStop)->total_cost * (1 + 1e-9));
  }
}

TEST(Clairvoyant, GivesALaneTheSameBitsAsASeedAlone) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    const Scenario scenario = AnyScenario(seed, 200, CostShape::kQuadratic, seed % 4 == 0);
    const std::vector<Optimum> together =
        Clairvoyant(scenario, kNeverStop)
            .Solve(MakeDraw(scenario, std::array<uint64_t, 3>{5, 6, 7}), 3);
    EXPECT_EQ(together[2].score.curve, Best(scenario, DrawOf(scenario, 7)).score.curve) << seed;
  }
}

TEST(Rollout, HasTheGradientOfItsCost) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    const Scenario scenario = AnyScenario(seed, 300, kShapes[seed % 4], seed % 8 < 4);
    const Draw draw = DrawOf(scenario, seed);
    Rollout rollout(scenario, draw, draw.r.From(0), kNeverStop);
    Random random(seed);
    const int size = static_cast<int>(rollout.dynamics().A.rows());
    Matrix law = Scattered(scenario.plant.inputs(), size + draw.r.channels(), random);
    law.leftCols(size) *= 0.02;
    const Matrix nudge = 1e-7 * Scattered(law.rows(), law.cols(), random);
    const double change = rollout.Run(law + nudge).total_cost - rollout.Run(law - nudge).total_cost;
    rollout.Run(law);
    EXPECT_NEAR(2 * rollout.Gradient().cwiseProduct(nudge).sum(), change,
                1e-4 * std::abs(change) + 1e-10)
        << seed;
  }
}

TEST(Hindsight, RanksThePoliciesUnderTheirClassesOnThePapersPlant) {
  const auto mean_costs = [](const Signal& disturbance) {
    const Scenario scenario = PaperScenario(disturbance, 10'000);
    const Draw draw = DrawOf(scenario);
    return std::array{Best(scenario, draw).score.total_cost / scenario.steps,
                      BestPolicy(scenario, draw, 5, kNeverStop)->total_cost / scenario.steps,
                      BestLinear(scenario, draw, kNeverStop)->total_cost / scenario.steps};
  };
  // Both classes can cancel a constant, and neither can foresee white noise.
  const auto constant = mean_costs(Constant(Vector::Ones(2)));
  for (const double cost : constant) EXPECT_NEAR(cost, 7.40, 0.01);
  const auto white = mean_costs(Gaussian(Vector::Zero(2), Vector::Constant(2, 0.1)));
  EXPECT_NEAR(white[0], 4.52, 0.03);
  EXPECT_NEAR(white[1], white[0] + 0.41, 0.02);
  EXPECT_NEAR(white[2], white[1], 0.005);
  // Only a memory of disturbances can cancel a sine.
  const auto sine = mean_costs(Wave(Waveform::kSine, Vector::Ones(2), Vector::Constant(2, 25),
                                    Vector::Zero(2), Vector::Zero(2)));
  EXPECT_NEAR(sine[1], sine[0], 0.01);
  EXPECT_GT(sine[2], 2 * sine[0]);
}

TEST(Hindsight, TrueLqrSettlesOnAConstantReference) {
  Scenario scenario = PaperScenario(Constant(Vector::Zero(2)), 200);
  scenario.reference = Constant(Vector{{3, -1}});
  scenario.plant.delay = 2;
  scenario.warmup = 100;
  EXPECT_LT(TrueLqr(scenario, DrawOf(scenario), kNeverStop)->max_error, 1e-12);
}

TEST(Hindsight, HasNoLawForAPlantThatCannotBeStabilised) {
  Scenario scenario = PaperScenario(Constant(Vector::Ones(2)), 50);
  scenario.plant = PlainPlant({Matrix{{2, 0}, {0, 0.5}}, Matrix{{0, 0}, {1, 1}}});
  EXPECT_FALSE(BestLinear(scenario, DrawOf(scenario), kNeverStop));
  EXPECT_FALSE(TrueLqr(scenario, DrawOf(scenario), kNeverStop));
}

}  // namespace
}  // namespace loopwise::sim
