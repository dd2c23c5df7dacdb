// What `auto` offers besides control: head starts, planning, its description and its state.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>

#include "core/deferred.h"
#include "tests/core/allocations.h"
#include "tests/core/auto_families.h"
#include "tests/core/auto_rig.h"
#include "tests/core/classic_rig.h"

namespace loopwise::trial {
namespace {

using loopwise::rig::Restore;
using loopwise::rig::Save;
using testing::HasSubstr;

Scenario Shortened(Scenario scenario, int steps) {
  scenario.reference = scenario.reference.leftCols(steps).eval();
  return scenario;
}

// Puts a sluggish PI controller in charge of the rig's actuator, and logs what it does.
struct Incumbent {
  void Drive(Rig& rig) {
    rig.sensor = [this](double reading) { return y.emplace_back(reading); };
    rig.actuator = [this](double) {
      integral += 0.05 * (r - y.back());
      return u.emplace_back(integral + 0.5 * (r - y.back()));
    };
    for (const double level : {1.0, 2.0, 0.5, 1.5}) rig.Steps(150, r = level);
    rig.sensor = rig.actuator = std::identity();
  }

  double r = 0;
  double integral = 0;
  std::vector<double> y, u;
};

void ExpectASmoothTakeover(Rig& rig) {
  const Span span = rig.Steps(200, 1.5);
  EXPECT_FALSE(span.flags & (kProbing | kFallback));
  EXPECT_LT(span.worst_error, 0.03);
  EXPECT_LT(std::max(span.high - 1.5, 1.5 - span.low), 0.15);
  EXPECT_EQ(rig.verdict.phase, Phase::kControlling);
  EXPECT_LT(rig.After(40, 100, 0.5).worst_error, 0.03);
}

TEST(AutoHeadStart, TakesOverFromShadowWithoutABumpOrAProbe) {
  Rig rig{.late = 2, .noise = 0.005, .reports = true};
  rig.Start(Limited(-5, 5), {.shadow = true});
  Incumbent().Drive(rig);
  EXPECT_EQ(rig.verdict.phase, Phase::kShadow);
  ASSERT_TRUE(rig.loop->Update({.shadow = false}).ok());
  ExpectASmoothTakeover(rig);
}

TEST(AutoHeadStart, TakesOverFromALogWithGapsAndSpikes) {
  Rig rig{.late = 2, .noise = 0.005};
  rig.Start(Limited(-5, 5), {.shadow = true});
  Incumbent log;
  log.Drive(rig);
  log.y[200] = log.u[333] = std::nan("");
  log.y[400] = 1000;
  rig.loop = Open(Limited(-5, 5), {.log_y = Column(log.y), .log_u = Column(log.u)});
  EXPECT_NEAR(PulseResponse(rig.loop->Describe(), 3)[2], 0.1, 0.02);
  ExpectASmoothTakeover(rig);
}

TEST(AutoHeadStart, ProbesIfTheLogSaysNothing) {
  Rig rig{.noise = 0.005};
  rig.Start(Limited(-5, 5), {.log_y = Matrix::Zero(500, 1), .log_u = Matrix::Zero(500, 1)});
  EXPECT_TRUE(rig.Steps(100, 1).flags & kProbing);
  EXPECT_LT(rig.After(100, 100, 1).worst_error, 0.03);
}

TEST(AutoHeadStart, CatchesAFastPlantGivenAnyHint) {
  const std::vector<AutoOptions> hints = {
      {.A = Column({1.4}), .B = Column({1.3})},
      {.gain = Column({1})},
      {.pid = PidOptions{.kp = Column({1}), .ki = Column({0.1})}}};
  for (const AutoOptions& hint : hints) {
    Rig rig{.a = 1.5, .b = 1, .noise = 0.001, .x = 2};
    rig.Start(Limited(-4, 4), hint);
    EXPECT_LT(rig.Steps(150, 0).worst_error, 4);
    EXPECT_EQ(rig.verdict.phase, Phase::kControlling);
    EXPECT_LT(rig.After(400, 100, 1).worst_error, 0.02);
    EXPECT_NEAR(PulseResponse(rig.loop->Describe(), 1)[0], 1, 0.03);
  }
}

TEST(AutoHeadStart, OutgrowsARoughModelOfTheWrongSign) {
  Rig rig{.noise = 0.01};
  rig.Start(Limited(-5, 5), {.A = Column({0.8}), .B = Column({-0.1})});
  EXPECT_LT(rig.After(200, 200, 1).worst_error, 0.05);
}

TEST(AutoOptions, NameTheFieldAtFault) {
  const auto refusal = [](Problem problem, AutoOptions options) {
    EXPECT_TRUE(Resolve(problem).ok());
    return std::string(MakeAuto(problem, std::move(options)).status().message());
  };
  const Problem good = Limited(-1, 1);
  const Matrix one = Column({1});
  const Matrix nan = Column({std::nan("")});
  EXPECT_THAT(refusal({.outputs = 1, .inputs = 1}, {}), HasSubstr("probe"));
  EXPECT_THAT(refusal({.outputs = 65, .inputs = 1}, {}), HasSubstr("at most 64"));
  EXPECT_THAT(refusal({.outputs = 1, .inputs = 33}, {}), HasSubstr("at most 32"));
  EXPECT_THAT(refusal(good, {.log_y = one}), HasSubstr("log_u:"));
  EXPECT_THAT(refusal(good, {.log_u = one}), HasSubstr("log_y:"));
  EXPECT_THAT(refusal(good, {.log_y = nan, .log_u = one}), HasSubstr("log_y:"));
  EXPECT_THAT(refusal(good, {.A = one}), HasSubstr("B:"));
  EXPECT_THAT(refusal(good, {.A = nan, .B = one}), HasSubstr("A:"));
  EXPECT_THAT(refusal(good, {.A = one, .B = 0 * one}), HasSubstr("B:"));
  EXPECT_THAT(refusal(good, {.A = 1e308 * one, .B = 1e308 * one}), HasSubstr("B:"));
  EXPECT_THAT(refusal(good, {.gain = Matrix::Ones(2, 1)}), HasSubstr("gain:"));
  EXPECT_THAT(refusal(good, {.gain = one, .pid = PidOptions()}), HasSubstr("not both"));
  EXPECT_THAT(refusal(good, {.pid = PidOptions{.kp = nan}}), HasSubstr("kp"));
}

// A mass that is pushed. A law that is merely clipped overshoots a far setpoint by much.
TEST(AutoPlan, BrakesInTimeUnderInputAndRateLimits) {
  for (const double rate : {std::numeric_limits<double>::infinity(), 0.15}) {
    Scenario mass{Sampled(Rows(2, {0, 1, 0, 0}), Column({0, 1}), 0.1),
                  Vector::Zero(2),
                  Rows(1, {1, 0}),
                  Signal(1, 900, [](int, int k) { return k < 600 ? 0.1 * (k / 100 % 2) : 5; }),
                  LoadSteps(0, 900),
                  1e-4,
                  0,
                  Process(1, Column({0}), -1, 1, 0.01)};
    mass.problem.limits.du_max = Column({rate});
    const auto loop = Open(mass.problem);
    double farthest = 0;
    const Vector cost = trial::Run(
        mass, Weather(mass, 0), [&](int k, const Vector& y, Values r, const Vector& x, Vector& u) {
          Through (*loop)(k, y, r, x, u);
          farthest = std::max(farthest, x[0]);
        });
    EXPECT_LT(farthest, 5.8) << rate;
    EXPECT_LT(cost.tail(100).mean(), 1e-4) << rate;
  }
}

TEST(AutoPlan, MovesAheadOfAPreviewedStep) {
  const auto cost = [](int known) {
    Rig rig{.late = 5, .noise = 0.002};
    rig.Start(Limited(-5, 5));
    const auto reference = [](int k) { return k / 100 % 2; };
    double sum = 0;
    for (int k = 0; k < 1000; ++k) {
      rig.preview.clear();
      for (int ahead = 1; ahead <= known; ++ahead) rig.preview.push_back(reference(k + ahead));
      if (k >= 500) sum += std::pow(rig.x - reference(k), 2);
      rig.Step(reference(k));
    }
    return sum;
  };
  EXPECT_LT(cost(30), 0.25 * cost(0));
}

TEST(AutoUnits, DoNotChangeTheActions) {
  const Scenario tanks = Shortened(Tanks(false), 700);
  const auto actions = [&](const Vector& y_unit, const Vector& u_unit) {
    Problem problem = tanks.problem;
    problem.cost = {};
    for (Vector* values : {&problem.u0, &problem.limits.u_min, &problem.limits.u_max})
      values->array() *= u_unit.array();
    const auto loop = Open(problem);
    Matrix all(2, 700);
    trial::Run(tanks, Weather(tanks, 0),
               [&](int k, const Vector& y, Values r, const Vector& x, Vector& u) {
                 const Vector scaled_r = AsVector(r).cwiseProduct(y_unit);
                 Through (*loop)(k, y.cwiseProduct(y_unit), AsValues(scaled_r), x, u);
                 all.col(k) = u = u.cwiseQuotient(u_unit);
               });
    return all;
  };
  const Matrix plain = actions(Vector::Ones(2), Vector::Ones(2));
  EXPECT_LT((actions(Column({1e-9, 1e9}), Column({1e9, 3e-9})) - plain).cwiseAbs().maxCoeff(),
            1e-6);
}

TEST(AutoFreeze, StopsLearningAndProbingButStillRejectsALoad) {
  Rig rig{.noise = 0.005};
  rig.Start(Limited(-5, 5));
  rig.Steps(100, 1);
  ASSERT_TRUE(rig.loop->Update({.frozen = true}).ok());
  const Description before = rig.loop->Describe();
  rig.b = 0.15;
  rig.bias = 0.05;
  const Span span = rig.After(200, 1000, 2);
  EXPECT_EQ(rig.verdict.phase, Phase::kFrozen);
  EXPECT_FALSE(span.flags & kProbing);
  EXPECT_LT(span.rms_error, 0.02);
  EXPECT_EQ(rig.loop->Describe().B, before.B);
  EXPECT_EQ(rig.loop->Describe().matrices["law_D"], before.matrices.at("law_D"));
}

TEST(AutoFreeze, KeepsItsModelThroughAFallAndAReset) {
  Rig rig{.noise = 0.005};
  rig.Start(Limited(-5, 5));
  rig.Steps(300, 1);
  ASSERT_TRUE(rig.loop->Update({.frozen = true}).ok());
  rig.bias = 5;  // ten times what the input can hold
  EXPECT_TRUE(rig.Steps(60, 1).flags & kClipped);
  rig.bias = rig.x = 0;
  rig.reset = true;
  EXPECT_LT(rig.After(200, 100, 1).rms_error, 0.05);
  EXPECT_EQ(rig.verdict.phase, Phase::kFrozen);
}

TEST(AutoFreeze, FallsBackIfThereIsNoModelYet) {
  Rig rig;
  rig.Start(Limited(-5, 5));
  ASSERT_TRUE(rig.loop->Update({.frozen = true}).ok());
  rig.Step(1);
  EXPECT_EQ(rig.verdict.phase, Phase::kFallback);
  EXPECT_THAT(rig.verdict.reason, HasSubstr("frozen"));
}

TEST(AutoWeights, TakeEffectAtOnceWhenChanged) {
  Rig rig;
  rig.Start(Limited(-5, 5));
  rig.Steps(300, 1);
  // The steady gain is 1, so equal weights on e and u split the difference.
  ASSERT_TRUE(rig.loop->Update({.cost = Cost{.R = Column({1})}, .frozen = true}).ok());
  rig.Steps(60, 1);
  EXPECT_NEAR(rig.x, 0.5, 0.01);
}

TEST(AutoDescribe, GivesAModelThatPredictsAndTheLawThatActs) {
  Problem problem = Limited(0, 100);
  problem.u0 = Column({10});
  Rig rig{.a = 0.95, .bias = 13.6575, .lag = 0.6, .late = 3, .x = 293.15, .inner = 10};
  rig.Start(problem);
  rig.Steps(500, 295);
  ASSERT_TRUE(rig.loop->Update({.frozen = true}).ok());
  Description model = rig.loop->Describe();
  EXPECT_GT(model.fit[0], 0.99);

  // Both systems are brought to the rig's steady state, and then follow it through a small step.
  const auto& law = model.matrices;
  const auto rest = [](const Matrix& A, const Vector& push) {
    return Vector(*Solve(Matrix::Identity(A.rows(), A.rows()) - A, push));
  };
  Vector x = rest(model.A, model.B * rig.u + model.offset);
  Vector z = Vector::Zero(law.at("law_A").rows());
  const double rested_u = rig.u;
  for (int k = 0; k < 100; ++k) {
    EXPECT_NEAR(model.C.row(0).dot(x) + model.y_offset[0], rig.x, 1e-3);
    const Vector given = Column({rig.x - 295, 0.1});
    rig.Step(295.1);
    EXPECT_NEAR(law.at("law_C").row(0).dot(z) + law.at("law_D").row(0).dot(given), rig.u - rested_u,
                1e-3);
    z = (law.at("law_A").lazyProduct(z) + law.at("law_B").lazyProduct(given)).eval();
    x = (model.A.lazyProduct(x) + model.B * rig.u + model.offset).eval();
  }
}

TEST(AutoDescribe, TheExportedLawActsAlikeUnderNoiseFromItsState) {
  Rig rig{.lag = 0.6, .late = 4, .noise = 0.01};
  rig.Start(Limited(-5, 5));
  for (const double r : {1.0, -1.0, 0.5}) rig.Steps(200, r);
  ASSERT_TRUE(rig.loop->Update({.frozen = true}).ok());
  const auto law = rig.loop->Describe().matrices;
  Vector z = law.at("law_state");
  Vector given = Column({0, 0.5});
  rig.sensor = [&](double y) { return given[0] = y; };
  for (int k = 0; k < 100; ++k) {
    rig.Step(0.5);
    ASSERT_NEAR(law.at("law_C").row(0).dot(z) + law.at("law_D").row(0).dot(given), rig.u, 1e-9)
        << k;
    z = (law.at("law_A").lazyProduct(z) + law.at("law_B").lazyProduct(given)).eval();
  }
}

TEST(AutoHeadStart, ALogUnderFeedbackAtOneSetpointProvesNothingAndSaysSo) {
  for (uint64_t seed = 0; seed < 5; ++seed) {
    Random random(seed);
    std::vector<double> y, u;
    for (double x = 0, load = 0, integral = 0; y.size() < 2000;) {
      y.push_back(x + 0.01 * Gaussian(random));
      u.push_back((integral -= 0.1 * y.back()) - 2 * y.back());
      x = 0.9 * x + 0.1 * (u.back() + (load = 0.98 * load + 0.1 * Gaussian(random)));
    }
    const Description model =
        Open(Limited(-5, 5), {.log_y = Column(y), .log_u = Column(u)})->Describe();
    EXPECT_FALSE(model.ready);
    EXPECT_EQ(model.A.size(), 0);
    EXPECT_THAT(model.verdict, HasSubstr("feedback"));
  }
}

TEST(AutoHeadStart, AGoodLogIsUsedAtFullStrengthFromTheFirstStep) {
  Random random(0);
  Rig rig{.noise = 0.005};
  std::vector<double> y, u;
  for (int k = 0; k < 200; ++k) {
    y.push_back(rig.x + rig.noise * Gaussian(random));
    rig.x = rig.a * rig.x + rig.b * u.emplace_back(Between(random, -0.3, 0.3));
  }
  Problem problem = Limited(-5, 5);
  problem.cost.S = Column({1e-3});
  rig.Start(problem, {.log_y = Column(y), .log_u = Column(u)});
  const Description model = rig.loop->Describe();
  EXPECT_TRUE(model.ready);
  EXPECT_NEAR(model.matrices.at("gain")(0, 0), 1, 3 * model.matrices.at("gain_std")(0, 0));
  EXPECT_LT(model.matrices.at("gain_std")(0, 0), 0.1);
  rig.Step(2);
  EXPECT_EQ(rig.u, 5);
  EXPECT_LT(rig.After(8, 50, 2).worst_error, 0.05);
}

TEST(AutoState, RestoresAtAnyStepToTheSameBits) {
  for (const Scenario& whole : {DistillationColumn(), Changing(), LateServo(),
                                RandomPlant("full_state", 4), RandomPlant("slow", 29)}) {
    const Scenario scenario = Shortened(whole, 1600);
    auto loop = Open(scenario.problem);
    const Vector cost =
        trial::Run(scenario, Weather(scenario, 0),
                   [&](int k, const Vector& y, Values r, const Vector& x, Vector& u) {
                     if (k < 100 || k % 7 == 0) {
                       const std::string bytes = Save(*loop);
                       loop = Open(scenario.problem);
                       ASSERT_TRUE(Restore(*loop, bytes).ok());
                     }
                     Through (*loop)(k, y, r, x, u);
                   });
    EXPECT_TRUE(cost == RunAuto(scenario, 0));
  }
}

TEST(AutoState, RestoresWithoutTheLog) {
  Rig rig{.noise = 0.005};
  rig.Start(Limited(-5, 5), {.shadow = true});
  Incumbent log;
  log.Drive(rig);
  rig.loop = Open(Limited(-5, 5), {.log_y = Column(log.y), .log_u = Column(log.u)});
  Rig twin{.noise = rig.noise, .x = rig.x};
  twin.Start(Limited(-5, 5));
  twin.random = rig.random;
  ASSERT_TRUE(Restore(*twin.loop, Save(*rig.loop)).ok());
  rig.Steps(400, 1);
  twin.Steps(400, 1);
  EXPECT_EQ(rig.u, twin.u);
}

TEST(AutoState, SurvivesDamagedBytes) {
  Rig rig{.late = 2, .noise = 0.01};
  rig.Start(Limited(-5, 5));
  rig.Steps(60, 1);
  const std::string bytes = Save(*rig.loop);
  Random random(1);
  int accepted = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    std::string damaged = bytes;
    for (int k = 0; k < 3; ++k)
      damaged[random.Next() % bytes.size()] = static_cast<char>(random.Next());
    rig.loop = Open(Limited(-5, 5));
    if (!Restore(*rig.loop, damaged).ok()) continue;
    ++accepted;
    rig.x = 1;
    EXPECT_TRUE(std::isfinite(rig.Steps(30, 1).rms_move));
    rig.loop->Describe();
  }
  EXPECT_GT(accepted, 100);
}

TEST(AutoState, StaysWithinItsLimitsWhateverItReads) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Rig rig;
    rig.sensor = [&](double) {
      return rig.random.Sign() * LogBetween(rig.random, seed % 2 == 0 ? 1e-200 : 1e90, 1e100);
    };
    rig.Start(Limited(-5, 5, seed));
    const Span span = rig.Steps(1500, 1e100);
    EXPECT_LE(std::max(span.high, -span.low), 5);
  }
}

