// The guard and the settings that it enforces, around a PID and around a scripted controller.
#include "core/control/guard.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <utility>
#include <vector>

#include "core/control/pid.h"
#include "tests/core/classic_rig.h"

namespace loopwise::rig {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInf = std::numeric_limits<double>::infinity();

Problem Single(Limits limits = {}, Vector u0 = {}) {
  return Resolved({.outputs = 1, .inputs = 1, .limits = std::move(limits), .u0 = std::move(u0)});
}
Limits Within(double bound) { return {.u_min = List({-bound}), .u_max = List({bound})}; }

std::unique_ptr<Loop> PiLoop(const Problem& problem, double kp, double ki) {
  return Close(problem, MakePid(problem, {.kp = List({kp}), .ki = List({ki})}));
}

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

// x′ = pole·x + gain·u + load, under a PI, read through a sensor.
struct Scene {
  double pole = 0.9, gain = 0.1, kp = 1, ki = 0.2, bound = 5;
  int delay = 0, steps = 1500;
  double noise = 0.01, quantum = 0, dead_band = 0, floor = -kInf;
  double unit = 1, zero = 0;  // of the reading
  std::function<double(int)> r = [](int) { return 1; };
  std::function<double(int)> load = [](int) { return 0; };
  std::function<double(int, double)> fault = [](int, double y) { return y; };
  uint64_t seed = 0;
};

struct Trace {
  std::vector<double> x, u;
  std::vector<uint32_t> flags;

  int Count(uint32_t flag) const {
    return static_cast<int>(std::ranges::count_if(flags, [&](uint32_t f) { return f & flag; }));
  }
};

Trace Play(const Scene& scene) {
  const auto loop =
      PiLoop(Single(Within(scene.bound)), scene.kp / scene.unit, scene.ki / scene.unit);
  Random random(scene.seed);
  std::deque<double> late(scene.delay, 0.0);
  Trace trace;
  double x = 0;
  for (int k = 0; k < scene.steps; ++k) {
    double y = std::max(x + scene.noise * Normal(random), scene.floor);
    if (scene.quantum > 0) y = scene.quantum * std::round(y / scene.quantum);
    y = scene.zero + scene.unit * scene.fault(k, y);
    const double r = scene.zero + scene.unit * scene.r(k);
    double u = 0;
    trace.flags.push_back(loop->Act({.y = {&y, 1}, .r = {&r, 1}}, {&u, 1}).flags);
    loop->Learn();
    trace.x.push_back(x);
    trace.u.push_back(u);
    late.push_back(u - std::clamp(u, -scene.dead_band, scene.dead_band));
    x = scene.pole * x + scene.gain * late.front() + scene.load(k);
    late.pop_front();
  }
  return trace;
}

std::function<double(int)> StepAt(int step, double before, double after) {
  return [=](int k) { return k < step ? before : after; };
}

std::function<double(int, double)> ReadsAs(double value, int from, int count) {
  return [=](int k, double y) { return k >= from && k < from + count ? value : y; };
}

std::function<double(int, double)> Sticks(int from, int count) {
  return [=, held = 0.0](int k, double y) mutable {
    return held = k > from && k <= from + count ? held : y;
  };
}

TEST(Outliers, AreRejectedInAnyUnitsAndLeaveNoMark) {
  for (const double wild : {1000.0, -100.0, 1e30}) {
    for (const int count : {1, 2}) {
      for (const auto& [unit, zero] : {std::pair{1.0, 0.0}, {1e-6, 0.0}, {1e3, 2.9e5}}) {
        const double size = count == 1 ? wild : 10 * wild;
        const Trace trace = Play({.unit = unit, .zero = zero, .fault = ReadsAs(size, 100, count)});
        EXPECT_EQ(trace.flags[100], kBadReading | kOutlier) << size;
        EXPECT_EQ(trace.Count(kBadReading), count);
        for (int k = 100; k < 200; ++k) ASSERT_NEAR(trace.x[k], 1, 0.02);
      }
    }
  }
}

TEST(Outliers, AreRejectedAtRestAndWithoutNoise) {
  EXPECT_EQ(Play({.r = StepAt(0, 0, 0), .fault = ReadsAs(1000, 500, 1)}).Count(kOutlier), 1);
  EXPECT_EQ(Play({.noise = 0, .fault = ReadsAs(1000, 900, 1)}).Count(kOutlier), 1);
}

TEST(Outliers, AnErrorCodeIsRejectedForAsLongAsItLasts) {
  const Trace trace = Play({.fault = ReadsAs(-127, 300, 100)});
  EXPECT_EQ(trace.Count(kBadReading), 100);
  EXPECT_EQ(trace.Count(kFallback), 97);
  EXPECT_NEAR(trace.x.back(), 1, 0.02);
}

TEST(Outliers, AJumpThatWasRealCostsAtMostThreeHeldSteps) {
  for (const double load : {50.0, 1e4}) {
    const Trace trace = Play({.bound = kInf, .load = StepAt(500, 0, load)});
    EXPECT_EQ(trace.Count(kBadReading), load < 100 ? 1 : 3);
    EXPECT_EQ(trace.Count(kFallback), 0);
    EXPECT_NEAR(trace.x.back(), 1, 0.02);
  }
}

TEST(StuckSensors, AreNoticedBeforeTheInputRunsAway) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const Trace trace = Play({.kp = 3,
                              .ki = 0.5,
                              .r = StepAt(500 + seed % 2 * 20, 1, 1.5),
                              .fault = Sticks(500, 100),
                              .seed = seed});
    EXPECT_GE(trace.Count(kStuck), 90) << seed;
    EXPECT_EQ(trace.flags[600], kBadReading | kStuck | kFallback);
    EXPECT_LT(*std::max_element(&trace.u[500], &trace.u[601]), 4.5);
    EXPECT_NEAR(trace.x.back(), 1.5, 0.03);
  }
}

