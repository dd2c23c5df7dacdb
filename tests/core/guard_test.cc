// The guard and the settings that it enforces, mostly around a scripted controller.
#include "core/control/guard.h"

#include <cmath>
#include <limits>
#include <utility>

#include "tests/core/classic_rig.h"

namespace loopwise::rig {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInf = std::numeric_limits<double>::infinity();

// Asks for `wish`, and keeps what it was shown.
struct Scripted final : Controller {
  Verdict Act(const Observation& observation, MutableValues u) override {
    seen = observation;
    previous_u = observation.previous_u[0];
    r = observation.r[0];
    ++acts;
    u[0] = wish;
    return verdict;
  }
  void Learn() override { ++lessons; }
  absl::Status Update(const Problem& /*problem*/, const Mode& /*mode*/) override { return answer; }
  Description Describe() const override { return {}; }
  void Archive(StateArchive& /*archive*/) override {}
  size_t Bytes() const override { return 0; }

  double wish = 1;
  Verdict verdict;
  absl::Status answer;
  Observation seen;
  double previous_u = 0, r = 0;
  int acts = 0, lessons = 0;
};

class Guarded : public ::testing::Test {
 protected:
  void Open(Limits limits = {}, Vector u0 = {}) {
    auto controller = std::make_unique<Scripted>();
    law = controller.get();
    loop = Close(Single(std::move(limits), std::move(u0)), std::move(controller));
  }
  void Expect(double y, double u, Phase phase, uint32_t flags, StepInput input = {}, double r = 0) {
    const Reply reply = Step(*loop, List({y}), List({r}), input);
    ++steps;
    EXPECT_EQ(reply.u[0], u) << "step " << steps;
    EXPECT_EQ(reply.verdict.phase, phase) << "step " << steps;
    EXPECT_EQ(reply.verdict.flags, flags) << "step " << steps;
    if (phase == Phase::kHolding) {
      EXPECT_NE(reply.verdict.reason, nullptr);
    }
  }

