// The tracker and its identification in real loops.
#include <gmock/gmock.h>

#include <cmath>
#include <string>

#include "core/math/dense.h"
#include "core/math/in_place.h"
#include "tests/core/allocations.h"
#include "tests/core/tracker_rig.h"

namespace loopwise::tracker_rig {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr int kProbingSteps = 464;

Vector One(double value) { return Vector::Constant(1, value); }

// Steps a one-state plant under noise. Returns the root mean square of the error.
double RunNoisy(Rig& rig, int steps, double r, double mean, double deviation, Random& random) {
  double squares = 0;
  for (int k = 0; k < steps; ++k) {
    rig.Step(One(r), One(mean + deviation * Normal(random)));
    squares += (rig.x[0] - r) * (rig.x[0] - r);
  }
  return std::sqrt(squares / steps);
}

TEST(Identification, ProbesForItsStepsThenControls) {
  Rig rig(ScalarSetting(0.9, 0.5, 0).Limit(-4, 4));
  for (int k = 0; k < kProbingSteps; ++k) {
    EXPECT_EQ(rig.loop->Describe().A.size(), 0);
    rig.Run(1, 1);
    ASSERT_EQ(rig.verdict.phase, Phase::kIdentifying);
    ASSERT_EQ(rig.verdict.flags, kProbing);
    ASSERT_EQ(std::abs(rig.u[0]), 0.4);
  }
  rig.Run(1, 1);
  EXPECT_EQ(rig.verdict.phase, Phase::kControlling);
  EXPECT_EQ(rig.verdict.flags, 0);
  const Description model = rig.loop->Describe();
  EXPECT_NEAR(model.A(0), 0.9, 1e-9);
  EXPECT_NEAR(model.B(0), 0.5, 1e-9);
  EXPECT_NEAR(model.fit[0], 1, 1e-9);
}

TEST(Identification, TakesItsLengthFromTheHorizon) {
  const Problem problem = PaperSetting().problem;
  EXPECT_EQ(ResolveIdentification(problem, {}, {}, 1000)->steps, 100);
  EXPECT_EQ(ResolveIdentification(problem, {}, {}, 10000)->steps, 464);
  EXPECT_EQ(ResolveIdentification(problem, 50, {}, 10000)->steps, 50);
  EXPECT_EQ(ResolveIdentification(problem, {}, {}, UINT64_MAX)->steps, kMaxIdentificationSteps);
  EXPECT_THAT(ResolveIdentification(problem, 3).status().message(), HasSubstr("steps: is 3"));
  EXPECT_THAT(ResolveIdentification(problem, {}, 0).status().message(), HasSubstr("lags: is 0"));
}

TEST(Identification, FindsRandomPlantsAndThenBeatsTheGainAlone) {
  for (int seed = 0; seed < 24; ++seed) {
    const int n = 1 + seed % 12, m = 1 + seed % 5;
    Setting setting = RandomSetting(n, m, seed);
    Rig rig(setting), plain(setting.Known());
    ASSERT_TRUE(plain.loop->Update({.frozen = true}).ok());
    Random random(seed);
    const Vector offset = Normal(random, n, 1, 0.3), r = Vector::Zero(n);
    double gained = 0;
    for (int k = 0; k < 2000; ++k) {
      const Vector w = (1 + std::sin(0.1 * k)) * offset / 3 + offset + Normal(random, n, 1, 0.02);
      rig.Step(r, w);
      plain.Step(r, w);
      const auto cost = [](const Rig& of) {
        return of.loop->problem().cost.Value(AsValues(of.x), AsValues(of.u), AsValues(of.u));
      };
      if (k >= 1500) gained += cost(plain) - cost(rig);
    }
    ASSERT_EQ(rig.verdict.phase, Phase::kControlling) << "seed " << seed;
    EXPECT_LT((rig.loop->Describe().B - setting.B).norm(), 0.1 * setting.B.norm()) << seed;
    EXPECT_GT(gained, 0) << "seed " << seed;
  }
}

TEST(Identification, LearnsFromWhatWasApplied) {
  Setting setting = ScalarSetting(0.9, 0.1, 1).Limit(-1, 1);
  setting.problem.probe = One(1);
  Rig rig(setting);
  Vector applied = One(0);
  for (int k = 0; k < 1000; ++k) {
    rig.Ask(rig.x, One(k < 700 ? 5 : 0.5), {.applied = AsValues(applied)});
    applied[0] = rig.u[0] = std::min(rig.u[0], 0.8);
    rig.Move(One(0));
  }
  EXPECT_NEAR(rig.loop->Describe().B(0), 0.1, 1e-9);
  EXPECT_NEAR(rig.x[0], 0.5, 1e-3);
}

TEST(Identification, LearnsNothingAcrossResets) {
  Rig rig(ScalarSetting(0.9, 0.5, 0.5));
  for (int k = 0; k < 2000; ++k) {
    if (k % 20 == 0) rig.x[0] = 10;
    rig.Ask(rig.x, One(1), {.new_episode = k % 20 == 0});
    rig.Move(One(0));
  }
  EXPECT_NEAR(rig.loop->Describe().A(0), 0.9, 1e-9);
  EXPECT_NEAR(rig.loop->Describe().B(0), 0.5, 1e-9);
  EXPECT_NEAR(rig.x[0], 1, 0.3);
}

TEST(Identification, AFrozenSensorNeverGoesLiveUntilItRecovers) {
  for (const double r : {0.0, 1.0}) {
    Rig rig(ScalarSetting(0.9, 0.5, 1).Limit(-10, 10));
    for (int k = 0; k < 1500; ++k) {
      rig.Ask(One(3), One(r));
      if (k < 20) continue;
      ASSERT_NE(rig.verdict.phase, Phase::kControlling);
      ASSERT_NE(rig.verdict.flags & kCannotControl, 0);
      ASSERT_THAT(rig.verdict.reason, HasSubstr("does not move"));
      ASSERT_LE(std::abs(rig.u[0]), 1);
    }
    rig.Run(1500, r);
    EXPECT_EQ(rig.verdict.phase, Phase::kControlling);
    EXPECT_NEAR(rig.x[0], r, 1e-3);
  }
}

TEST(Identification, ASensorThatReadsOnlyNoiseNeverGoesLive) {
  for (int seed = 0; seed < 20; ++seed) {
    Rig rig(ScalarSetting(0, 0, 0.2));
    Random random(seed);
    RunNoisy(rig, 3000, 1, 0, 0.01, random);
    ASSERT_EQ(rig.verdict.phase, Phase::kIdentifying);
    EXPECT_THAT(rig.verdict.reason, HasSubstr("do not answer the probe"));
  }
}

TEST(Identification, AModelThatTheGainDoesNotStabiliseNeverGoesLive) {
  Rig rig(ScalarSetting(1.005, 0.5, -0.002));
  Random random(1);
  RunNoisy(rig, 1000, 1, 0, 0.01, random);
  EXPECT_EQ(rig.verdict.phase, Phase::kIdentifying);
  EXPECT_NE(rig.verdict.flags & kCannotControl, 0);
  EXPECT_THAT(rig.verdict.reason, HasSubstr("does not stabilise"));
  EXPECT_EQ(rig.loop->Describe().A.size(), 0);
}

TEST(Tracker, RecoversFromSaturation) {
  for (const double gain : {0.0, 1.0, 5.0}) {
    Rig rig(ScalarSetting(0.9, 0.1, gain).Limit(-1, 1));
    rig.Run(kProbingSteps, 0);
    rig.Run(200, 5);
    EXPECT_EQ(rig.verdict.flags, kClipped);
    rig.Run(100, 0.5);
    EXPECT_NEAR(rig.x[0], 0.5, 0.02) << "gain " << gain;
  }
}

TEST(Tracker, ActsAlikeInKelvinAndCelsius) {
  Setting setting = ScalarSetting(0.95, 0.1, 2).Limit(0, 100);
  setting.problem.u0 = One(10);
  Rig kelvin(setting), celsius(setting);
  kelvin.x[0] = 293.15;
  celsius.x[0] = 20;
  for (int k = 0; k < 1000; ++k) {
    const double r = k < 600 ? 20 : 25;
    kelvin.Run(1, r + 273.15, 13.6575);
    celsius.Run(1, r, 0);
    ASSERT_NEAR(kelvin.u[0], celsius.u[0], 1e-6) << "step " << k;
    if (k == 0) {
      EXPECT_EQ(std::abs(kelvin.u[0] - 10), 5);
    }
  }
  EXPECT_NEAR(kelvin.u[0], 12.5, 1e-3);
}

TEST(Tracker, TracksSlowPlantsWithoutOffset) {
  for (const double pole : {0.8, 0.95, 0.99, 0.998}) {
    Rig rig(ScalarSetting(pole, 1 - pole, 0));
    rig.Run(kProbingSteps + static_cast<int>(20 / (1 - pole)), 1, 0.3 * (1 - pole));
    EXPECT_NEAR(rig.x[0], 1, 1e-3) << "pole " << pole;
  }
}

// Its first few steps of response have the wrong sign for the steady state.
TEST(Tracker, ImprovesOnTheGainOfACartPole) {
  Setting setting =
      UnderLqr(Matrix{{1, 0.02, 0, 0}, {0, 1, -0.0144, 0}, {0, 0, 1, 0.02}, {0, 0, 0.316, 1}},
               Matrix{{0}, {0.0196}, {0}, {-0.0292}}, Matrix::Identity(4, 4), Scalar(0.1));
  Rig rig(setting), plain(setting.Known());
  ASSERT_TRUE(plain.loop->Update({.frozen = true}).ok());
  Random random(1);
  for (int k = 0; k < 4000; ++k) {
    const Vector w = Vector{{0, 0.01, 0, -0.015}} + Normal(random, 4, 1, 1e-4);
    rig.Step(Vector::Zero(4), w);
    plain.Step(Vector::Zero(4), w);
  }
  EXPECT_LT(rig.x.norm(), 0.1 * plain.x.norm());
}

TEST(Tracker, ProbesAgainIfItsPolicyRunsAway) {
  Rig rig(ScalarSetting(0.95, 0.1, 0));
  Random random(1);
  RunNoisy(rig, 1000, 0.1, 0, 0.001, random);
  rig.B *= -1;
  int steps = 0;
  for (; steps < 5000 && rig.verdict.phase == Phase::kControlling; ++steps) {
    RunNoisy(rig, 1, 0.1, 0, 0.001, random);
  }
  ASSERT_EQ(rig.verdict.phase, Phase::kIdentifying);
  EXPECT_THAT(rig.verdict.reason, HasSubstr("kept growing"));
  RunNoisy(rig, 4000, 0.1, 0, 0.001, random);
  ASSERT_EQ(rig.verdict.phase, Phase::kControlling) << rig.verdict.reason;
  EXPECT_NEAR(rig.loop->Describe().B(0), -0.1, 0.01);
  EXPECT_LT(RunNoisy(rig, 500, 0.1, 0, 0.001, random), 0.01);
}

TEST(Tracker, TakesLargeLoadsAndReferencesInItsStride) {
  Rig rig(ScalarSetting(0.95, 0.1, 0));
  rig.Run(kProbingSteps, 0);
  for (int k = 0; k < 12000; ++k) {
    rig.Run(1, k < 4000 ? 0 : k / 40.0, k < 1000 ? 0 : 50 * (k / 2000 + 1));
    ASSERT_NE(rig.verdict.phase, Phase::kIdentifying) << "step " << k;
  }
}

TEST(Tracker, AnswersAStepAfterALongRest) {
  Rig rig(ScalarSetting(0.9, 0.5, 0.5));
  rig.Run(50000, 0);
  double peak = 0;
  for (int k = 0; k < 100; ++k, peak = std::max(peak, rig.x[0])) rig.Run(1, 1);
  EXPECT_LT(peak, 1.3);
  EXPECT_NEAR(rig.x[0], 1, 0.02);
}

TEST(Tracker, NeverBurstsOnceSettled) {
  Rig rig(ScalarSetting(1.1, 1, 0.8));
  Random random(3);
  for (int k = 0; k < 20000; ++k) {
    rig.Run(1, 0, 0.49 + 0.02 * random.Uniform());
    ASSERT_TRUE(k < 1000 || std::abs(rig.x[0]) < 0.04) << "step " << k << ": " << rig.x[0];
  }
}

TEST(Tracker, RidesOutBadReadings) {
  for (const int first : {100, 800}) {
    Rig rig(ScalarSetting(0.9, 0.5, 0.5).Limit(-5, 5));
    rig.Run(first, 1, 0.2);
    for (const double bad : {double{NAN}, double{INFINITY}, 1e308}) {
      rig.Ask(One(bad), One(1));
      EXPECT_NE(rig.verdict.flags & kBadReading, 0);
      rig.Move(One(0.2));
    }
    for (int k = first; k < 1000; ++k) {
      rig.Run(1, 1, 0.2);
      ASSERT_TRUE(k < 800 || std::abs(rig.x[0] - 1) < 1e-3) << "step " << k;
    }
    EXPECT_NEAR(rig.loop->Describe().A(0), 0.9, 1e-9);
  }
}

TEST(Tracker, TracksUnderEveryCostShapeInAnyUnits) {
  for (const CostShape shape : {CostShape::kL1, CostShape::kHuber, CostShape::kDeadBand}) {
    const auto error = [&](double unit) {
      Setting setting = ScalarSetting(0.9, 0.5 * unit, 1 / unit);
      const bool l1 = shape == CostShape::kL1;
      setting.problem.cost = {.Q = Scalar(l1 ? 1 / unit : 1 / (unit * unit)),
                              .R = Scalar(0.01),
                              .shape = shape,
                              .width = l1 ? Vector() : One(0.02 * unit)};
      Rig rig(setting);
      Random random(2);
      RunNoisy(rig, kProbingSteps + 300, 2 * unit, 0.3 * unit, 0.01 * unit, random);
      return RunNoisy(rig, 500, 2 * unit, 0.3 * unit, 0.01 * unit, random) / unit;
    };
    EXPECT_LT(error(1), 0.03) << static_cast<int>(shape);
    EXPECT_NEAR(error(1024), error(1), 1e-4) << static_cast<int>(shape);
  }
}

TEST(Tracker, FollowsWeightsThatChange) {
  Rig rig(ScalarSetting(0.5, 1, 0.5).Known());
  rig.Run(300, 1);
  EXPECT_NEAR(rig.x[0], 1, 1e-6);
  // (x − 1)² + 4u², with u = x/2, is least at x = 1/2.
  ASSERT_TRUE(rig.loop->Update({.cost = Cost{.R = Scalar(4)}}).ok());
  rig.Run(1, 1);
  EXPECT_NEAR(rig.u[0], 0.5, 1e-6);
  rig.Run(1000, 1);
  EXPECT_NEAR(rig.x[0], 0.5, 1e-3);
}

TEST(Tracker, FrozenItNeitherProbesNorLearns) {
  Rig rig(ScalarSetting(0.9, 0.5, 0.5));
  rig.Run(100, 0);
  ASSERT_TRUE(rig.loop->Update({.frozen = true}).ok());
  rig.Run(1000, 0);
  EXPECT_EQ(rig.verdict.flags & kProbing, 0);
  EXPECT_EQ(rig.loop->Describe().figures["identification_steps_left"], kProbingSteps - 100);
  ASSERT_TRUE(rig.loop->Update({.frozen = false}).ok());
  rig.Run(400, 1);
  ASSERT_TRUE(rig.loop->Update({.frozen = true}).ok());
  const Matrix before = rig.loop->Describe().matrices["P"];
  rig.Run(100, 3, 1);
  EXPECT_EQ(rig.verdict.phase, Phase::kFrozen);
  EXPECT_LT((rig.loop->Describe().matrices["P"] - before).norm(), 1e-12);
}

TEST(Tracker, LearnsInShadowThenTakesOver) {
  Rig rig(ScalarSetting(0.9, 0.5, 0.5));
  ASSERT_TRUE(rig.loop->Update({.shadow = true}).ok());
  Random random(4);
  Vector applied = One(0);
  for (int k = 0; k < 1500; ++k) {
    rig.Ask(rig.x, One(1), {.applied = AsValues(applied)});
    applied[0] = rig.u[0] = 0.2 * Normal(random);
    rig.Move(One(0));
  }
  ASSERT_TRUE(rig.loop->Update({.shadow = false}).ok());
  rig.Run(30, 1);
  EXPECT_NEAR(rig.x[0], 1, 0.05);
}

TEST(Tracker, NoStepAllocates) {
  for (int variant = 0; variant < 8; ++variant) {
    Setting setting = RandomSetting(variant % 2 == 0 ? 2 : 40, 2 + variant, variant);
    setting.options.identification = {.steps = 200, .lags = 20, .as_published = variant == 2};
    setting.options.policy.as_published = variant == 3;
    if (variant == 4) setting.options.gain.setZero();
    if (variant >= 4) setting.options.policy.radius = 0.01;
    if (variant >= 6) setting.problem.cost = {.S = setting.problem.cost.R, .shape = CostShape::kL1};
    Rig rig(setting);
    Random random(1);
    for (int k = 0; k < 230; ++k) {
      const Vector r = Normal(random, setting.problem.outputs, 1), w = 0.01 * r;
      ASSERT_EQ(CountAllocations([&] { rig.Step(r, w); }), 0) << variant << ", step " << k;
    }
    EXPECT_EQ(rig.verdict.phase, Phase::kControlling) << variant;
    auto& tracker = static_cast<Tracker&>(rig.loop->controller());
    EXPECT_EQ(CountAllocations([&] { tracker.Restart(setting.options.gain); }), 0);
  }
}

TEST(Tracker, ResumesFromAnyStepWithTheSameBits) {
  for (int variant = 0; variant < 5; ++variant) {
    Setting setting = RandomSetting(variant == 1 ? 6 : 2, 2, 1);
    setting.options.identification = {.steps = 40, .lags = 5};
    if (variant == 2) setting.Known();
    if (variant == 3) setting.problem.cost = {.shape = CostShape::kL1};
    if (variant == 4) setting.Known().options.gain.setZero();  // slow enough for a full replay
    const int n = setting.problem.outputs;
    Rig steady(setting), restored(setting);
    Random random(1);
    for (int k = 0; k < 120; ++k) {
      const std::string bytes = Save(*restored.loop);
      restored.loop = MakeLoop(setting);
      ASSERT_TRUE(Restore(*restored.loop, bytes).ok());
      const Vector r = Normal(random, n, 1), w = Normal(random, n, 1, 0.05);
      for (Rig* rig : {&steady, &restored}) {
        if (k == 80) rig->loop->Update({.cost = Cost{.S = Matrix::Identity(2, 2)}}).IgnoreError();
        rig->Step(r, w);
      }
      ASSERT_TRUE(steady.u == restored.u) << variant << ", step " << k;
    }
    EXPECT_EQ(steady.verdict.phase, Phase::kControlling);
  }
}

// Across the break, the last disturbance stands in for the next, so the noise bounds the bump.
TEST(Tracker, GoesOnFromItsDurableTier) {
  for (int variant = 0; variant < 6; ++variant) {
    SCOPED_TRACE(variant);
    Setting setting = RandomSetting(variant == 1 ? 6 : 2, 2, 1);
    setting.options.identification = {.steps = 200, .lags = 5};
    if (variant >= 2) setting.Known();
    if (variant == 3) setting.problem.cost = {.shape = CostShape::kL1};
    if (variant == 4) setting.options.gain.setZero();  // slow enough for a full replay
    setting.options.policy.as_published = variant == 5;
    const Vector r = Vector::Constant(setting.problem.outputs, 2);
    rig::ExpectGoesOnFromDurableTier([&] { return MakeLoop(setting); }, setting.A, setting.B, r,
                                     0.01, 2000, 0.02);
  }
}

TEST(Tracker, SurvivesDamagedState) {
  Setting setting = PaperSetting().Limit(-5, 5);
  setting.options.identification = {.steps = 30, .lags = 2};
  Random random(1);
  for (const int steps : {20, 60, 70}) {
    if (steps == 70) setting = ScalarSetting(0.95, 1, 0).Known();
    Rig source(setting);
    source.Run(steps, 1);
    const std::string bytes = Save(*source.loop);
    for (int trial = 0; trial < 500; ++trial) {
      std::string damaged = bytes;
      damaged.replace(random.Next() % (bytes.size() - 2), 2, trial % 2 == 0 ? "\xff\x7f" : "\1\1");
      Rig rig(setting);
      if (!Restore(*rig.loop, damaged).ok()) continue;
      rig.Run(40, 1);
      ASSERT_TRUE(rig.u.allFinite());
    }
  }
}

TEST(Tracker, RefusesBadOptionsByName) {
  const auto refusal = [](void (*spoil)(Setting&)) {
    Setting setting = PaperSetting();
    spoil(setting);
    return std::string(TryLoop(setting).status().message());
  };
  EXPECT_THAT(refusal([](Setting& s) { s.options.gain = {}; }), StartsWith("gain: is missing"));
  EXPECT_THAT(refusal([](Setting& s) { s.options.gain = Scalar(1); }), StartsWith("gain"));
  EXPECT_THAT(refusal([](Setting& s) { s.options.gain(1) = NAN; }), StartsWith("gain"));
  EXPECT_THAT(refusal([](Setting& s) { s.Known().options.gain *= -1; }), HasSubstr("u = −Kx"));
  EXPECT_THAT(refusal([](Setting& s) { s.options.A = s.A; }), StartsWith("B: is missing"));
  EXPECT_THAT(refusal([](Setting& s) { s.problem.probe = {}; }), HasSubstr("probe"));
  EXPECT_THAT(refusal([](Setting& s) { s.problem.delay = 1; }), StartsWith("delay"));
  EXPECT_THAT(refusal([](Setting& s) { s.options.policy.memory = 101; }), StartsWith("memory"));
  EXPECT_THAT(refusal([](Setting& s) { s.options.policy.rollout = 0; }), StartsWith("rollout"));
  EXPECT_THAT(refusal([](Setting& s) { s.options.policy.step_size = NAN; }), StartsWith("step_"));
  EXPECT_THAT(refusal([](Setting& s) { s.options.policy.radius = -1; }), StartsWith("radius"));
}

TEST(InPlace, ClipsOnlyTheSingularValuesAboveTheRadius) {
  Random random(1);
  for (int trial = 0; trial < 49; ++trial) {
    const Matrix M = Normal(random, 1 + trial % 7, 1 + trial / 7);
    Matrix clipped = M;
    Vector work(2 * M.size());
    const double norm = SpectralNorm(M);
    EXPECT_NEAR(ClipSpectralNorm(clipped, 2 * norm, AsMutableValues(work)), norm, 1e-12);
    EXPECT_TRUE(clipped == M);
    EXPECT_EQ(ClipSpectralNorm(clipped, 0.6 * norm, AsMutableValues(work)), 0.6 * norm);
    EXPECT_NEAR(SpectralNorm(clipped), 0.6 * norm, 1e-12);
    EXPECT_NEAR(SpectralNorm(M - clipped), 0.4 * norm, 1e-12);
  }
}

TEST(InPlace, JudgesStabilityInAnyUnits) {
  const auto stable = [](double pole, double coupling) {
    Matrix A{{pole, coupling}, {0, pole}}, spare(2, 2);
    return PowersVanish(A, spare);
  };
  EXPECT_TRUE(stable(0.99999, 1e12));
  EXPECT_FALSE(stable(1, 0));
  EXPECT_FALSE(stable(-1.00001, 1e-12));
  EXPECT_FALSE(stable(NAN, 0));
}

}  // namespace
}  // namespace loopwise::tracker_rig
