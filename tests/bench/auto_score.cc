// Scores `auto` on the paper's example, on named plants and on families of random ones.
//
//   auto_score [--suites=paper,plants,balancing,random] [--seeds=10] [--plants=30] [--cache=FILE]
#include <cstdio>
#include <fstream>
#include <numeric>
#include <string>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "core/control/online_lqr.h"
#include "tests/core/auto_episodes.h"
#include "tests/core/auto_families.h"
#include "tests/core/auto_yardstick.h"

ABSL_FLAG(std::string, suites, "paper,plants,balancing,random", "Which tables to print");
ABSL_FLAG(std::string, only, "", "Keeps the rows whose name contains this");
ABSL_FLAG(int, seeds, 10, "Runs of each named plant and of each of the paper's disturbances");
ABSL_FLAG(int, plants, 30, "Random plants in each family, each run once");
ABSL_FLAG(int, first, 0, "The first seed, and the first plant of each family");
ABSL_FLAG(bool, noise, true, "Whether the sensors of the plants have noise");
ABSL_FLAG(bool, weights, true, "Whether auto is told the weights that it is scored by");
ABSL_FLAG(std::string, cache, "", "A file that keeps the tuned PIDs between runs");

namespace loopwise::trial {
namespace {

using Sample = std::vector<double>;

double Quantile(Sample sample, double share) {
  std::ranges::sort(sample);
  const double at = share * static_cast<double>(sample.size() - 1);
  return (sample[static_cast<size_t>(at)] + sample[static_cast<size_t>(std::ceil(at))]) / 2;
}

double GeometricMean(const Sample& sample) {
  if (sample.empty()) return std::nan("");
  return std::exp(AsVector(sample).array().log().mean());
}

bool Wanted(std::string_view name) { return name.find(absl::GetFlag(FLAGS_only)) != name.npos; }

std::vector<int> Numbers(int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), absl::GetFlag(FLAGS_first));
  return numbers;
}

// A line of the cache is a name, then the values of its tuning.
Tuning Tuned(const std::string& name, const Scenario& scenario) {
  if (scenario.gain.size() > 0) return {};
  Tuning tuning(7, scenario.problem.inputs);
  std::ifstream cache(absl::GetFlag(FLAGS_cache));
  for (std::string word; cache >> word; cache.ignore(1 << 20, '\n')) {
    if (word != name) continue;
    for (double& value : tuning.reshaped()) cache >> value;
    return tuning;
  }
  tuning = TunePid(scenario);
  std::ofstream out(absl::GetFlag(FLAGS_cache), std::ios::app);
  out << name;
  for (const double value : tuning.reshaped()) out << absl::StrFormat(" %.17g", value);
  out << '\n';
  return tuning;
}

struct Ratios {
  void Add(Scenario scenario, const Tuning& tuning, int seed) {
    if (!absl::GetFlag(FLAGS_noise)) scenario.noise = 0;
    Problem problem = scenario.problem;
    if (!absl::GetFlag(FLAGS_weights)) problem.cost = {};
    problem.seed = seed;
    const auto loop = Open(problem);
    const Weather weather(scenario, seed);
    bool alarmed = false;
    const Means ours(
        Run(scenario, weather, [&](int, const Vector& y, Values r, const Vector&, Vector& u) {
          alarmed |= (loop->Act({.y = AsValues(y), .r = r}, AsMutableValues(u)).flags &
                      kCannotControl) != 0;
          loop->Learn();
        }));
    const Means held(
        Run(scenario, weather, [](int, const Vector&, Values, const Vector&, Vector&) {}));
    harm.push_back(alarmed ? 0 : ours.whole / held.whole);
    alarms += alarmed ? 1 : 0;
    const Means theirs = Yardstick(scenario, tuning, seed);
    settled.push_back(ours.settled / theirs.settled);
    whole.push_back(ours.whole / theirs.whole);
  }
  int Worst() const {
    return absl::GetFlag(FLAGS_first) +
           static_cast<int>(std::ranges::max_element(whole) - whole.begin());
  }

  Sample settled, whole;
  Sample harm;  // the cost over that of holding u0, if there was no alarm
  int alarms = 0;
};

void ScorePaper() {
  absl::PrintF("%-22s %8s %8s %10s\n", "disturbance", "excess", "regret", "worst seed");
  Sample medians;
  for (const std::string_view name : kPaperDisturbances) {
    if (!Wanted(name)) continue;
    const Scenario scenario = Paper(name);
    Sample excess, regret;
    for (const int seed : Numbers(absl::GetFlag(FLAGS_seeds))) {
      const Vector ours = RunAuto(scenario, seed);
      const Vector best = RunCausalOptimum(name, scenario, Weather(scenario, seed));
      const auto late = ours.size() - kPaperWarmUp;
      excess.push_back(ours.tail(late).sum() / best.tail(late).sum() - 1);
      regret.push_back(ours.sum() - best.sum());
    }
    medians.push_back(Quantile(regret, 0.5));
    absl::PrintF("%-22s %7.2f%% %8.0f %10.0f (%d)\n", std::string(name),
                 100 * Quantile(excess, 0.5), medians.back(), Quantile(regret, 1),
                 std::ranges::max_element(regret) - regret.begin());
  }
  absl::PrintF("%-22s %8s %8.0f\n", "geometric mean", "", GeometricMean(medians));
}

