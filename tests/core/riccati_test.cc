// The Riccati solver, and the dense algebra under it.
#include "core/math/riccati.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "core/math/dense.h"
#include "core/math/h_infinity.h"
#include "core/math/product.h"
#include "tests/core/allocations.h"
#include "tests/core/classic_rig.h"

namespace loopwise::rig {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
const Matrix kIntegratorA = Rows({{1, 1}, {0, 1}});
const Matrix kLastState = Rows({{0}, {1}});

Matrix Scalar(double value) { return Eye(1, value); }

Matrix Rotation(double angle) {
  return Rows({{std::cos(angle), -std::sin(angle)}, {std::sin(angle), std::cos(angle)}});
}

// A problem, and the same one in other units.
struct Lq {
  Matrix A, B, Q, R;

  absl::StatusOr<RiccatiSolution> Solve() const { return SolveRiccati(A, B, Q, R); }
  Lq In(const Matrix& T) const {
    const Matrix back = loopwise::Solve(T, Eye(T.rows())).value();
    return {Product(T, A, back), Product(T, B), Symmetrized(Product(back.transpose(), Q, back)), R};
  }
};

Matrix RandomUnits(Random& random, Eigen::Index n) {
  Matrix T = Eye(n);
  for (Eigen::Index i = 0; i < n; ++i) T(i, i) = std::pow(10, 12 * random.Uniform() - 6);
  return T;
}

Lq RandomProblem(Random& random, int n, int m, double price) {
  const Matrix C = NormalMatrix(random, n, n);
  return {NormalMatrix(random, n, n) * (1.2 / std::sqrt(n)), NormalMatrix(random, n, m),
          Product(C.transpose(), C), Eye(m, price)};
}

// From the equation as it is usually written, and not as the solver has it.
double Residual(const Lq& p, const Matrix& X) {
  const Matrix coupling = Product(p.B.transpose(), X, p.A);
  const Matrix K = Solve(p.R + Product(p.B.transpose(), X, p.B), coupling).value();
  const Matrix right = Product(p.A.transpose(), X, p.A) - Product(coupling.transpose(), K) + p.Q;
  return Distance(right, X) / std::max(1.0, X.norm());
}

TEST(Dense, SolvesSystemsOfEverySizeAroundTheBlock) {
  Random random(1);
  for (int n = 0; n <= 35; ++n) {
    const Matrix A = NormalMatrix(random, n, n);
    const Matrix X = NormalMatrix(random, n, n % 5);
    EXPECT_LT(Distance(Solve(A, Product(A, X)).value(), X), 1e-9) << n;
    const Matrix P = Product(A.transpose(), A) + Eye(n);
    const Matrix L = Cholesky(P).value();
    EXPECT_LT(Distance(Product(L, L.transpose()), P), 1e-11) << n;
  }
}

TEST(Dense, RefusesSingularAndIndefiniteSystems) {
  EXPECT_FALSE(Solve(Rows({{1, 2}, {2, 4}}), Eye(2)));
  EXPECT_FALSE(Solve(Rows({{1, kNan}, {2, 4}}), Eye(2)));
  EXPECT_FALSE(Cholesky(Rows({{1, 2}, {2, 1}})));
  EXPECT_FALSE(Cholesky(Rows({{1, 0}, {0, std::nan("")}})));
  EXPECT_FALSE(Cholesky(Rows({{HUGE_VAL, 0}, {0, 1}})));
  EXPECT_TRUE(Cholesky(Matrix()));
}

TEST(Dense, LeastSquaresFindsTheRankAndTheShortestAnswer) {
  Random random(2);
  const Matrix left = NormalMatrix(random, 7, 3);
  const Matrix right = NormalMatrix(random, 3, 5);
  const Matrix A = Product(left, right);
  const auto [inverse, rank] = LeastSquares(A, Eye(7));
  EXPECT_EQ(rank, 3);
  // The Moore–Penrose conditions.
  EXPECT_LT(Distance(Product(A, inverse, A), A), 1e-12);
  EXPECT_LT(Distance(Product(inverse, A, inverse), inverse), 1e-12);
  EXPECT_LT(Distance(Product(A, inverse).transpose(), Product(A, inverse)), 1e-12);
  EXPECT_LT(Distance(Product(inverse, A).transpose(), Product(inverse, A)), 1e-12);
  EXPECT_EQ(LeastSquares(Eye(2, 0), Eye(2)).rank, 0);
}

TEST(Dense, SpectraAreRightInAnyUnits) {
  Random random(3);
  const Lq problem = RandomProblem(random, 6, 1, 1);
  EXPECT_NEAR(SpectralRadius(problem.In(RandomUnits(random, 6)).A), SpectralRadius(problem.A),
              1e-12);
  EXPECT_NEAR(std::abs(Eigenvalues(Rotation(0.5))[0].imag()), std::sin(0.5), 1e-15);
  EXPECT_NEAR(SpectralNorm(kIntegratorA), (1 + std::sqrt(5)) / 2, 1e-15);
  EXPECT_LT(Distance(SymmetricEigen(Rows({{2, 1}, {1, 2}})).values, List({1, 3})), 1e-15);
  EXPECT_TRUE(std::isinf(SpectralRadius(Scalar(kNan))));
}

TEST(Dense, ExponentialKeepsSlowModesBesideFastOnes) {
  EXPECT_LT(Distance(Exponential(Rows({{0, -20}, {20, 0}})), Rotation(20)), 1e-13);
  EXPECT_NEAR(Exponential(Rows({{-1e9, 0}, {0, -1e-3}}))(1, 1), std::exp(-1e-3), 1e-15);
  EXPECT_FALSE(Exponential(Scalar(1e308)).allFinite());
}

TEST(Allocations, AreCounted) {
  EXPECT_GE(CountAllocations([] { EXPECT_EQ(Eye(3).size(), 9); }), 1);
}

TEST(Riccati, SolvesANilpotentPlant) {
  const auto solution = SolveRiccati(Rows({{0, 1}, {0, 0}}), kLastState, Eye(2), Eye(1)).value();
  EXPECT_LT(Distance(solution.X, Rows({{1, 0}, {0, 2}})), 1e-15);
  EXPECT_LT(solution.K.norm(), 1e-15);
}

TEST(Riccati, StabilisesAnUnstableModeThatCostsNothing) {
  EXPECT_NEAR(SolveRiccati(Scalar(2), Eye(1), Scalar(0), Eye(1)).value().K(0), 1.5, 1e-14);
}

TEST(Riccati, TakesASingularR) {
  const auto solution = SolveRiccati(Scalar(2), Eye(1), Eye(1), Scalar(0)).value();
  EXPECT_NEAR(solution.X(0), 1, 1e-15);
  EXPECT_NEAR(solution.K(0), 2, 1e-15);
}

TEST(Riccati, KeepsSmallEntriesBesideHugeOnes) {
  const Matrix X = SolveRiccati(Rows({{0, 1e6}, {0, 0}}), kLastState, Eye(2), Eye(1)).value().X;
  EXPECT_NEAR(X(0, 0), 1, 1e-12);
  EXPECT_NEAR(X(1, 1), 1e12 + 1, 1e-3);
}

TEST(Riccati, TakesWeightsThatAreSymmetricButForRounding) {
  const auto solve = [](const Matrix& Q) {
    return SolveRiccati(kIntegratorA, kLastState, Q, Eye(1));
  };
  EXPECT_LT(Distance(solve(Eye(2)).value().K, Rows({{0.4220824404, 1.2439288539}})), 1e-10);
  EXPECT_LT(Distance(solve(Rows({{1e4, -100}, {-100, 1}})).value().K,
                     Rows({{0.9898118419, 1.9897138692}})),
            1e-10);
  EXPECT_EQ(Message(solve(Rows({{2, 1}, {1 + 4e-16, 2}}))), "ok");
  EXPECT_THAT(Message(solve(Rows({{2, 1}, {0, 2}}))), StartsWith("Q: it must be symmetric"));
}

TEST(Riccati, NamesEachFailureInAnyUnitsAndCoordinates) {
  const std::pair<Lq, std::string> failures[] = {
      {{Rows({{2, 0}, {0, 0.5}}), kLastState, Eye(2), Eye(1)}, "no input reaches its mode at 2"},
      {{Rows({{1, 0}, {0, 0.5}}), kLastState, Eye(2), Eye(1)}, "no input reaches its mode at 1"},
      {{Eye(2, 1.5), Rows({{1}, {1}}), Eye(2), Eye(1)}, "no input reaches its mode at 1.5"},
      {{1.25 * Rotation(std::atan2(3, 4)), Rows({{0}, {0}}), Eye(2), Eye(1)}, "at 1 ± 0.75i"},
      {{Rows({{1, 0}, {0, 0.5}}), Eye(2), Rows({{0, 0}, {0, 1}}), Eye(2)}, "not detectable"},
      {{kIntegratorA, kLastState, Rows({{0, 0}, {0, 1}}), Eye(1)}, "not detectable"},
      {{Rotation(1), Eye(2), Eye(2, 0), Eye(2)}, "not detectable"},
      {{kIntegratorA, Rows({{0, 0}, {1, 2}}), Eye(2), Eye(2, 0)}, "R: R + BᵀXB is singular"},
  };
  Random random(4);
  for (const auto& [problem, cause] : failures) {
    EXPECT_THAT(Message(problem.Solve()), HasSubstr(cause));
    for (int trial = 0; trial < 40; ++trial) {
      const Matrix T = Product(RandomUnits(random, 2), Rotation(trial % 2 * random.Uniform()));
      EXPECT_THAT(Message(problem.In(T).Solve()), HasSubstr(cause)) << trial;
    }
  }
  EXPECT_THAT(Message(SolveRiccati(Eye(1), Eye(1), Scalar(0), Eye(1))),
              HasSubstr("no stabilising solution"));
  EXPECT_EQ(Message(SolveRiccati(Rows({{0.5, 0}, {0, 2}}), kLastState, Eye(2), Eye(1))), "ok");
}

TEST(Riccati, NamesMalformedMatrices) {
  EXPECT_THAT(Message(SolveRiccati(Eye(2), Eye(3), Eye(2), Eye(3))),
              AllOf(StartsWith("B:"), HasSubstr("(3, 3)"), HasSubstr("(2, 3)")));
  EXPECT_THAT(Message(SolveRiccati(Scalar(kNan), Eye(1), Eye(1), Eye(1))), StartsWith("A:"));
  EXPECT_THAT(Message(SolveRiccati(Matrix(), Matrix(), Matrix(), Matrix())), StartsWith("A:"));
}

TEST(Riccati, IsAccurateAndStabilisingAtAnyPrice) {
  Random random(5);
  for (int trial = 0; trial < 300; ++trial) {
    const int n = 1 + trial % 10;
    const double price = trial % 7 == 0 ? 0 : std::pow(10, 12 * random.Uniform() - 8);
    const Lq problem = RandomProblem(random, n, 1 + trial % 3 % n, price);
    const auto solution = problem.Solve();
    ASSERT_EQ(Message(solution), "ok") << trial;
    EXPECT_LT(Residual(problem, solution->X), 1e-12) << trial;
    EXPECT_EQ(Distance(solution->X, solution->X.transpose()), 0);
    EXPECT_GT(SymmetricEigen(solution->X).values[0], 0);
    EXPECT_LT(SpectralRadius(problem.A - Product(problem.B, solution->K)), 1);
  }
}

TEST(Riccati, MirrorsTheUnstableModesWhenInputsAreVeryDear) {
  Random random(10);
  for (int trial = 0; trial < 500; ++trial) {
    Lq problem = RandomProblem(random, 2 + trial % 9, 1 + trial % 2, std::pow(10, 13 + trial % 7));
    problem.A *= 1.3;
    const auto solution = problem.Solve();
    ASSERT_EQ(Message(solution), "ok") << trial;
    double mirrored = 0;
    for (const auto mode : Eigenvalues(problem.A)) {
      mirrored = std::max(mirrored, std::min(std::abs(mode), 1 / std::abs(mode)));
    }
    EXPECT_NEAR(SpectralRadius(problem.A - Product(problem.B, solution->K)), mirrored, 1e-5)
        << trial;
  }
}

TEST(Riccati, GivesTheSameGainInAnyUnits) {
  Random random(6);
  for (int trial = 0; trial < 300; ++trial) {
    const int n = 2 + trial % 7;
    Lq problem = RandomProblem(random, n, 1 + trial % 2, trial % 3 == 0 ? 0 : 1);
    if (trial % 3 == 1) problem.Q.setZero();
    const Matrix T = RandomUnits(random, n);
    const auto plain = problem.Solve();
    const auto scaled = problem.In(T).Solve();
    ASSERT_EQ(Message(plain), "ok") << trial;
    ASSERT_EQ(Message(scaled), "ok") << trial;
    EXPECT_LT(Distance(Product(scaled->K, T), plain->K), 1e-8 * (1 + plain->K.norm())) << trial;
  }
}

TEST(Riccati, TakesACrossTerm) {
  Random random(7);
  const Lq problem = RandomProblem(random, 4, 2, 1);
  // With u = v + Lx, the problem in v has a cross term, and the gain K + L.
  const Matrix L = NormalMatrix(random, 2, 4);
  const auto moved = SolveRiccati(problem.A + Product(problem.B, L), problem.B,
                                  problem.Q + Product(L.transpose(), L), problem.R, L.transpose());
  EXPECT_LT(Distance(moved.value().K, problem.Solve().value().K + L), 1e-12);
}

TEST(Riccati, EndsOnAnyValues) {
  const double values[] = {0, 1, -1, 0.5, 2, 1e-308, 1e308, -1e308, 1e150, 1e-150};
  Random random(8);
  const auto draw = [&](int rows, int columns) {
    Matrix M(rows, columns);
    for (Eigen::Index i = 0; i < M.size(); ++i) M(i) = values[random.Next() % std::size(values)];
    return M;
  };
  for (int trial = 0; trial < 2000; ++trial) {
    const int n = 1 + trial % 3;
    const Lq problem{draw(n, n), draw(n, 1), Symmetrized(draw(n, n)), draw(1, 1)};
    const auto solution = problem.Solve();
    EXPECT_TRUE(!solution.ok() || (solution->X.allFinite() && solution->K.allFinite()));
  }
}

TEST(Lyapunov, SolvesStablePlantsOnly) {
  const Matrix A = Rows({{0.9, 100}, {0, -0.99}});
  const Matrix X = SolveLyapunov(A, Eye(2)).value();
  EXPECT_LT(Distance(Product(A.transpose(), X, A) + Eye(2), X), 1e-13 * X.norm());
  EXPECT_THAT(Message(SolveLyapunov(Rotation(1), Eye(2))), StartsWith("A: it is not stable"));
}

// The largest gain from w to the square root of the cost, over a grid of frequencies.
double PeakGain(const DisturbedPlant& plant, const Matrix& K) {
  const Eigen::Index n = plant.A.rows();
  const Matrix closed = plant.A - Product(plant.B, K);
  const Matrix root = Cholesky(plant.Q + Product(K.transpose(), plant.R, K)).value().transpose();
  double peak = 0;
  for (int k = 0; k <= 400; ++k) {
    // Complex numbers are written as 2 × 2 blocks.
    const double angle = std::numbers::pi * k / 400;
    Matrix resolvent(2 * n, 2 * n);
    resolvent << Eye(n, std::cos(angle)) - closed, Eye(n, -std::sin(angle)),
        Eye(n, std::sin(angle)), Eye(n, std::cos(angle)) - closed;
    Matrix weight = Eye(2 * n, 0);
    weight.topLeftCorner(n, n) = weight.bottomRightCorner(n, n) = root;
    peak = std::max(peak, SpectralNorm(Product(weight, Solve(resolvent, Eye(2 * n)).value())));
  }
  return peak;
}

TEST(HInfinity, FindsTheLevelOfThePapersPlant) {
  const DisturbedPlant plant{kIntegratorA, Eye(2), Eye(2), Eye(2, 20), Eye(2), Eye(2, 0)};
  EXPECT_NEAR(SmallestLevel(plant).value(), 4.756, 1e-3);
  EXPECT_FALSE(GainOfLevel(plant, 1.5));
}

TEST(HInfinity, TheClosedLoopMeetsItsLevelAndNoLowerOne) {
  Random random(9);
  for (int trial = 0; trial < 24; ++trial) {
    const int n = 1 + trial % 4;
    const int m = 1 + trial % 3 % n;
    const Lq p = RandomProblem(random, n, m, trial % 5 == 0 ? 0 : 1);
    const DisturbedPlant plant{p.A, p.B, Eye(n), p.Q + Eye(n), p.R, Matrix::Zero(n, m)};
    const double smallest = SmallestLevel(plant).value();
    const double peak = PeakGain(plant, GainOfLevel(plant, 1.01 * smallest).value());
    EXPECT_LE(peak, 1.01 * smallest) << trial;
    EXPECT_GE(peak, 0.998 * smallest) << trial;
  }
}

}  // namespace
}  // namespace loopwise::rig
