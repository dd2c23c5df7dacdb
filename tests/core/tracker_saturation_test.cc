// The tracker's alarm at an input limit: it comes when the plant is lost, and not otherwise.
#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <numbers>

#include "tests/core/tracker_rig.h"

namespace loopwise::tracker_rig {
namespace {

constexpr int kSeeds = 20;
constexpr int kNever = -1;

// A loop with limits of ±1 under noise, whose model is given on even seeds and identified on odd.
struct Trial {
  Trial(Setting setting, int seed, double noise_size = 0.001, int settling = 700)
      : rig(Prepared(std::move(setting), seed)), random(seed), noise(noise_size) {
    EXPECT_EQ(FirstAlarm(settling, 0), kNever);
    limited_steps = 0;
  }

  static Setting Prepared(Setting setting, int seed) {
    setting.Limit(-1, 1).problem.seed = seed;
    return seed % 2 == 0 ? setting.Known() : setting;
  }

  // `r` is for the first state, and `load` adds to the first input.
  bool Step(double r, double load) {
    const int n = static_cast<int>(rig.x.size());
    rig.Step(r * Vector::Unit(n, 0), load * rig.B.col(0) + Normal(random, n, 1, noise));
    if ((rig.verdict.flags & kClipped) != 0) ++limited_steps;
    return (rig.verdict.flags & kCannotControl) != 0;
  }
  int FirstAlarm(int steps, double r, const std::function<double(int)>& load) {
    for (int k = 0; k < steps; ++k) {
      if (Step(r, load(k))) return k;
    }
    return kNever;
  }
  int FirstAlarm(int steps, double r, double load = 0) {
    return FirstAlarm(steps, r, [&](int) { return load; });
  }

  Rig rig;
  Random random;
  double noise;
  int limited_steps = 0;
};

auto Within(int steps) { return testing::AllOf(testing::Ge(0), testing::Le(steps)); }

Setting Lqr(const Matrix& A, const Matrix& B) {
  Setting setting = UnderLqr(A, B, rig::Eye(A.rows()), rig::Eye(B.cols(), 0.1));
  setting.problem.cost.R *= 0.01;
  return setting;
}
Setting FirstOrder(double pole) { return Lqr(Scalar(pole), Scalar(0.1)); }
Setting Mass() { return Lqr(Matrix{{1, 0.1}, {0, 1}}, Matrix{{0.005}, {0.1}}); }
Setting Pendulum() { return Lqr(Matrix{{1, 0.02}, {0.2, 1}}, Matrix{{0}, {0.1}}); }
Setting Oscillator(double radius, double angle) {
  const double c = radius * std::cos(angle), s = radius * std::sin(angle);
  return Lqr(Matrix{{c, s}, {-s, c}}, Matrix{{0}, {0.1}});
}
Setting TwoLags(double pole) {
  return Lqr(Matrix{{pole, 1 - pole}, {0, pole}}, Matrix{{0}, {0.1}});
}

TEST(Saturation, AnUnstablePlantUnderTooLargeALoadIsLostAndTheInputStaysAtItsLimit) {
  int plant = 0;
  for (const Setting& setting :
       {FirstOrder(1.01), FirstOrder(1.05), FirstOrder(1.3), FirstOrder(2), Pendulum()}) {
    for (int seed = 0; seed < kSeeds; ++seed) {
      SCOPED_TRACE(testing::Message() << "plant " << plant << ", seed " << seed);
      Trial trial(setting, seed, 1e-4);
      ASSERT_TRUE(trial.rig.loop->Update({.frozen = seed % 4 < 2}).ok());
      EXPECT_THAT(trial.FirstAlarm(500, 0, 1.3), Within(50));
      EXPECT_THAT(trial.rig.verdict.reason, testing::HasSubstr("at its limit"));
      for (int k = 0; k < 30; ++k) {
        ASSERT_TRUE(trial.Step(0, 1.3)) << k;
        ASSERT_EQ(trial.rig.u[0], -1);
      }
    }
    ++plant;
  }
}

TEST(Saturation, AKickPastThePointOfNoReturnIsLostAndOneShortOfItIsNot) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    // Full input holds it at 5.
    Trial lost(FirstOrder(1.02), seed), saved(FirstOrder(1.02), seed);
    lost.rig.x[0] = 5.3;
    saved.rig.x[0] = 4.7;
    EXPECT_THAT(lost.FirstAlarm(500, 0), Within(30)) << seed;
    EXPECT_EQ(saved.FirstAlarm(500, 0), kNever) << seed;
    EXPECT_GT(saved.limited_steps, 100) << seed;
  }
}

TEST(Saturation, AGrowingOscillationIsLost) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    Trial trial(Oscillator(1.03, 0.3), seed);
    trial.rig.x[0] = 4;
    EXPECT_THAT(trial.FirstAlarm(500, 0), Within(50)) << seed;
  }
}

