// The numerical parts of `auto`, each against a slower and plainer way to the same answer.
#include <gtest/gtest.h>

#include "core/control/auto/design.h"
#include "core/control/auto/identify.h"
#include "core/math/box_projection.h"
#include "core/math/infinity.h"
#include "core/math/product.h"
#include "tests/core/auto_scenario.h"

namespace loopwise::adaptive {
namespace {

using trial::Between;
using trial::Gaussian;

Matrix Noise(Random& random, int rows, int columns) {
  return trial::Signal(rows, columns, [&](int, int) { return Gaussian(random); });
}

// y′ = 0.8y + 0.5u (2 steps late) + 0.3v (5 late) − 0.2d (3 late) + 1 + noise.
Record Logged(uint64_t seed, int rows) {
  Random random(seed);
  const Matrix drives = Noise(random, 3, rows + 5);
  Record record({.outputs = 1, .inputs = 2, .disturbances = 1});
  double y = 0;
  for (int t = 5; t < rows + 5; ++t) {
    y = 0.8 * y + 0.5 * drives(0, t - 2) + 0.3 * drives(1, t - 5) - 0.2 * drives(2, t - 3) + 1 +
        0.05 * Gaussian(random);
    record.Add((Vector(4) << y, drives.col(t)).finished(),
               t < 12 ? Link::kUnlearned : Link::kFollows);
  }
  return record;
}

TEST(AutoFit, IsTheGeneralisedLeastSquaresOfItsLoadUnderItsPrior) {
  const Record record = Logged(0, 120);
  for (const int load : {0, 3}) {
    const Structure structure{.load = load, .delays = {2, 5, 3}};
    const RowFacts facts(record);
    const Matrix all = Regressors(record, structure);
    const Posterior fit = *Fit(record.sizes(), Regression(record, all, structure, facts),
                               Scales(record, facts.weights));

    // A load of unknown level drops out of the rows' differences, whose covariance is tridiagonal.
    const int n = static_cast<int>(facts.weights.sum()) - 1;
    const Matrix rows = (all.rightCols(n) - all.middleCols(all.cols() - n - 1, n)).transpose();
    const double drift = kLoads[load].drift;
    Matrix covariance = (2 + drift * drift / (1 - drift)) * Matrix::Identity(n, n);
    covariance.diagonal(1).array() = covariance.diagonal(-1).array() = -1;
    const Matrix gram = Product(rows.transpose(), *Solve((1 - drift) * covariance, rows));
    const Matrix spread = *Solve(gram.bottomRightCorner(4, 4) + Matrix(fit.prior.asDiagonal()),
                                 Matrix::Identity(4, 4));
    EXPECT_TRUE(fit.model.theta.isApprox(Product(gram.topRightCorner(1, 4), spread), 1e-4)) << load;
    EXPECT_TRUE(Product(fit.model.root, fit.model.root.transpose()).isApprox(spread, 1e-4)) << load;
  }
}

TEST(AutoFit, FindsTheEffectOfEachDriveAtItsOwnDelay) {
  for (uint64_t seed = 0; seed < 3; ++seed) {
    const Model model = IdentifyLog(Logged(seed, 400))->model;
    EXPECT_TRUE(model.ProvesAll());
    EXPECT_NEAR(std::sqrt(model.variance[0]), 0.05, 0.01);
    for (const auto& [drive, delay, effect] : {std::tuple(0, 2, 0.5), {1, 5, 0.3}, {2, 3, -0.2}}) {
      const Matrix response = StepResponse(model, model.theta, drive, 60);
      EXPECT_NEAR(response(0, delay), 0, 0.02);
      EXPECT_NEAR(response(0, delay + 1), effect, 0.02);
      EXPECT_NEAR(response(0, 59), 5 * effect, 0.15);
    }
  }
}

TEST(AutoFit, FindsNoDelayThatNoAnswerShows) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    Random random(seed);
    const Matrix samples = Noise(random, 12, 30);
    Record record({.outputs = 8, .inputs = 4});
    for (const auto& sample : samples.colwise()) record.Add(sample, Link::kFollows);
    EXPECT_EQ(IdentifyLog(record)->model.structure.delays, std::vector<int>(4)) << seed;
  }
}

TEST(AutoFit, ReadsALogOfASlowSensorAtItsReports) {
  for (uint64_t seed = 0; seed < 3; ++seed) {
    Random random(seed);
    Record record({.outputs = 1, .inputs = 1});
    double y = 0, held = 0, u = 0;
    for (int t = 0; t < 1200; ++t) {
      if (t % 23 == 0) u = Gaussian(random);
      y = 0.9 * y + 0.2 * u;
      // A report is sometimes a step late.
      if (t % 4 == (t / 4 % 20 == 0 ? 1 : 0)) held = y + 0.01 * Gaussian(random);
      record.Add(Eigen::Vector2d(held, u), Link::kFollows);
    }
    const Model model = IdentifyLog(record)->model;
    EXPECT_EQ(model.structure.period, 4);
    const Matrix response = StepResponse(model, model.theta, 0, 60);
    for (const int k : {5, 10, 59}) EXPECT_NEAR(response(0, k), 2 * (1 - std::pow(0.9, k)), 0.05);
  }
}

