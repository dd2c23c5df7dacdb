// `auto` on the things that go wrong in real loops. Each test runs on several seeds, both with
// weights and without.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/math/infinity.h"
#include "tests/core/auto_episodes.h"
#include "tests/core/auto_rig.h"

namespace loopwise::trial {
namespace {

using testing::HasSubstr;

class RealLoop : public testing::TestWithParam<int> {
 protected:
  static uint64_t seed() { return GetParam() / 2; }
  static bool weighted() { return GetParam() % 2 == 1; }
  static Problem Within(double low, double high) {
    Problem problem = Limited(low, high, seed());
    if (weighted()) problem.cost.S = Column({0.1});
    return problem;
  }
};

INSTANTIATE_TEST_SUITE_P(Seeds, RealLoop, testing::Range(0, 8));

TEST_P(RealLoop, ResumesAfterReadingsThatAreNotNumbers) {
  Rig rig{.b = 0.5};
  rig.Start(Within(-5, 5));
  rig.Steps(100, 1);
  for (const double bad : {std::nan(""), kInfinity, 1e308}) {
    rig.sensor = [bad](double) { return bad; };
    rig.Step(1);
    EXPECT_TRUE(rig.verdict.flags & kBadReading);
    EXPECT_LE(std::abs(rig.u), 5);
  }
  rig.sensor = std::identity();
  EXPECT_LT(rig.After(40, 100, 2).worst_error, 0.02);
  EXPECT_NEAR(PulseResponse(rig.loop->Describe(), 1)[0], 0.5, 0.01);
}

TEST_P(RealLoop, TracksThroughFrequentDropouts) {
  Rig rig{.noise = 0.01};
  rig.sensor = [&](double y) { return rig.random.Uniform() < 0.1 ? std::nan("") : y; };
  rig.Start(Within(-5, 5));
  for (const double r : {1.0, -1.0, 0.5}) EXPECT_LT(rig.After(100, 200, r).rms_error, 0.03);
}

TEST_P(RealLoop, DoesNotWindUp) {
  Rig rig;
  rig.Start(Within(-1, 1));
  const Span span = rig.After(100, 100, 5);
  EXPECT_TRUE(span.flags & kClipped);
  EXPECT_FALSE(span.flags & kFallback);
  EXPECT_LT(rig.After(50, 200, 0.5).worst_error, 0.02);
}

TEST_P(RealLoop, LearnsFromWhatTheActuatorReallyDid) {
  Rig rig{.actuator = [](double u) { return std::clamp(u, -0.8, 0.8); }, .reports = true};
  rig.Start(Within(-1, 1));
  rig.Steps(200, 5);
  EXPECT_LT(rig.After(100, 100, 0.5).worst_error, 0.02);
  EXPECT_NEAR(PulseResponse(rig.loop->Describe(), 1)[0], 0.1, 0.005);
}

TEST_P(RealLoop, ActsAlikeInKelvinAndCelsius) {
  Problem problem = Within(0, 100);
  problem.u0 = Column({10});
  Rig kelvin{.a = 0.95, .bias = 13.6575, .x = 293.15};
  Rig celsius{.a = 0.95, .x = 20};
  kelvin.Start(problem);
  celsius.Start(problem);
  for (int k = 0; k < 1000; ++k) {
    kelvin.Step(k < 200 ? 293.15 : 298.15);
    celsius.Step(k < 200 ? 20 : 25);
    ASSERT_NEAR(kelvin.u, celsius.u, 1e-6) << k;
    ASSERT_TRUE(k >= 200 || std::abs(kelvin.u - 10) <= 5 + 1e-9) << k << ": " << kelvin.u;
  }
  EXPECT_NEAR(kelvin.u, 12.5, 1e-3);
}

TEST_P(RealLoop, StepsNormallyAfterALongRest) {
  Rig rig{.b = 0.5};
  rig.Start(Within(-5, 5));
  EXPECT_LT(rig.After(1000, 49000, 0).worst_error, 1e-3);
  EXPECT_LT(rig.Steps(40, 1).worst_error, 1);
  EXPECT_LT(rig.Steps(500, 1).worst_error, 0.01);
}

TEST_P(RealLoop, HoldsAnUnstablePlantWithoutBursts) {
  Rig rig{.a = 1.1, .b = 1};
  rig.actuator = [&](double u) { return u + 0.5 + Between(rig.random, -0.01, 0.01); };
  rig.Start(Within(-5, 5));
  const Span span = rig.After(500, 19500, 0);
  EXPECT_LT(span.worst_error, 0.1);
  EXPECT_FALSE(span.flags & (kFallback | kBadReading));
}

TEST_P(RealLoop, TrustsNoModelOfAFrozenSensor) {
  Rig rig{.sensor = [](double) { return 0.3; }};
  rig.Start(Within(-5, 5));
  for (int k = 0; k < 2000; ++k) {
    rig.Step(1);
    ASSERT_NE(rig.verdict.phase, Phase::kControlling);
    ASSERT_LE(std::abs(rig.u), 0.5);
  }
  EXPECT_TRUE(rig.verdict.flags & kCannotControl);
  EXPECT_THAT(rig.verdict.reason, HasSubstr("sensor"));
  EXPECT_EQ(rig.loop->Describe().A.size(), 0);

  rig.sensor = std::identity();
  EXPECT_LT(rig.After(300, 100, 1).worst_error, 0.02);
}

TEST_P(RealLoop, LearnsNothingFromAReset) {
  Rig rig{.b = 0.5};
  rig.Start(Within(-5, 5));
  for (int episode = 0; episode < 30; ++episode) {
    rig.x = 10;
    rig.reset = true;
    rig.Steps(20, 0);
  }
  const Description model = rig.loop->Describe();
  ASSERT_EQ(model.A.size(), 1);
  EXPECT_NEAR(model.A(0, 0), 0.9, 1e-3);
  EXPECT_NEAR(model.B(0, 0), 0.5, 1e-3);
}

TEST_P(RealLoop, HoldsALateIntegrator) {
  for (const int declared : {0, 2}) {
    Problem problem = Within(-5, 5);
    problem.delay = declared;
    Rig rig{.a = 1, .b = 1, .late = 2};
    rig.Start(problem);
    EXPECT_LT(rig.After(200, 500, 1).worst_error, 0.03) << declared;
  }
}

TEST_P(RealLoop, IgnoresOneWildReading) {
  for (const double wild : {1000.0, 3.0}) {
    Rig rig{.noise = 0.01};
    rig.Start(Within(-5, 5));
    const double usual = rig.After(1000, 500, 1).rms_error;
    EXPECT_LT(usual, 0.006);
    rig.sensor = [wild](double) { return wild; };
    rig.Step(1);
    EXPECT_TRUE(rig.verdict.flags & kOutlier) << wild;
    rig.sensor = std::identity();
    const Span span = rig.Steps(500, 1);
    EXPECT_LT(span.rms_error, 0.006) << wild;
    EXPECT_LT(span.worst_error, 0.025) << wild;
  }
}

TEST_P(RealLoop, DoesNotRunAwayOnAStuckSensor) {
  Rig rig{.noise = 0.01};
  rig.Start(Within(-5, 5));
  rig.Steps(1000, 1);
  rig.sensor = [stuck = rig.x](double) { return stuck; };
  const Span span = rig.Steps(100, 1.5);
  EXPECT_TRUE(span.flags & kStuck);
  EXPECT_LT(span.high, 5);
  rig.sensor = std::identity();
  EXPECT_LT(rig.After(100, 500, 1.5).rms_error, 0.02);
}

TEST_P(RealLoop, FindsAnUndeclaredDelay) {
  for (const int late : {25, 50}) {
    Rig rig{.late = late, .noise = 0.01};
    rig.Start(Within(-5, 5));
    EXPECT_LT(rig.After(400, 500, 1).rms_error, 0.03) << late;
    EXPECT_NEAR(rig.loop->Describe().figures["delay"], late, 1);
  }
}

TEST_P(RealLoop, UsesALongDeclaredDelay) {
  Problem problem = Within(-5, 5);
  problem.delay = 300;
  Rig rig{.late = 300, .noise = 0.01};
  rig.Start(problem);
  EXPECT_LT(rig.After(1200, 1500, 1).rms_error, 0.03);
}

TEST_P(RealLoop, ProbesPastADeadZone) {
  const std::array<std::function<double(double)>, 2> zones = {
      [](double u) { return std::abs(u) <= 1 ? 0 : u; },
      [](double u) { return u - std::clamp(u, -1.0, 1.0); }};
  for (const auto& zone : zones) {
    Rig rig{.noise = 0.01, .actuator = zone};
    rig.Start(Within(-5, 5));
    EXPECT_LT(rig.After(1000, 1000, 1.5).rms_error, 0.05);
  }
}

TEST_P(RealLoop, WarmsAColdHeater) {
  for (const double noise : {0.0, 0.01}) {
    Rig rig{.a = 0.99, .b = 0.01, .late = 3, .noise = noise};
    rig.Start(Within(0, 5));
    EXPECT_LT(rig.After(500, 500, 1).worst_error, 0.03) << noise;
  }
}

TEST_P(RealLoop, IsCalmOnAPlantSampledFarTooFast) {
  Rig rig{.a = 0.998, .b = 0.002, .lag = 0.998, .noise = 0.01};
  rig.Start(Within(-5, 5));
  const Span span = rig.After(4000, 8000, 1);
  EXPECT_LT(span.rms_error, 0.015);
  EXPECT_LT(span.rms_move, 0.03);
  EXPECT_LT(rig.After(2000, 2000, 2).rms_error, 0.02);
}

TEST_P(RealLoop, BalancesWithinAFewEpisodes) {
  for (const Balancing& plant : {UprightPendulum(true), UprightPendulum(false), CartPole()}) {
    const std::vector<bool> falls = Falls(plant, 12, seed(), weighted());
    EXPECT_EQ(std::count(falls.begin() + 4, falls.end(), true), 0) << plant.length << plant.stops;
  }
}

TEST_P(RealLoop, FollowsAPlantThatChangesSign) {
  Rig rig{.noise = 0.01};
  rig.Start(Within(-5, 5));
  for (const double r : {1.0, -1.0, 0.5}) rig.Steps(300, r);
  rig.b = -0.2;
  EXPECT_LT(rig.After(300, 300, 1).rms_error, 0.02);
}

TEST_P(RealLoop, GivesUpAloudOnADeadActuator) {
  Rig rig{.b = 0, .noise = 0.01};
  rig.Start(Within(-5, 5));
  const Span probing = rig.Steps(400, 1);
  EXPECT_TRUE(probing.flags & kCannotControl);
  EXPECT_GE(std::max(probing.high, -probing.low), 4);
  rig.Steps(600, 1);
  EXPECT_EQ(rig.verdict.phase, Phase::kFallback);
  EXPECT_THAT(rig.verdict.reason, HasSubstr("actuator"));
  EXPECT_EQ(rig.u, 0);
}

TEST_P(RealLoop, GivesUpAloudWhenTheActuatorDiesLater) {
  Rig rig{.noise = 0.01};
  rig.Start(Within(-5, 5));
  rig.Steps(1000, 1);
  rig.b = 0;
  EXPECT_TRUE(rig.Steps(1500, 1).flags & kCannotControl);
}

TEST_P(RealLoop, GivesUpAloudOnAPlantThatItOnlyMakesWorse) {
  // Any input drives the reading up, and the reference is below it. At 1, the error is doubled.
  Rig rig{.noise = 0.01, .actuator = [](double u) { return u * u; }};
  rig.Start(Within(-5, 5));
  rig.Steps(1000, -1);
  int silently_worse = 0;
  for (int k = 0; k < 5000; ++k) {
    rig.Step(-1);
    silently_worse = rig.x > 1 && !(rig.verdict.flags & kCannotControl) ? silently_worse + 1 : 0;
    ASSERT_LT(silently_worse, 400) << k;
  }
}

TEST_P(RealLoop, KeepsFightingALoadThatIsBeyondItsLimits) {
  Rig rig{.noise = 0.01};
  rig.Start(Within(-5, 5));
  rig.Steps(500, 0);
  rig.bias = 0.7;
  const Span span = rig.After(700, 2000, 0);
  EXPECT_LT(span.high, -4);
  EXPECT_FALSE(span.flags & kFallback);
}

// The heater of the manual, at 45 with u0 = 0.
Rig Heater() { return {.a = 0.8, .b = 0.12, .bias = 4, .lag = 0.95, .noise = 0.05, .x = 20}; }

TEST_P(RealLoop, TakesARampOfTheLoadForALoad) {
  Rig rig = Heater();
  rig.Start(Within(0, 100));
  rig.Steps(1500, 45);
  for (int k = 0; k < 600; ++k) {
    rig.bias = 4 - 2 * std::min(k / 150.0, 1.0);
    const Span span = rig.Steps(1, 45);
    ASSERT_LT(span.worst_error, 2.5) << k;
    ASSERT_FALSE(span.flags & (kCannotControl | kFallback)) << k;
  }
}

TEST_P(RealLoop, KeepsTheHeaterOffWhileItsSensorIsAtTheEndOfItsSpan) {
  Rig rig = Heater();
  rig.sensor = [](double y) { return std::min(y, 50.0); };
  rig.Start(Within(0, 100));
  rig.Steps(800, 45);
  rig.actuator = [](double u) { return u + 46; };
  EXPECT_LT(rig.Steps(100, 45).worst_error, 7);
  EXPECT_LT(rig.Steps(540, 45).high, 10);
}

TEST_P(RealLoop, RaisesNoAlarmOnALongWayToASetpoint) {
  Rig rig{.a = 0.998, .b = 0.04, .lag = 0.9, .noise = 0.02};
  rig.Start(Within(-1, 1));
  rig.Steps(1200, 9);
  EXPECT_FALSE(rig.Steps(1200, -8).flags & (kCannotControl | kFallback));
  EXPECT_NEAR(rig.x, -8, 0.2);
}

TEST_P(RealLoop, RaisesTheAlarmAndFallsBackWhenAFrozenLawIsReversed) {
  Rig rig{.b = 0.4, .noise = 0.01};
  rig.Start(Within(-2, 2));
  rig.Steps(500, 1);
  ASSERT_TRUE(rig.loop->Update({.frozen = true}).ok());
  rig.b = -rig.b;
  rig.Steps(25, 1);
  EXPECT_TRUE(rig.verdict.flags & kCannotControl);
  EXPECT_EQ(rig.verdict.phase, Phase::kFallback);
}

TEST_P(RealLoop, RaisesTheAlarmEvenAfterAMistypedSetpoint) {
  Rig rig{.noise = 0.01};
  rig.Start(Within(-5, 5));
  rig.Steps(500, 1);
  rig.Step(1000);
  rig.Steps(200, 1);
  rig.bias = 2;
  EXPECT_TRUE(rig.Steps(100, 1).flags & kCannotControl);
}

TEST_P(RealLoop, RaisesTheAlarmWhenEveryEpisodeEndsInAFall) {
  Rig rig{.a = 1.4, .noise = 0.005};
  rig.Start(Within(-1, 1));
  uint32_t flags = 0;
  for (int episode = 0; episode < 8; ++episode) {
    rig.x = Between(rig.random, 0.5, 1);
    rig.reset = true;
    while (rig.x < 10) flags |= rig.Steps(1, 0).flags;
  }
  EXPECT_TRUE(flags & kCannotControl);
}

TEST_P(RealLoop, ReturnsToItsSafeGainWhenTheReadingsLeaveTheModel) {
  Rig rig{.b = 0.1, .noise = 0.002};
  Problem problem = Within(-5, 5);
  problem.cost.S = Column({1e-3});
  rig.Start(problem, {.gain = Column({0.5})});
  rig.Steps(400, 0);
  // The learned law is unstable under this gain, and the safe one is not.
  rig.b = 1.5;
  rig.x = 0.05;
  bool returned = false;
  for (int k = 0; k < 15 && !returned; ++k) {
    rig.Step(0);
    returned = rig.verdict.phase == Phase::kIdentifying && rig.verdict.reason != nullptr;
  }
  EXPECT_TRUE(returned);
  EXPECT_LT(rig.After(300, 100, 0).rms_error, 0.02);
}

TEST_P(RealLoop, KeepsWhatItLearnedAtEachOperatingPoint) {
  // The gain is nine times as high at 2 as at 0.
  Rig rig{.noise = 0.005, .actuator = [](double u) { return u + u * u * u * 8 / 3 / 0.6; }};
  rig.Start(Within(-1, 1.5));
  const auto round = [&] {
    return std::hypot(rig.After(30, 170, 2).rms_error, rig.After(30, 170, 0).rms_error);
  };
  round();
  round();
  EXPECT_LT(round(), 0.05);
}

TEST_P(RealLoop, LearnsTheTrueGainThroughASensorThatRepeatsItself) {
  Rig rig{.a = 0.95, .b = 0.1, .lag = 0.7, .noise = 0.005};
  rig.sensor = [k = 0, held = 0.0](double y) mutable { return held = k++ % 5 == 0 ? y : held; };
  rig.Start(Within(-3, 3));
  for (const double r : {1.0, -1.0, 0.5}) rig.Steps(200, r);
  EXPECT_LT(rig.After(50, 200, 1.5).worst_error, 0.03);
  const Description model = rig.loop->Describe();
  EXPECT_EQ(model.figures.at("sensor_period"), 5);
  EXPECT_NEAR(model.matrices.at("gain")(0, 0), 2, 0.1);
}

TEST_P(RealLoop, DoesNotOvershootInAnOvenThatCannotCool) {
  // Full power would take it to 30 times the setpoint, and the element stays hot for long.
  Rig rig{.a = 0.999, .b = 0.03, .lag = 0.96, .noise = 0.002};
  rig.Start(Within(0, 1));
  double hottest = 0;
  for (int k = 0; k < 1500; ++k) hottest = std::max(hottest, (rig.Step(1), rig.x));
  EXPECT_LT(hottest, 1.05);
  EXPECT_NEAR(rig.x, 1, 0.01);
}

TEST_P(RealLoop, LeavesNoSteadyErrorUnderABiasedOrStickyReadBack) {
  Rig biased{.noise = 0.005, .actuator = [](double u) { return u + 0.3; }, .reports = true};
  Rig sticky{.noise = 0.005, .reports = true};
  // It takes more than a probe to move it.
  sticky.actuator = [&](double u) {
    return std::abs(u - sticky.applied) > 0.7 ? u - std::copysign(0.6, u - sticky.applied)
                                              : sticky.applied;
  };
  for (Rig* rig : {&biased, &sticky}) {
    rig->Start(Within(-5, 5));
    rig->Steps(600, 1);
    double sum = 0;
    for (int k = 0; k < 1000; ++k) sum += (rig->Step(1), rig->x - 1);
    EXPECT_NEAR(sum / 1000, 0, 0.01);
  }
}

}  // namespace
}  // namespace loopwise::trial