TEST(StuckSensors, AreNoticedOnTheSlopeOfAWave) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const auto wave = [](int k) { return 3 * std::sin(k / 50.0); };
    const Trace trace = Play({.noise = 0.002, .r = wave, .fault = Sticks(640, 100), .seed = seed});
    EXPECT_GE(trace.Count(kStuck), 90) << seed;
  }
}

TEST(StuckSensors, AreNoticedWhenQuantisedToo) {
  int noticed = 0;
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const Trace trace =
        Play({.quantum = 0.005, .r = StepAt(500, 1, 1.5), .fault = Sticks(500, 100), .seed = seed});
    noticed += trace.Count(kStuck) > 0 ? 1 : 0;
  }
  EXPECT_GE(noticed, 48);
}

TEST(StuckSensors, ControlIsTriedAgainSoThatAStalledPlantIsNeverAbandoned) {
  const Trace trace = Play({.steps = 5000, .r = StepAt(500, 1, 1.5), .fault = Sticks(500, 5000)});
  const auto trials = std::ranges::count_if(
      trace.flags, [](uint32_t flags) { return (flags & (kStuck | kBadReading)) == kStuck; });
  EXPECT_EQ(trials, 16 + 32 + 64 + 128);
}

TEST(StuckSensors, OneAtItsFloorIsTrustedOnceTheReferenceIsBackInRange) {
  const auto r = [](int k) { return k / 300 % 2 == 1 ? -1 : 1; };
  const Trace trace = Play({.floor = -0.5, .r = r});
  for (int k = 600; k < 1500; ++k) ASSERT_EQ(trace.flags[k] & kBadReading, 0) << k;
  EXPECT_NEAR(trace.x.back(), 1, 0.03);
}

