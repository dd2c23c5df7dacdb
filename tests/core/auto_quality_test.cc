// The costs that `auto` must keep to. tests/bench/auto_score.cc prints the full tables.
#include <gtest/gtest.h>

#include "tests/core/auto_families.h"
#include "tests/core/auto_rig.h"
#include "tests/core/auto_yardstick.h"

namespace loopwise::trial {
namespace {

constexpr int kSeeds = 5;

double Median(std::vector<double> sample) {
  std::ranges::sort(sample);
  return sample[sample.size() / 2];
}

TEST(AutoQuality, NearsTheCausalOptimumOnThePapersExample) {
  for (const std::string_view name : kPaperDisturbances) {
    const Scenario scenario = Paper(name);
    for (int seed = 0; seed < 3; ++seed) {
      const Vector ours = RunAuto(scenario, seed);
      const Vector best = RunCausalOptimum(name, scenario, Weather(scenario, seed));
      const auto late = ours.size() - kPaperWarmUp;
      EXPECT_LT(ours.tail(late).sum() / best.tail(late).sum(), 1.005) << name;
      EXPECT_LT(ours.sum() - best.sum(), 50'000) << name;
    }
  }
}

TEST(AutoQuality, MatchesATunedPidOnTheNamedPlants) {
  for (const auto& [name, scenario] : NamedPlants()) {
    const Tuning tuning = TunePid(scenario);
    std::vector<double> settled, whole;
    for (int seed = 0; seed < kSeeds; ++seed) {
      const Means ours(RunAuto(scenario, seed));
      const Means theirs = Yardstick(scenario, tuning, seed);
      settled.push_back(ours.settled / theirs.settled);
      whole.push_back(ours.whole / theirs.whole);
    }
    EXPECT_LT(Median(settled), 1.03) << name;
    EXPECT_LT(Median(whole), 1.7) << name;
  }
}

TEST(AutoQuality, SettlesOnRandomPlants) {
  for (const std::string_view family : kFamilies) {
    std::vector<double> settled;
    for (int number = 0; number < 3; ++number) {
      const Scenario scenario = RandomPlant(family, number);
      const Tuning tuning = scenario.gain.size() > 0 ? Tuning() : TunePid(scenario);
      settled.push_back(Means(RunAuto(scenario, number)).settled /
                        Yardstick(scenario, tuning, number).settled);
      EXPECT_LT(settled.back(), 2.5) << family << " " << number;
    }
    EXPECT_LT(Median(settled), 1.15) << family;
  }
}

TEST(AutoQuality, MatchesATunedPidThroughASlowSensor) {
  for (const std::string_view family : {"slow", "integrating", "non_minimum_phase", "delayed"}) {
    Scenario scenario = PlainPlant(family, 5);
    scenario.report = 5;
    EXPECT_LT(Means(RunAuto(scenario, 0)).whole,
              2 * Yardstick(scenario, TunePid(scenario), 0).whole)
        << family;
  }
}

TEST(AutoQuality, LearnsThirtyTwoOutputsAndEightInputs) {
  Random random(0);
  const Scenario scenario = FullState(random, 32, 8);
  EXPECT_LT(Means(RunAuto(scenario, 0)).settled, 1.5 * Yardstick(scenario, {}, 0).settled);
}

}  // namespace
}  // namespace loopwise::trial