void ScorePlants() {
  absl::PrintF("%-22s %8s %8s %10s\n", "plant", "settled", "whole", "worst seed");
  Ratios medians;
  for (const auto& [name, scenario] : NamedPlants()) {
    if (!Wanted(name)) continue;
    const Tuning tuning = Tuned(std::string(name), scenario);
    Ratios ratios;
    for (const int seed : Numbers(absl::GetFlag(FLAGS_seeds))) ratios.Add(scenario, tuning, seed);
    absl::PrintF("%-22s %8.3f %8.3f %10.2f (%d)\n", std::string(name),
                 Quantile(ratios.settled, 0.5), Quantile(ratios.whole, 0.5),
                 Quantile(ratios.whole, 1), ratios.Worst());
    // No fixed PID can follow this one, so it would flatter the mean.
    if (name == "changing") continue;
    medians.settled.push_back(Quantile(ratios.settled, 0.5));
    medians.whole.push_back(Quantile(ratios.whole, 0.5));
  }
  absl::PrintF("%-22s %8.3f %8.3f\n", "geometric mean", GeometricMean(medians.settled),
               GeometricMean(medians.whole));
}

void PrintFamily(std::string_view name, const Ratios& ratios) {
  if (ratios.whole.empty()) return;
  absl::PrintF("%-22s %8.3f %8.3f %8d %8.2f %8d %8.3g (%d)\n", std::string(name),
               GeometricMean(ratios.settled), GeometricMean(ratios.whole),
               (AsVector(ratios.whole).array() > 3).count(), Quantile(ratios.harm, 1),
               ratios.alarms, Quantile(ratios.whole, 1), ratios.Worst());
}

// Least squares with LQR, which needs the whole state, on the plants that show it.
void ScoreLeastSquares() {
  Ratios ratios{.harm = {0}};
  for (const int number : Numbers(absl::GetFlag(FLAGS_plants))) {
    const Scenario scenario = RandomPlant("full_state", number);
    Problem problem = scenario.problem;
    problem.seed = number;
    Resolve(problem).IgnoreError();
    Loop loop(problem, *MakeOnlineLqr(problem, {}));
    const Means ours(Run(scenario, Weather(scenario, number), Through(loop)));
    const Means best = Yardstick(scenario, {}, number);
    ratios.settled.push_back(ours.settled / best.settled);
    ratios.whole.push_back(ours.whole / best.whole);
  }
  PrintFamily("full_state under ce", ratios);
}

void ScoreFamilies() {
  absl::PrintF("%-22s %8s %8s %8s %8s %8s %8s\n", "family", "settled", "whole", "over 3", "harm",
               "alarms", "worst");
  Ratios all;
  for (const std::string_view family : kFamilies) {
    if (!Wanted(family)) continue;
    Ratios ratios;
    for (const int number : Numbers(absl::GetFlag(FLAGS_plants))) {
      const Scenario scenario = RandomPlant(family, number);
      ratios.Add(scenario, Tuned(absl::StrFormat("%s_%d", std::string(family), number), scenario),
                 number);
    }
    PrintFamily(family, ratios);
    for (const auto field : {&Ratios::settled, &Ratios::whole, &Ratios::harm}) {
      std::ranges::copy(ratios.*field, std::back_inserter(all.*field));
    }
    all.alarms += ratios.alarms;
  }
  PrintFamily("all", all);
  if (Wanted("full_state")) ScoreLeastSquares();
}

void ScoreBalancing() {
  constexpr int kEpisodes = 12;
  absl::PrintF("%-22s %8s %8s %10s\n", "balancing", "at once", "falls", "worst seed");
  const std::vector<std::pair<std::string, Balancing>> plants = {
      {"pendulum", UprightPendulum(true)},
      {"swinging", UprightPendulum(false)},
      {"cart_pole", CartPole()}};
  for (const auto& [name, plant] : plants) {
    for (const bool weighted : {false, true}) {
      Sample first, counts;
      for (int seed = 0; seed < 3 * absl::GetFlag(FLAGS_seeds); ++seed) {
        const std::vector<bool> falls = Falls(plant, kEpisodes, seed, weighted);
        first.push_back(falls[0] ? 0 : 1);
        counts.push_back(static_cast<double>(std::ranges::count(falls, true)));
      }
      absl::PrintF("%-22s %7.0f%% %8.2f %10.0f (%d)\n", name + (weighted ? "_weighted" : ""),
                   100 * AsVector(first).mean(), AsVector(counts).mean(), Quantile(counts, 1),
                   std::ranges::max_element(counts) - counts.begin());
    }
  }
}

}  // namespace
}  // namespace loopwise::trial

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const std::string suites = absl::GetFlag(FLAGS_suites);
  if (absl::StrContains(suites, "paper")) loopwise::trial::ScorePaper();
  if (absl::StrContains(suites, "plants")) loopwise::trial::ScorePlants();
  if (absl::StrContains(suites, "balancing")) loopwise::trial::ScoreBalancing();
  if (absl::StrContains(suites, "random")) loopwise::trial::ScoreFamilies();
}
