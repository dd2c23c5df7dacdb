// Faulty and honest sensors, in a guarded loop.
#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <utility>
#include <vector>

#include "tests/core/classic_rig.h"

namespace loopwise::rig {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();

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
    EXPECT_GE(trace.Count(kStuck), 75) << seed;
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
      {"a shaking that stops, on a grid",
       {.pole = 0,
        .kp = 0.1,
        .ki = 0.02,
        .delay = 11,
        .noise = 0,
        .quantum = 0.01,
        .r = StepAt(400, 0, 0.3),
        .load = [](int k) { return k < 300 ? 0.03 * std::sin(k * k) : 0; }}},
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

}  // namespace
}  // namespace loopwise::rig