TEST(AutoDesign, IncrementsMoveAsTheModelDoes) {
  Random random(0);
  for (const double pole : {0.0, 0.65}) {
    const Record record = Logged(1, 100);
    Model model = IdentifyLog(record)->model;
    model.structure = {.order = 2, .pole = pole, .delays = {0, 3, 0}};
    model.theta = 0.2 * Noise(random, 1, model.structure.features(model.sizes));
    Estimator estimator(model, record);
    const Increments form(model);
    const auto state = [&] {
      Vector x(form.layout().states);
      WriteState(model, estimator, estimator.filters().reading(), Vector::Zero(2), x);
      return x;
    };
    for (int k = 0; k < 10; ++k) {
      const Vector move = Noise(random, 3, 1);
      const Vector x = (Vector(state().size() + 2) << state(), move.head(2)).finished();
      const Vector expected =
          Product(form.System(model.theta), x) + form.Exogenous(model.theta).col(1) * move[2];
      estimator.Predict(model, estimator.filters().past(0) + move);
      estimator.Correct(model, Vector(estimator.expected()), Link::kUnlearned);
      EXPECT_TRUE(state().isApprox(expected, 1e-10)) << pole << " " << k;
    }
  }
}

TEST(AutoDesign, DoublingGivesTheLawOfTheBackwardRecursion) {
  Random random(0);
  for (int round = 0; round < 20; ++round) {
    const int n = 2 + round % 5;
    const int m = 1 + round % 2;
    const Matrix AB = Noise(random, n, n + m) / std::sqrt(n);
    const Matrix root = Noise(random, n + m + 1, n + m);
    const Matrix W = Product(root.transpose(), root);
    Matrix P = Matrix::Zero(n, n);
    Matrix K;
    for (int steps = 0; steps <= 16; ++steps) {
      const Matrix H = W + Product(AB.transpose(), P, AB);
      K = -*Solve(H.bottomRightCorner(m, m), H.bottomLeftCorner(m, n));
      P = Symmetrized(H.topLeftCorner(n, n) + Product(H.topRightCorner(n, m), K));
    }
    EXPECT_TRUE(SolveHorizon(AB, W, 4)->K.isApprox(K, 1e-5)) << round;
  }
  EXPECT_FALSE(SolveHorizon(trial::Rows(1, {1e200, 0}), Matrix::Identity(2, 2), 4));
}

// The dual, by minimising over one multiplier at a time.
Vector Descend(const Matrix& M, const Vector& low, const Vector& high, const Vector& caps) {
  Vector multipliers = Vector::Zero(M.rows());
  for (int sweep = 0; sweep < 3000; ++sweep) {
    for (int k = 0; k < M.rows(); ++k) {
      const double rest = M.col(k).dot(multipliers) - M(k, k) * multipliers[k];
      multipliers[k] =
          std::clamp((std::clamp(rest, low[k], high[k]) - rest) / M(k, k), -caps[k], caps[k]);
    }
  }
  return multipliers;
}

TEST(AutoPlan, TheSolverAgreesWithCoordinateDescentFromAnyWarmStart) {
  Random random(0);
  for (int round = 0; round < 10; ++round) {
    // More bounds than unknowns, so that some conflict.
    const Matrix N = Noise(random, 12, 4 + round);
    const Vector softness = Vector::Constant(12, 0.1);
    BoxProjection solver(Product(N, N.transpose()), softness);
    for (int step = 0; step < 5; ++step) {
      const Vector low = Noise(random, 12, 1);
      const Vector high = trial::Signal(12, 1, [&](int k, int) {
        return k % 4 == step % 4 ? kInfinity : low[k] + Between(random, 0, 2);
      });
      const Vector caps = trial::Signal(
          12, 1, [&](int k, int) { return k % 2 == 0 ? kInfinity : Between(random, 0, 1); });
      ASSERT_TRUE(solver.Solve(low, high, caps));
      const Vector expected = Product(N, N.transpose(), Descend(solver.M(), low, high, caps));
      EXPECT_LT((solver.values() - expected).norm(), 1e-6) << round << " " << step;
    }
    EXPECT_FALSE(solver.Solve(Vector::Constant(12, 1e308), Vector::Constant(12, kInfinity),
                              Vector::Constant(12, kInfinity)));
  }
}

}  // namespace
}  // namespace loopwise::adaptive