TEST(AutoState, ActsWithoutAllocatingOnceItHasItsFirstRows) {
  for (const Scenario& scenario :
       {DistillationColumn(), LateServo(), RandomPlant("more_inputs", 1)}) {
    for (const bool banded : {false, true}) {
      Problem problem = scenario.problem;
      if (banded) {
        problem.cost = {};
        problem.y_high = Vector::Constant(problem.outputs, 0.5);
        problem.price = Vector::Constant(problem.inputs, 1e-3);
        problem.du_min = Vector::Constant(problem.inputs, 1e-3);
      }
      const auto loop = Open(problem);
      size_t allocations = 0;
      trial::Run(Shortened(scenario, 1000), Weather(scenario, 0),
                 [&](int k, const Vector& y, Values r, const Vector&, Vector& u) {
                   const size_t count = CountAllocations(
                       [&] { loop->Act({.y = AsValues(y), .r = r}, AsMutableValues(u)); });
                   if (k > 50) allocations += count;
                   loop->Learn();
                 });
      EXPECT_EQ(allocations, 0);
    }
  }
}

TEST(AutoState, ActsAlikeWhereverItsRedesignsRun) {
  const Scenario scenario = Shortened(DistillationColumn(), 1500);
  const Vector alone = RunAuto(scenario, 0);
  static std::vector<std::jthread> threads;
  executor_of_this_thread = [](std::function<void()> task) {
    threads.emplace_back(std::move(task));
  };
  EXPECT_TRUE(RunAuto(scenario, 0) == alone);
  executor_of_this_thread = nullptr;
  EXPECT_GT(threads.size(), 10);
  threads.clear();
}

