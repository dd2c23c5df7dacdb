// Plants from process and motion control, and the tracking paper's example.
#pragma once

#include <array>
#include <string_view>

#include "tests/core/auto_scenario.h"

namespace loopwise::trial {

inline constexpr int kSteps = 3000;

// A setpoint that jumps every `hold` steps, within `swing` of `centre`.
inline Matrix Setpoints(const Vector& centre, double swing, int hold, int steps = kSteps) {
  static constexpr std::array kLevels = {
      0.25,   0.794,  0.551,  -0.55,  -0.4,   0.747,  -0.989, 0.642,  0.594, -0.064,
      -0.394, -0.443, -0.49,  -0.11,  0.009,  0.107,  0.991,  0.585,  0.244, 0.978,
      -0.569, -0.68,  0.225,  -0.912, -0.929, 0.03,   -0.068, 0.834,  0.258, 0.028,
      -0.006, -0.505, -0.976, -0.615, 0.384,  -0.599, -0.261, -0.993, 0.66,  -0.691};
  const int rows = static_cast<int>(centre.size());
  return Signal(rows, steps, [&](int i, int k) {
    return centre[i] + swing * kLevels[(k / hold * rows + i) % kLevels.size()];
  });
}

// One Runge–Kutta step of ẋ = rate(x, u, load).
template <size_t N, typename Rate>
Dynamics Integrated(double period, Rate rate) {
  return [=](const double* x, const double* u, const double* load, int, double* next) {
    std::array<double, N> slope{}, at{};
    std::copy_n(x, N, next);
    for (const auto& [lead, weight] : {std::pair{0.0, 1}, {0.5, 2}, {0.5, 2}, {1.0, 1}}) {
      for (size_t i = 0; i < N; ++i) at[i] = x[i] + lead * period * slope[i];
      slope = rate(at, u, load);
      for (size_t i = 0; i < N; ++i) next[i] += period * weight / 6 * slope[i];
    }
  };
}

// Johansson's four tanks. With `inverse`, most of each pump's flow goes the long way round.
inline Scenario Tanks(bool inverse) {
  const std::array<double, 4> valves =
      inverse ? std::array{0.43, 0.34, 3.14, 3.29} : std::array{0.7, 0.6, 3.33, 3.35};
  const auto rate = [valves](const std::array<double, 4>& h, const double* u, const double* load) {
    const auto out = [&](int i) {
      return (i % 2 == 0 ? 0.071 : 0.057) * std::sqrt(2 * 981 * std::max(h[i], 0.0));
    };
    const auto pump = [&](int j) { return valves[2 + j] * std::max(u[j] + load[j], 0.0); };
    return std::array{
        (out(2) + valves[0] * pump(0) - out(0)) / 28, (out(3) + valves[1] * pump(1) - out(1)) / 32,
        ((1 - valves[1]) * pump(1) - out(2)) / 28, ((1 - valves[0]) * pump(0) - out(3)) / 32};
  };
  const Vector x0 =
      inverse ? Column({12.44, 13.17, 4.73, 4.99}) : Column({12.26, 12.78, 1.63, 1.41});
  return {Integrated<4>(5, rate),
          x0,
          Matrix::Identity(2, 4),
          Setpoints(x0.head(2), inverse ? 1 : 1.5, inverse ? 300 : 200),
          LoadSteps(0.2, 330, 2),
          0.02,
          0,
          Process(2, Vector::Constant(2, inverse ? 3.15 : 3), 0, 10, 0.1)};
}

inline Scenario Motor() {
  return {Sampled(Rows(2, {-0.5, 500, -20, -400}), Column({0, 400}), 0.002),
          Vector::Zero(2),
          Rows(1, {1, 0}),
          Setpoints(Column({200}), 150, 150),
          LoadSteps(2, 230),
          0.5,
          0,
          Process(1, Column({0}), -24, 24, 10)};
}

inline Scenario DeadTime() {
  return {Sampled(Column({-0.05}), Column({0.1}), 1),
          Column({60}),
          Column({1}),
          Setpoints(Column({80}), 15, 150),
          LoadSteps(3, 230),
          0.1,
          8,
          Process(1, Column({30}), 0, 100, 1)};
}

inline Scenario InverseResponse() {
  return {Sampled(Rows(2, {0, 1, -1, -2}), Column({0, 1}), 0.25),
          Vector::Zero(2),
          Rows(1, {1, -1.5}),
          Setpoints(Column({0}), 1, 120),
          LoadSteps(0.2, 230),
          0.01,
          0,
          Process(1, Column({0}), -5, 5, 0.5)};
}

// Wood and Berry's distillation column: four lags, then the last seven inputs.
inline Scenario DistillationColumn() {
  const auto advance = [](const double* x, const double* u, const double* load, int, double* next) {
    static constexpr std::array kGain = {12.8, -18.9, 6.6, -19.4};
    static constexpr std::array kLate = {1, 3, 7, 3};
    static const std::array kPole = {std::exp(-1 / 16.7), std::exp(-1 / 21.0), std::exp(-1 / 10.9),
                                     std::exp(-1 / 14.4)};
    for (int i = 0; i < 4; ++i) {
      next[i] = kPole[i] * x[i] + (1 - kPole[i]) * kGain[i] * x[2 + 2 * kLate[i] + i % 2];
    }
    for (int j = 0; j < 2; ++j) next[4 + j] = u[j] + load[j];
    std::copy_n(x + 4, 12, next + 6);
  };
  return {advance,
          Vector::Zero(18),
          Signal(2, 18, [](int i, int k) { return k / 2 == i ? 1 : 0; }),
          Setpoints(Vector::Zero(2), 1, 150),
          LoadSteps(0.02, 230, 2),
          0.01,
          0,
          Process(2, Vector::Zero(2), -1, 1, 10)};
}

inline Scenario Room() {
  const auto [A, B] =
      sim::Discretize({Rows(2, {-1.2, 1, 0.1, -0.12}), Rows(2, {2, 0.2, 0, 0.02})}, 0.25);
  const auto weather = [](Random& random, int steps) {
    return Signal(1, steps, [&](int, int k) {
      const double day = 2 * std::numbers::pi * k / 96;
      return 5 + 6 * std::sin(day) + 3 * std::sin(day / 6.3) + 0.3 * Gaussian(random);
    });
  };
  return {Linear(A, B.col(0), B.col(1)),
          Column({18, 16}),
          Rows(1, {1, 0}),
          Signal(1, kSteps, [](int, int k) { return k % 96 > 28 && k % 96 < 88 ? 21 : 19; }),
          weather,
          0.03,
          0,
          Process(1, Column({2}), 0, 8, 0.05)};
}

inline Scenario Pendulum() {
  const auto rate = [](const std::array<double, 2>& x, const double* u, const double* load) {
    return std::array{x[1], 9.81 * std::sin(x[0]) - 0.1 * x[1] + u[0] + load[0]};
  };
  return {Integrated<2>(0.02, rate),
          Column({0.02, 0}),
          Rows(1, {1, 0}),
          Signal(1, kSteps, [](int, int k) { return 0.3 * std::sin(0.04 * k); }),
          LoadSteps(0.5, 230),
          2e-4,
          0,
          Process(1, Column({0}), -20, 20, 1e-4)};
}

inline Scenario LateServo() {
  return {
      Sampled(Rows(2, {0, 1, 0, -0.2}), Column({0, 1}), 0.05),
      Vector::Zero(2),
      Rows(1, {1, 0}),
      Signal(1, kSteps, [](int, int k) { return std::sin(0.05 * k) + 0.3 * std::sin(0.13 * k); }),
      LoadSteps(0.3, 230),
      1e-3,
      2,
      Process(1, Column({0}), -10, 10, 1e-2)};
}

// The gain triples at step 700, and changes sign at step 1400.
inline Scenario Changing() {
  const auto advance = [](const double* x, const double* u, const double* load, int k,
                          double* next) {
    next[0] = 0.9 * x[0] + (k < 700 ? 0.1 : k < 1400 ? 0.3 : -0.2) * (u[0] + load[0]);
  };
  return {advance,
          Column({0}),
          Column({1}),
          Setpoints(Column({0}), 1, 100),
          LoadSteps(0.1, 230),
          0.01,
          0,
          Process(1, Column({0}), -5, 5, 0.1)};
}

// A resonance that stays at one setpoint for 9,000 steps.
inline Scenario Quiet() {
  Matrix reference = Setpoints(Column({0}), 1, 100, 10000);
  reference.middleCols(300, 9000).setConstant(0.5);
  return {Sampled(Rows(2, {0, 1, -4, -0.4}), Column({0, 4}), 0.1),
          Vector::Zero(2),
          Rows(1, {1, 0}),
          reference,
          LoadSteps(0, 10000),
          0.005,
          0,
          Process(1, Column({0}), -5, 5, 0.1)};
}

// An airliner's speed and rate of climb, under its elevator and its thrust.
inline Scenario Airliner() {
  const Matrix A = Rows(
      4, {-0.003, 0.039, 0, -0.322, -0.065, -0.319, 7.74, 0, 0.02, -0.101, -0.429, 0, 0, 0, 1, 0});
  return {Sampled(A, Rows(4, {0.01, 1, -0.18, -0.04, -1.16, 0.598, 0, 0}), 0.5),
          Vector::Zero(4),
          Rows(2, {1, 0, 0, 0, 0, -1, 0, 7.74}),
          Setpoints(Vector::Zero(2), 10, 150),
          LoadSteps(0.1, 230, 2),
          0.05,
          0,
          Process(2, Vector::Zero(2), -5, 5, 3)};
}

// A fighter's angles of attack and pitch, under its elevator and flaps. Left alone, it diverges.
inline Scenario Fighter() {
  const Matrix A = Rows(4, {-0.0151, -60.5651, 0, -32.174, -0.0001, -1.3411, 0.9929, 0, 0.00018,
                            43.2541, -0.86939, 0, 0, 0, 1, 0});
  return {Sampled(A, Rows(4, {-2.516, -13.136, -0.1689, -0.2514, -17.251, -1.5766, 0, 0}), 0.02),
          Vector::Zero(4),
          Rows(2, {0, 1, 0, 0, 0, 0, 0, 1}),
          Setpoints(Vector::Zero(2), 1, 200),
          LoadSteps(0.2, 330, 2),
          0.003,
          0,
          Process(2, Vector::Zero(2), -25, 25, 0.01)};
}

inline std::vector<std::pair<std::string_view, Scenario>> NamedPlants() {
  return {{"tanks", Tanks(false)},
          {"motor", Motor()},
          {"dead_time", DeadTime()},
          {"inverse_response", InverseResponse()},
          {"column", DistillationColumn()},
          {"room", Room()},
          {"pendulum", Pendulum()},
          {"late_servo", LateServo()},
          {"changing", Changing()},
          {"quiet", Quiet()},
          {"inverse_tanks", Tanks(true)},
          {"airliner", Airliner()},
          {"fighter", Fighter()}};
}

inline constexpr std::array<std::string_view, 6> kPaperDisturbances = {
    "constant", "amplitude_modulation", "sinusoidal", "gaussian", "random_walk", "uniform"};
inline constexpr int kPaperWarmUp = 464;
inline constexpr double kWalkDecay = 0.999;

inline Scenario Paper(std::string_view disturbance) {
  const auto load = [disturbance](Random& random, int steps) {
    std::array<double, 2> walk{};
    return Signal(2, steps, [&](int i, int k) {
      const double turn = std::numbers::pi * k;
      if (disturbance == "constant") return 1.0;
      if (disturbance == "uniform") return random.Uniform();
      if (disturbance == "sinusoidal") return std::sin(0.08 * turn);
      if (disturbance == "gaussian") return 0.1 * Gaussian(random);
      if (disturbance == "amplitude_modulation")
        return std::sin(0.012 * turn) * std::sin(0.016 * turn);
      return std::exchange(walk[i], kWalkDecay * walk[i] + 0.1 * Gaussian(random));
    });
  };
  std::pair z{1.0, -2.0};
  const Matrix reference = Signal(2, kPaperWarmUp + 10000, [&](int i, int) {
    return i == 1 ? 0.5 : std::exchange(z, {z.second, 1.5 * z.second - z.first}).first;
  });
  const Matrix I = Matrix::Identity(2, 2);
  return {Linear(Rows(2, {1, 1, 0, 1}), I, I),
          Vector::Zero(2),
          I,
          reference,
          load,
          0,
          0,
          {.outputs = 2, .inputs = 2, .cost = {.Q = 20 * I, .R = I}, .probe = Vector::Ones(2)}};
}

}  // namespace loopwise::trial