  Scripted* law = nullptr;
  std::unique_ptr<Loop> loop;
  int steps = 0;
};

TEST_F(Guarded, ClipsAndLimitsTheRateAndSaysWhich) {
  Open({.u_min = List({-1}), .u_max = List({2.5}), .du_max = List({1})});
  law->wish = 9;
  Expect(0, 1, Phase::kControlling, kRateLimited);
  Expect(0, 2, Phase::kControlling, kRateLimited);
  Expect(0, 2.5, Phase::kControlling, kClipped);
  law->wish = 2.5;
  Expect(0, 2.5, Phase::kControlling, kClipped);
  law->wish = 2;
  Expect(0, 2, Phase::kControlling, 0);
}

TEST_F(Guarded, InputLimitsOutrankTheRateAndTheFallback) {
  Open({.du_max = List({0.25})});
  ASSERT_EQ(Message(loop->Update({.limits = {.u_min = List({5})}})), "ok");
  Expect(0, 5, Phase::kControlling, kClipped);
  law->verdict.phase = Phase::kFallback;
  Expect(0, 5, Phase::kFallback, kFallback | kClipped);
}

TEST_F(Guarded, HoldsThreeStepsThenFallsBackThenRecovers) {
  Open({.fallback = List({-2})});
  Expect(0, 1, Phase::kControlling, 0);
  for (const double y : {kNan, kInf, 1e308}) Expect(y, 1, Phase::kHolding, kBadReading);
  Expect(-kInf, -2, Phase::kFallback, kBadReading | kFallback);
  Expect(0, 1, Phase::kControlling, 0);
  EXPECT_FALSE(law->seen.continues);
  EXPECT_EQ(law->seen.missed, 4);
  EXPECT_EQ(law->previous_u, -2);
  EXPECT_EQ(law->acts, 2);
  EXPECT_EQ(law->lessons, 2);
  Expect(0.1, 1, Phase::kControlling, 0);
  EXPECT_TRUE(law->seen.continues);
}

TEST_F(Guarded, HoldsU0IfTheFirstReadingIsBadOrAnOverloadCode) {
  Open({}, List({7}));
  Expect(kNan, 7, Phase::kHolding, kBadReading);
  Expect(9.9e37, 7, Phase::kHolding, kBadReading | kOutlier);
  Expect(0, 1, Phase::kControlling, 0);
  EXPECT_TRUE(law->seen.new_episode);
}

TEST_F(Guarded, TripsAtOnceAndStaysTrippedUntilResumed) {
  Open({.du_max = List({0.75}), .y_max = List({10})});
  Expect(10, 0.75, Phase::kControlling, kRateLimited);
  Expect(9, 1, Phase::kControlling, 0);
  Expect(11, 0.25, Phase::kFallback, kOutOfBounds | kFallback | kRateLimited);
  Expect(0, 0, Phase::kFallback, kOutOfBounds | kFallback, {.new_episode = true});
  ASSERT_EQ(Message(loop->Update({.resume = true})), "ok");
  Expect(11, 0, Phase::kFallback, kOutOfBounds | kFallback);
  ASSERT_EQ(Message(loop->Update({.resume = true})), "ok");
  Expect(0, 0.75, Phase::kControlling, kRateLimited);
}

TEST_F(Guarded, KeepsTheLastGoodReference) {
  Open();
  Expect(0, 0, Phase::kHolding, kBadReference, {}, kNan);
  Expect(0, 1, Phase::kControlling, 0, {}, 3);
  Expect(0, 1, Phase::kControlling, kBadReference, {}, 1e308);
  EXPECT_EQ(law->r, 3);
  const Vector preview = List({1, kNan});
  Expect(0, 1, Phase::kControlling, kBadReference, {.preview = AsValues(preview)});
  EXPECT_TRUE(law->seen.preview.empty());
  Expect(0, 1, Phase::kControlling, 0, {.preview = AsValues(preview).first(1)});
  EXPECT_EQ(law->seen.preview.size(), 1);
}

TEST_F(Guarded, FallsBackFromAnActionThatIsNotFinite) {
  Open(Within(5), List({2}));
  law->wish = kNan;
  law->verdict.flags = kProbing;
  Expect(0, 2, Phase::kFallback, kFallback | kCannotControl);
}

TEST_F(Guarded, PassesOnWhatWasApplied) {
  Open(Within(5));
  const Vector applied = List({0.8, kNan, 1e30});
  Expect(0, 1, Phase::kControlling, 0);
  Expect(1, 1, Phase::kControlling, 0, {.applied = AsValues(applied).first(1)});
  EXPECT_TRUE(law->seen.applied_known && law->seen.continues);
  EXPECT_EQ(law->previous_u, 0.8);
  for (const int bad : {1, 2}) {
    Expect(0, 1, Phase::kControlling, 0, {.applied = AsValues(applied).subspan(bad, 1)});
    EXPECT_FALSE(law->seen.applied_known || law->seen.continues);
    EXPECT_EQ(law->previous_u, 1);
  }
}

TEST_F(Guarded, TakesAnUnansweredActionAsUnused) {
  Open();
  Expect(0, 1, Phase::kControlling, 0);
  law->wish = 2;
  Expect(1, 2, Phase::kControlling, 0);
  Expect(2, 2, Phase::kControlling, 0, {.unanswered = 1});
  EXPECT_EQ(law->previous_u, 1);
  EXPECT_FALSE(law->seen.continues);
  const Vector applied = List({0.5});
  Expect(1, 2, Phase::kControlling, 0, {.applied = AsValues(applied), .unanswered = 1});
  EXPECT_TRUE(law->seen.continues);
  Expect(2, 2, Phase::kControlling, 0, {.applied = AsValues(applied), .unanswered = 3});
  EXPECT_FALSE(law->seen.continues);
  EXPECT_EQ(law->seen.missed, 2);
  Expect(kNan, 0.5, Phase::kHolding, kBadReading, {.unanswered = UINT32_MAX});
}

TEST_F(Guarded, RemembersAResetThatCameWithABadReading) {
  Open();
  Expect(0, 1, Phase::kControlling, 0);
  Expect(kNan, 1, Phase::kHolding, kBadReading, {.new_episode = true});
  Expect(10, 1, Phase::kControlling, 0);
  EXPECT_TRUE(law->seen.new_episode && !law->seen.continues);
}

TEST_F(Guarded, TakesOverFromTheAppliedInputAfterShadowing) {
  Open({.du_max = List({1})});
  ASSERT_EQ(Message(loop->Update({.shadow = true})), "ok");
  const Vector applied = List({30});
  Expect(0, 29, Phase::kShadow, kRateLimited, {.applied = AsValues(applied)});
  Expect(1, 29, Phase::kShadow, kRateLimited);
  EXPECT_FALSE(law->seen.continues);
  ASSERT_EQ(Message(loop->Update({.frozen = true, .shadow = false})), "ok");
  Expect(2, 29, Phase::kFrozen, kRateLimited);
  Expect(3, 28, Phase::kFrozen, kRateLimited);
}

TEST_F(Guarded, OverrideReplacesTheActionSent) {
  Open();
  Vector u = List({0});
  const Vector zero = List({0});
  loop->Act({.y = AsValues(zero), .r = AsValues(zero)}, AsMutableValues(u));
  loop->Override(AsValues(List({4})));
  loop->Learn();
  Expect(1, 1, Phase::kControlling, 0);
  EXPECT_EQ(law->previous_u, 4);
}

TEST_F(Guarded, ARefusedUpdateChangesNothing) {
  Open(Within(5));
  const std::string before = Save(*loop);
  EXPECT_THAT(Message(loop->Update({.limits = {.u_min = List({6})}, .frozen = true})),
              StartsWith("u_min:"));
  EXPECT_THAT(Message(loop->Update({.limits = {.fallback = List({6})}})), StartsWith("fallback:"));
  EXPECT_THAT(Message(loop->Update({.cost = Cost{.R = Eye(1, -1)}})), StartsWith("R:"));
  law->answer = absl::InvalidArgumentError("no");
  EXPECT_EQ(Message(loop->Update({.limits = Within(1)})), "no");
  EXPECT_EQ(Save(*loop), before);
}

TEST_F(Guarded, RestoresWhatUpdatesChanged) {
  Open();
  const Cost cost{.Q = Eye(1, 3), .shape = CostShape::kHuber, .width = List({2})};
  ASSERT_EQ(Message(loop->Update({.cost = cost, .limits = Within(0.5), .frozen = true})), "ok");
  const std::string saved = Save(*loop);
  Open();
  ASSERT_EQ(Message(Restore(*loop, saved)), "ok");
  EXPECT_EQ(loop->problem().cost.width[0], 2);
  Expect(0, 0.5, Phase::kFrozen, kClipped);
}

TEST_F(Guarded, ItsLimitsModeTripAndLastActionAreDurable) {
  const Limits limits{.du_max = List({0.25}), .y_max = List({9})};
  const auto move_to_another_build = [&] {
    const std::string saved = WithUnknownExactSections(Save(*loop));
    Open();
    ASSERT_EQ(Message(Restore(*loop, saved)), "ok");
  };
  Open();
  Expect(0, 1, Phase::kControlling, 0);
  ASSERT_EQ(Message(loop->Update({.limits = limits, .frozen = true})), "ok");
  Expect(10, 0.75, Phase::kFallback, kFallback | kOutOfBounds | kRateLimited);
  move_to_another_build();
  Expect(1, 0.5, Phase::kFallback, kFallback | kOutOfBounds | kRateLimited);
  ASSERT_EQ(Message(loop->Update({.resume = true})), "ok");
  move_to_another_build();
  Expect(2, 0.75, Phase::kFrozen, kRateLimited);
}

TEST(Guard, AStuckSensorIsDurable) {
  const auto loop = PiLoop(Single(Within(5)), 1, 0.1), copy = PiLoop(Single(Within(5)), 1, 0.1);
  Random random(1);
  for (int k = 0; k < 100; ++k) Step(*loop, List({Normal(random)}), List({0}));
  for (int k = 0; k < 100; ++k) Step(*loop, List({0.5}), List({0}));
  ASSERT_EQ(Message(Restore(*copy, WithUnknownExactSections(Save(*loop)))), "ok");
  const Reply stuck = Step(*copy, List({0.5}), List({0}));
  EXPECT_NE(stuck.verdict.flags & kStuck, 0);
  EXPECT_EQ(stuck.u[0], 0);
  EXPECT_EQ(Step(*copy, List({0.6}), List({0})).verdict.phase, Phase::kControlling);
}

TEST(Settings, AreRefusedByName) {
  const std::pair<Problem, std::string> cases[] = {
      {{.outputs = 0, .inputs = 1}, "outputs:"},
      {{.outputs = 1, .inputs = kMaxInputs + 1}, "inputs:"},
      {{.outputs = 1, .inputs = 1, .delay = kMaxDelay + 1}, "delay:"},
      {{.outputs = 2, .inputs = 1, .cost = {.Q = Eye(3)}}, "Q: its shape is (3, 3)"},
      {{.outputs = 2, .inputs = 1, .cost = {.Q = Rows({{2, 1}, {0, 2}})}}, "Q: it must be symm"},
      {{.outputs = 2, .inputs = 1, .cost = {.Q = Rows({{1e-12, 2}, {2, 1e12}})}},
       "Q: it must be p"},
      {{.outputs = 1, .inputs = 1, .cost = {.S = Eye(1, kNan)}}, "S:"},
      {{.outputs = 1, .inputs = 1, .cost = {.shape = CostShape::kHuber}}, "cost.width:"},
      {{.outputs = 1, .inputs = 1, .limits = Within(-1)}, "u_min:"},
      {{.outputs = 1, .inputs = 1, .limits = {.u_max = List({kNan})}}, "u_max:"},
      {{.outputs = 1, .inputs = 1, .limits = {.du_max = List({0})}}, "du_max:"},
      {{.outputs = 1, .inputs = 1, .limits = {.y_min = List({0, 0})}}, "y_min:"},
      {{.outputs = 1, .inputs = 1, .limits = Within(1), .u0 = List({2})}, "u0:"},
      {{.outputs = 1, .inputs = 1, .probe = List({-1})}, "probe:"},
  };
  for (auto [problem, start] : cases) EXPECT_THAT(Message(Resolve(problem)), StartsWith(start));
  EXPECT_THAT(Message(RequireProbe(Single())), AllOf(HasSubstr("u_min"), HasSubstr("probe size")));
}

TEST(Settings, HaveTheirDefaults) {
  const Problem problem = Single({.u_min = List({10}), .u_max = List({30})});
  EXPECT_EQ(problem.u0[0], 10);
  EXPECT_EQ(problem.limits.fallback[0], 10);
  EXPECT_EQ(problem.probe[0], 1);
  EXPECT_FALSE(problem.cost.given);
  Cost singular{.Q = Rows({{1e4, -100}, {-100, 1}})};
  EXPECT_EQ(Message(Resolve(singular, 2, 1)), "ok");
}

TEST(Costs, HaveTheirValuesAndGradients) {
  const Vector e = List({-3, 0.5});
  const std::pair<CostShape, double> shapes[] = {{CostShape::kQuadratic, 18.5},
                                                 {CostShape::kL1, 7},
                                                 {CostShape::kHuber, 10.5},
                                                 {CostShape::kDeadBand, 8}};
  for (const auto& [shape, penalty] : shapes) {
    Cost cost{.Q = Eye(2, 2), .R = Eye(1, 10), .S = Eye(1, 100), .shape = shape};
    if (shape >= CostShape::kHuber) cost.width = List({1, 1});
    ASSERT_EQ(Message(Resolve(cost, 2, 1)), "ok");
    const auto value = [&](const Vector& error) {
      return cost.Value(AsValues(error), AsValues(List({1})), AsValues(List({2})));
    };
    EXPECT_EQ(value(e), penalty + 410);
    Vector gradient = e;
    cost.PenaltyGradient(AsValues(gradient), AsMutableValues(gradient));
    for (int i = 0; i < 2; ++i) {
      const Vector nudge = 1e-4 * Vector::Unit(2, i);
      EXPECT_NEAR(gradient[i], (value(e + nudge) - value(e - nudge)) / 2e-4, 1e-6);
    }
  }
}

// The same reading, now and then spoiled in some way.
double Spoil(Random& random, double y, double last) {
  const double spoiled[] = {kNan, kInf, 1e308, 1e4, -1e40, last, last, last};
  return random.Uniform() < 0.02 ? spoiled[random.Next() % std::size(spoiled)] : y;
}

TEST(OrdinarySteps, DecideAsTheFullChecksDo) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Limits limits = Within(2);
    if (seed % 2 == 1) limits.du_max = List({0.3});
    const Problem problem = Single(limits);
    const auto quick = PiLoop(problem, 1, 0.2);
    const auto checked = PiLoop(problem, 1, 0.2);
    Random random(seed);
    double x = 0, y = 0, u = 0;
    int steady = 0;
    for (int k = 0; k < 1000; ++k) {
      y = k % 400 > 380 ? y : Spoil(random, x + 0.01 * Normal(random), y);
      const Vector r = List({Spoil(random, k / 150 % 4 * 0.8, 0)});
      const StepInput input{.new_episode = k % 310 == 0, .unanswered = k % 170 == 0 ? 1U : 0U};
      steady += quick->guard().steady() ? 1 : 0;
      ASSERT_EQ(Message(checked->Update({})), "ok");  // after which every check runs
      const Reply reply = Step(*quick, List({y}), r, input);
      const Reply full = Step(*checked, List({y}), r, input);
      ASSERT_EQ(reply.u[0], full.u[0]) << k;
      ASSERT_EQ(reply.verdict.flags, full.verdict.flags) << k;
      ASSERT_EQ(reply.verdict.phase, full.verdict.phase) << k;
      ASSERT_LE(std::abs(reply.u[0]), 2);
      if (input.unanswered == 0) {
        ASSERT_LE(std::abs(reply.u[0] - u), problem.limits.du_max[0] + 1e-15);
      }
      u = reply.u[0];
      x = 0.9 * x + 0.1 * u;
    }
    EXPECT_EQ(Save(*quick), Save(*checked));
    EXPECT_GT(steady, 700);
  }
}

TEST_F(Guarded, AbsorbsAStretchAsIfItHadSteppedIt) {
  Open();
  for (const double y : {0.0, 1.0, 0.5}) Expect(y, 1, Phase::kControlling, 0);
  const std::string start = Save(*loop);
  Vector readings(50);
  for (int k = 0; k < 50; ++k) readings[k] = 2 - 0.03 * k;
  for (const double y : readings) Expect(y, 1, Phase::kControlling, 0);
  const std::string stepped = Save(*loop);

  ASSERT_EQ(Message(Restore(*loop, start)), "ok");
  const Values y = AsValues(readings);
  const Vector one = List({1});
  loop->guard().Absorb({.steps = 50,
                        .y_low = y.last(1),
                        .y_high = y.first(1),
                        .recent_y = y.last(SensorWatch::kRecent),
                        .r = AsValues(List({0})),
                        .previous_u = AsValues(one),
                        .u = AsValues(one)});
  EXPECT_EQ(Save(*loop), stepped);
}

}  // namespace
}  // namespace loopwise::rig
