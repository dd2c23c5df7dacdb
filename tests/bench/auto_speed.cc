// Times `auto` inside its guard, and prints a line per plant:
//
//   name  mean ns per step  median ns of Act  the slowest step in a thousand, in ns  bytes held
//
// With a plant's name it serves that plant to another controller instead. It prints Q, R, S, u0,
// u_min and u_max, a line each. For every step it then prints y and r on a line, and reads u.
#include <chrono>
#include <iostream>

#include "absl/strings/str_format.h"
#include "tests/core/auto_families.h"

namespace loopwise::trial {
namespace {

void Time(std::string_view name, const Scenario& scenario) {
  using Clock = std::chrono::steady_clock;
  const auto loop = Open(scenario.problem);
  std::vector<double> acts, steps;
  Run(scenario, Weather(scenario, 0),
      [&](int, const Vector& y, Values r, const Vector&, Vector& u) {
        const auto start = Clock::now();
        const auto elapsed = [&] {
          return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
        };
        loop->Act({.y = AsValues(y), .r = r}, AsMutableValues(u));
        const double act = elapsed();
        loop->Learn();
        steps.push_back(elapsed());
        acts.push_back(act);
      });
  std::ranges::sort(acts);
  std::ranges::sort(steps);
  absl::PrintF("%s %.0f %.0f %.0f %d\n", std::string(name), AsVector(steps).mean(),
               acts[acts.size() / 2], steps[steps.size() * 999 / 1000], loop->Bytes());
}

void Serve(const Scenario& scenario) {
  const auto print = [](const Matrix& values) {
    for (const double value : values.reshaped()) std::cout << absl::StrFormat("%.17g ", value);
    std::cout << '\n';
  };
  Problem problem = scenario.problem;
  Resolve(problem).IgnoreError();
  for (const Matrix& weight : {problem.cost.Q, problem.cost.R, problem.cost.S}) print(weight);
  for (const Vector& values : {problem.u0, problem.limits.u_min, problem.limits.u_max})
    print(values);
  Run(scenario, Weather(scenario, 0),
      [&](int, const Vector& y, Values r, const Vector&, Vector& u) {
        print((Vector(2 * y.size()) << y, AsVector(r)).finished());
        for (double& value : u) std::cin >> value;
      });
}

}  // namespace
}  // namespace loopwise::trial

int main(int argc, char** argv) {
  using namespace loopwise::trial;
  if (argc > 1) {
    for (const auto& [name, scenario] : NamedPlants()) {
      if (name == argv[1]) Serve(scenario);
    }
    return 0;
  }
  for (const auto& [name, scenario] : NamedPlants()) Time(name, scenario);
  loopwise::Random random(0);
  Time("32x8", FullState(random, 32, 8));
}