TEST(AutoState, ATwinActsAsIfItHadBeenBuiltWithItsSeed) {
  const AutoOptions rough{.A = Column({0.8}), .B = Column({0.15})};
  Rig built{.noise = 0.01};
  Rig twin{.noise = 0.01};
  built.Start(Limited(-5, 5, 7), rough);
  twin.Start(Limited(-5, 5, 7));
  twin.loop = Open(Limited(-5, 5, 1), rough)->Twin(7);
  EXPECT_EQ(built.Steps(200, 1).rms_move, twin.Steps(200, 1).rms_move);
}

TEST(AutoState, GoesOnWithoutABumpFromItsDurableTier) {
  for (const bool frozen : {false, true}) {
    Rig rig{.lag = 0.6, .late = 3, .noise = 0.005};
    rig.Start(Limited(-5, 5));
    rig.Steps(300, -1);
    ASSERT_TRUE(rig.loop->Update({.frozen = frozen}).ok());
    rig.bias = 0.05;
    rig.Steps(300, 1);
    const double before = rig.u;
    const std::string bytes = loopwise::rig::WithUnknownExactSections(Save(*rig.loop));
    rig.loop = Open(Limited(-5, 5));
    ASSERT_TRUE(Restore(*rig.loop, bytes).ok());
    const Span span = rig.Steps(200, 1);
    EXPECT_LT(std::max(span.high - before, before - span.low), 0.15) << frozen;
    EXPECT_EQ(span.flags, 0) << frozen;
    EXPECT_LT(rig.After(80, 100, 0).worst_error, 0.03) << frozen;
  }
}

TEST(AutoState, HoldsASetpointForAMillionSteps) {
  Rig rig{.lag = 0.7, .noise = 0.01};
  rig.Start(Limited(-5, 5));
  const Span early = rig.After(2000, 10000, 1);
  const size_t bytes = Save(*rig.loop).size();
  const Span late = rig.Steps(1'000'000, 1);
  EXPECT_LT(late.rms_error, 1.3 * early.rms_error);
  EXPECT_LT(late.worst_error, 0.04);
  EXPECT_EQ(late.flags, 0);
  EXPECT_LT(Save(*rig.loop).size(), 1.5 * bytes);
  EXPECT_LT(rig.After(60, 100, 2).worst_error, 0.05);
}

}  // namespace
}  // namespace loopwise::trial