TEST(Saturation, AnIntegratorUnderTooLargeALoadIsLostUntilTheLoadEnds) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    for (const Setting& setting : {FirstOrder(1), Mass()}) {
      Trial trial(setting, seed);
      // An identified one may be a slow, stable plant, and then gets the time to come to rest.
      EXPECT_THAT(trial.FirstAlarm(5000, 0, 1.3), Within(seed % 2 == 0 ? 50 : 1000)) << seed;
    }
    Trial tank(FirstOrder(1), 2 * seed);
    tank.FirstAlarm(100, 0, 1.3);
    for (int k = 0; k < 200; ++k) ASSERT_TRUE(!tank.Step(0, 0) || k < 10) << k;
    EXPECT_NEAR(tank.rig.x[0], 0, 0.02);
  }
}

TEST(Saturation, APlantThatTurnsUnstableIsLostWhateverTheModelSays) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    // The shorter start leaves an odd seed still identifying.
    Trial trial(FirstOrder(0.9), seed, 0.001, seed % 4 < 2 ? 700 : 100);
    trial.rig.A(0) = 1.1;
    trial.rig.x[0] = 1.5;
    EXPECT_THAT(trial.FirstAlarm(300, 0), Within(70)) << seed;
  }
}

TEST(Saturation, TheWayToAFarSetpointRaisesNoAlarm) {
  int plant = 0;
  for (const Setting& setting : {FirstOrder(0.999), FirstOrder(1), FirstOrder(1.001), Mass()}) {
    for (int seed = 0; seed < kSeeds; ++seed) {
      Trial trial(setting, seed, seed % 4 < 2 ? 0.001 : 0.005);
      EXPECT_EQ(trial.FirstAlarm(1500, 30), kNever) << "plant " << plant << ", seed " << seed;
      EXPECT_GT(trial.limited_steps, 40) << "plant " << plant << ", seed " << seed;
    }
    ++plant;
  }
}

TEST(Saturation, AStablePlantOutOfReachRaisesNoAlarm) {
  const std::function<double(int)> loads[] = {
      [](int) { return 0; },  // the setpoint is out of reach instead
      [](int) { return 1.05; },
      [](int) { return 30; },
      [](int k) { return std::min(k, 150) / 50.0; },
      [](int k) { return 2 * std::sin(2 * std::numbers::pi * k / 400); },
  };
  int plant = 0;
  for (const Setting& setting : {FirstOrder(0.5), FirstOrder(0.9), FirstOrder(0.99),
                                 FirstOrder(0.997), TwoLags(0.98), Oscillator(0.99, 0.05)}) {
    for (int seed = 0; seed < kSeeds; ++seed) {
      for (const auto& load : loads) {
        SCOPED_TRACE(testing::Message()
                     << "plant " << plant << ", seed " << seed << ", load " << &load - loads);
        Trial trial(setting, seed, seed % 4 < 2 ? 0 : 0.001);
        EXPECT_EQ(trial.FirstAlarm(3000, &load == loads ? 100 : 0, load), kNever);
        EXPECT_GT(trial.limited_steps, 1000);
      }
    }
    ++plant;
  }
}

TEST(Saturation, NorDoesALoadThatGrowsWithoutEndOnAPlantThatIsSurelyStable) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    Trial trial(FirstOrder(seed % 2 == 0 ? 0.995 : 0.95), seed);
    EXPECT_EQ(trial.FirstAlarm(3000, 0, [](int k) { return k / 100.0; }), kNever) << seed;
  }
}

TEST(Saturation, AnotherLoopAtRestOutOfReachDoesNotCondemnAnUnstableOne) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    Trial trial(Lqr(Matrix{{0.98, 0}, {0, 1.05}}, rig::Eye(2, 0.1)), seed);
    EXPECT_EQ(trial.FirstAlarm(2000, 0, 3), kNever) << seed;
  }
}

TEST(Saturation, InShadowThePlantIsNotItsToLose) {
  Trial trial(FirstOrder(1.05), 0);
  ASSERT_TRUE(trial.rig.loop->Update({.shadow = true}).ok());
  for (int k = 0; k < 100; ++k) {
    const Vector applied = trial.rig.u;
    trial.rig.Ask(trial.rig.x, Vector::Zero(1), {.applied = AsValues(applied)});
    trial.rig.Move(Vector::Constant(1, 0.2));
    ASSERT_EQ(trial.rig.verdict.flags & kCannotControl, 0);
  }
  ASSERT_TRUE(trial.rig.loop->Update({.shadow = false}).ok());
  EXPECT_THAT(trial.FirstAlarm(100, 0), Within(30));
}

TEST(Saturation, ARestoredLoopRaisesTheAlarmAtTheSameStep) {
  Trial steady(FirstOrder(1.05), 0), restored(FirstOrder(1.05), 0);
  for (int k = 0; k < 60; ++k) {
    const std::string bytes = Save(*restored.rig.loop);
    restored.rig.loop = MakeLoop(Trial::Prepared(FirstOrder(1.05), 0));
    ASSERT_TRUE(Restore(*restored.rig.loop, bytes).ok());
    ASSERT_EQ(restored.Step(0, 1.3), steady.Step(0, 1.3)) << k;
  }
  EXPECT_TRUE(restored.Step(0, 1.3));
}

}  // namespace
}  // namespace loopwise::tracker_rig
