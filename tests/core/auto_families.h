// Families of random plants.
#pragma once

#include "core/math/riccati.h"
#include "tests/core/auto_plants.h"

namespace loopwise::trial {

inline constexpr std::array<std::string_view, 11> kFamilies = {
    "stable",  "slow",    "integrating", "unstable",     "resonant",  "non_minimum_phase",
    "delayed", "coupled", "more_inputs", "fewer_inputs", "full_state"};

// Stages in series, in continuous time with a step as the unit.
struct Chain {
  // Appends ẋ = a·x + b·(the output so far), whose output is c·x.
  void Then(const Matrix& a, const Vector& b, const Matrix& c) {
    const auto n = A.rows();
    const auto size = n + a.rows();
    A.conservativeResizeLike(Matrix::Zero(size, size));
    B.conservativeResizeLike(Matrix::Zero(size, 1));
    A.bottomRightCorner(a.rows(), a.rows()) = a;
    for (int i = 0; i < a.rows(); ++i) {
      if (n == 0) B(i, 0) = b[i];
      if (n > 0) A.row(n + i).head(n) = b[i] * C;
    }
    C = Matrix::Zero(1, size);
    C.rightCols(a.rows()) = c;
  }
  void Lag(double time) { Then(Column({-1 / time}), Column({1 / time}), Column({1})); }
  // (1 + lead·s) / (s²/ω² + 2ζs/ω + 1).
  void Pair(double omega, double zeta, double lead = 0) {
    Then(Rows(2, {0, 1, -omega * omega, -2 * zeta * omega}), Column({0, omega * omega}),
         Rows(1, {1, lead}));
  }

  Matrix A, B, C;
};

// Each input reaches each output through a lag of its own. The references are within reach.
inline Scenario Coupled(Random& random, int ny, int m) {
  Matrix gains;
  do {
    gains = Signal(ny, m, [&](int i, int j) { return i == j ? 1 : Between(random, -0.9, 0.9); });
  } while (SymmetricEigen(ny < m ? Matrix(gains.lazyProduct(gains.transpose()))
                                 : Matrix(gains.transpose().lazyProduct(gains)))
               .values[0] < 0.1);
  const double time = LogBetween(random, 4, 30);
  Matrix A = Matrix::Zero(ny * m, ny * m), B = Matrix::Zero(ny * m, m),
         C = Matrix::Zero(ny, ny * m);
  for (int k = 0; k < ny * m; ++k) {
    A(k, k) = -LogBetween(random, 0.4, 2.5) / time;
    B(k, k % m) = -A(k, k) * gains(k / m, k % m);
    C(k / m, k) = 1;
  }
  const Matrix reference = gains.lazyProduct(Setpoints(Vector::Zero(m), 1, 150));
  const double range = LogBetween(random, 3, 8);
  return {Sampled(A, B, 1),
          Vector::Zero(ny * m),
          C,
          reference,
          LoadSteps(Between(random, 0.05, 0.2), 230, m),
          LogBetween(random, 0.002, 0.02),
          static_cast<int>(Between(random, 0, 3)),
          Process(ny, Vector::Zero(m), -range, range, LogBetween(random, 0.03, 1))};
}

// Lightly damped or slightly unstable modes, all measured, shaken by noise and held at zero.
inline Scenario FullState(Random& random, int n, int m) {
  Matrix A = Signal(n, n, [&](int, int) { return 0.1 / std::sqrt(n) * Gaussian(random); });
  A = (A - 0.7 * A.transpose()).eval();
  A.diagonal().array() -= Between(random, 0, 0.05);
  const Matrix B = Signal(n, m, [&](int, int) { return 0.1 * Gaussian(random); });
  const auto [Ad, Bd] = sim::Discretize({A, B}, 1);
  const Matrix I = Matrix::Identity(n, n);
  Scenario scenario{Linear(Ad, Bd, I),
                    Vector::Zero(n),
                    I,
                    Matrix::Zero(n, kSteps),
                    [n](Random& gusts, int steps) {
                      return Signal(n, steps, [&](int, int) { return 0.03 * Gaussian(gusts); });
                    },
                    0.002,
                    0,
                    Process(n, Vector::Zero(m), -4, 4, 0)};
  scenario.problem.cost.R = LogBetween(random, 0.05, 1) * Matrix::Identity(m, m);
  scenario.gain = SolveRiccati(Ad, Bd, I, scenario.problem.cost.R)->K;
  return scenario;
}

inline Scenario PlainPlant(std::string_view family, uint64_t number) {
  Random random(number, std::ranges::find(kFamilies, family) - kFamilies.begin());
  const int coin = static_cast<int>(number % 2);
  if (family == "coupled") return Coupled(random, 2 + coin, 2 + coin);
  if (family == "more_inputs") return Coupled(random, 1 + coin, 2 + coin);
  if (family == "fewer_inputs") return Coupled(random, 2 + coin, 1 + coin);
  if (family == "full_state") return FullState(random, 4 + static_cast<int>(number % 5), 2 + coin);

  Chain chain;
  double time = family == "slow" ? LogBetween(random, 60, 300) : LogBetween(random, 3, 40);
  int delay = static_cast<int>(Between(random, 0, 2.5));
  if (family == "integrating") {
    chain.Then(Column({0}), Column({1 / time}), Column({1}));
  } else if (family == "unstable") {
    time = LogBetween(random, 12, 60);
    delay /= 2;
    chain.Then(Column({1 / time}), Column({1 / time}), Column({1}));
  } else if (family == "resonant") {
    const double omega = LogBetween(random, 0.1, 1);
    chain.Pair(omega, LogBetween(random, 0.02, 0.3));
    if (number % 3 == 0) chain.Pair(omega * Between(random, 1.8, 3), 0.05);
    time = 2 / omega;
  } else if (family == "non_minimum_phase") {
    time = LogBetween(random, 3, 20);
    chain.Pair(1 / time, Between(random, 0.7, 1.3), -time * LogBetween(random, 0.3, 2));
  } else {
    chain.Lag(time);
  }
  if (family == "delayed") delay = static_cast<int>(LogBetween(random, 5, 51));
  if (coin == 1) chain.Lag(time * Between(random, 0.1, family == "unstable" ? 0.25 : 0.8));
  if (family == "stable" && number % 4 == 3) chain.Lag(time * Between(random, 0.1, 0.5));
  const double range = LogBetween(random, 3, 10);
  const int hold = std::clamp(static_cast<int>(4 * (time + delay)), 120, 600);
  return {Sampled(chain.A, random.Sign() * chain.B, 1),
          Vector::Zero(chain.A.rows()),
          chain.C,
          Setpoints(Column({0}), 1, hold),
          LoadSteps(Between(random, 0.05, 0.2), hold * 3 / 2 + 7),
          LogBetween(random, 0.002, 0.02),
          delay,
          Process(1, Column({0}), -range, range, LogBetween(random, 0.03, 1))};
}

// A third of them have loads that ramp. A quarter of those that are slow enough have a slow sensor.
inline Scenario RandomPlant(std::string_view family, uint64_t number) {
  Scenario scenario = PlainPlant(family, number);
  if (family == "full_state") return scenario;
  Random random(number, kFamilies.size());
  if (number % 3 == 2)
    scenario.load = Ramped(scenario.load, static_cast<int>(Between(random, 20, 150)));
  if (random.Uniform() < 0.25 && family != "resonant" && family != "unstable")
    scenario.report = static_cast<int>(Between(random, 2, 6));
  return scenario;
}

}  // namespace loopwise::trial