TEST(HonestReadings, AreNeverRejected) {
  const auto rest = StepAt(0, 0, 0);
  const auto wander = [](int k) { return k / 300 % 3 * 0.7; };
  const std::pair<const char*, Scene> scenes[] = {
      {"setpoint after a long rest", {.steps = 51000, .noise = 0, .r = StepAt(50000, 0, 1)}},
      {"load at rest", {.noise = 0, .r = rest, .load = StepAt(700, 0, 30)}},
      {"load once settled", {.steps = 3000, .noise = 0, .load = StepAt(2500, 0, 2)}},
      {"load on faint noise", {.noise = 1e-4, .r = rest, .load = StepAt(700, 0, 0.4)}},
      {"large setpoint on faint noise",
       {.pole = 0,
        .gain = 1,
        .kp = 0,
        .ki = 1,
        .bound = kInf,
        .noise = 1e-9,
        .r = StepAt(700, 0, 1e3)}},
      {"quantised", {.noise = 0, .quantum = 0.1, .r = wander}},
      {"quantised with flicker", {.steps = 5000, .quantum = 0.05, .r = wander}},
      {"quantised with noise", {.steps = 5000, .quantum = 0.01, .r = wander}},
      {"quantised, then a load",
       {.noise = 0, .quantum = 0.01, .r = StepAt(0, 0, 0.004), .load = StepAt(700, 0, 0.4)}},
      {"quantised and late",
       {.kp = 0.2, .ki = 0.01, .delay = 40, .steps = 5000, .quantum = 0.04, .r = wander}},
      {"dead time", {.kp = 0.1, .ki = 0.002, .delay = 200, .steps = 4000, .noise = 0, .r = wander}},
      {"dead band", {.ki = 0.01, .noise = 0, .dead_band = 1, .r = wander}},
      {"saturated", {.bound = 1, .steps = 3000, .noise = 0, .r = StepAt(2000, 5, 0.5)}},
      {"sensor at its floor", {.floor = 0, .r = StepAt(0, 0, 0.1), .load = StepAt(700, 0, -0.2)}},
      {"diverging", {.pole = 3, .steps = 150}},
      {"falling after a rest",
       {.pole = 8, .steps = 150, .noise = 0, .r = rest, .load = StepAt(70, 0, 1e-9)}},
      {"oscillating to rest",
       {.pole = -0.8, .kp = 0.1, .steps = 4000, .noise = 0, .r = StepAt(3000, 1, 2)}},
      {"flipping load", {.noise = 0, .load = [](int k) { return k < 900 ? k % 2 - 0.5 : 0; }}},
      {"sample and hold",
       {.r = wander,
        .fault = [held = 0.0](int k, double y) mutable { return held = k % 10 == 0 ? y : held; }}},
  };
  for (auto [name, scene] : scenes) {
    for (uint64_t seed = 0; seed < 12; ++seed) {
      scene.seed = seed;
      scene.unit = seed % 3 == 0 ? 1 : seed % 3 == 1 ? 1e-6 : 1e6;
      scene.zero = seed % 2 * 293.15 * scene.unit;
      EXPECT_EQ(Play(scene).Count(kBadReading | kStuck), 0) << name << ", seed " << seed;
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

TEST(Pid, FollowsItsFormula) {
  const Problem problem = Single({}, List({10}));
  const auto loop = Close(problem, MakePid(problem, {.kp = List({2}),
                                                     .ki = List({0.5}),
                                                     .kd = List({4}),
                                                     .setpoint_weight = List({0.5}),
                                                     .derivative_filter = List({0.75})}));
  EXPECT_EQ(Step(*loop, List({100}), List({104})).u[0], 10 + 2 * 2 + 2);
  EXPECT_EQ(Step(*loop, List({101}), List({104})).u[0], 10 + 2 * 1 + 3.5 - 4 * 0.25);
  EXPECT_EQ(Step(*loop, List({100}), List({104}), {.new_episode = true}).u[0], 10 + 2 * 2 + 2);
}

TEST(Pid, DoesNotWindUpAtALimit) {
  const Trace trace = Play({.bound = 1, .steps = 400, .noise = 0, .r = StepAt(200, 5, 0.5)});
  EXPECT_EQ(trace.flags[199], kClipped);
  EXPECT_LT(trace.u[200], 1);
  for (int k = 300; k < 400; ++k) ASSERT_NEAR(trace.x[k], 0.5, 0.02);
}

TEST(Pid, DoesNotWindUpAtALimitThatOnlyTheActuatorKnows) {
  const auto loop = PiLoop(Single(), 1, 0.2);
  Vector applied = List({0});
  double x = 0;
  for (int k = 0; k < 260; ++k) {
    const Vector r = List({k < 200 ? 5 : 0.5});
    applied[0] = std::min(Step(*loop, List({x}), r, {.applied = AsValues(applied)}).u[0], 0.8);
    x = 0.9 * x + 0.1 * applied[0];
  }
  EXPECT_NEAR(x, 0.5, 0.02);
}

TEST(Pid, ActsAlikeInKelvinAndCelsius) {
  const auto celsius = PiLoop(Single({}, List({10})), 2, 0.2);
  const auto kelvin = PiLoop(Single({}, List({10})), 2, 0.2);
  double x = 293.15, u = 0;
  for (int k = 0; k < 600; ++k) {
    const double r = k < 100 ? 293.15 : 298.15;
    u = Step(*kelvin, List({x}), List({r})).u[0];
    ASSERT_NEAR(u, Step(*celsius, List({x - 273.15}), List({r - 273.15})).u[0], 1e-9);
    if (k < 100) {
      ASSERT_NEAR(u, 10, 1e-9);
    }
    x = 0.95 * x + 0.1 * u + 13.6575;
  }
  EXPECT_NEAR(u, 12.5, 1e-6);
}

TEST(Pid, TakesOverWithoutABump) {
  const auto loop = PiLoop(Single(), 5, 0.1);
  ASSERT_EQ(Message(loop->Update({.shadow = true})), "ok");
  const Vector applied = List({40});
  for (int k = 0; k < 9; ++k) Step(*loop, List({1}), List({2}), {.applied = AsValues(applied)});
  ASSERT_EQ(Message(loop->Update({.shadow = false})), "ok");
  EXPECT_NEAR(Step(*loop, List({1}), List({2}), {.applied = AsValues(applied)}).u[0], 40.1, 1e-12);
}

TEST(Pid, RefusesBadOptions) {
  EXPECT_THAT(Message(MakePid(Single(), {})), StartsWith("kp:"));
  EXPECT_THAT(Message(MakePid(Single(), {.ki = List({kInf})})), StartsWith("ki:"));
  EXPECT_THAT(Message(MakePid(Single(), {.kp = List({1}), .derivative_filter = List({1})})),
              StartsWith("derivative_filter:"));
  EXPECT_THAT(Message(MakePid(Resolved({.outputs = 2, .inputs = 1}), {.kp = List({1})})),
              StartsWith("inputs:"));
}

TEST(Pid, RestoresExactlyAndAllocatesNothing) {
  const auto build = [] { return PiLoop(Single(Within(2)), 1, 0.2); };
  ExpectRestoresExactly(build, Eye(1, 0.9), Eye(1, 0.1), List({1.9}), 0.01, 200);
  EXPECT_EQ(AllocationsInSteps(*build(), Eye(1, 0.9), Eye(1, 0.1), List({1.9}), 0.01, 200), 0);
}

}  // namespace
}  // namespace loopwise::rig
