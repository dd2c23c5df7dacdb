#include "core/sim/scenario.h"

#include <algorithm>
#include <cmath>

namespace loopwise::sim {
namespace {

// Streams of a seed, far from the low numbers that controllers use for their probes.
constexpr uint64_t kDisturbanceStream = 0x100000000;
constexpr uint64_t kReferenceStream = 0x200000000;
constexpr uint64_t kNoiseStream = 0x300000000;

Series Sample(const Signal& signal, int steps, int channels, std::span<const uint64_t> seeds,
              uint64_t stream) {
  Series series(steps, channels, seeds.size() == 1 ? 1 : kLanes);
  std::vector<Random> random(series.lanes(), Random(0, stream));
  for (size_t lane = 0; lane < seeds.size(); ++lane) random[lane] = Random(seeds[lane], stream);
  signal.fill(random, series);
  return series;
}

}  // namespace

bool Scenario::Quadratic() const {
  return std::ranges::all_of(
      costs, [](const TimedCost& timed) { return timed.cost.shape == CostShape::kQuadratic; });
}

int Scenario::CostAt(int step) const {
  return static_cast<int>(std::ranges::upper_bound(costs, step, {}, &TimedCost::step) -
                          costs.begin() - 1);
}

int Scenario::CostEnd(int index) const {
  return index + 1 < std::ssize(costs) ? std::min(steps, costs[index + 1].step) : steps;
}

std::vector<int> CurveMarks(int steps, int warmup, int points) {
  std::vector<int> marks;
  // Each run of marks ends at `first + length`.
  const auto spread = [&marks](int first, int length, int count, bool geometric) {
    for (int i = 1; i <= count; ++i) {
      const double share = static_cast<double>(i) / count;
      const double offset = geometric ? std::pow(length, share) : length * share;
      marks.push_back(first + std::clamp(static_cast<int>(std::lround(offset)), 1, length));
    }
  };
  const int early = warmup > 0 && points >= 2 ? std::max(1, points / 8) : 0;
  const int geometric = (points - early) / 2;
  spread(0, warmup, early, true);
  spread(warmup, steps - warmup, geometric, true);
  spread(warmup, steps - warmup, points - early - geometric, false);
  std::ranges::sort(marks);
  marks.erase(std::unique(marks.begin(), marks.end()), marks.end());
  return marks;
}

Draw FixedPart(const Scenario& scenario, int lanes) {
  const std::vector<uint64_t> seeds(lanes);
  const auto sample = [&](const Signal& signal, int channels) {
    return signal.random ? Series() : Sample(signal, scenario.steps, channels, seeds, 0);
  };
  return {sample(scenario.disturbance, scenario.plant.states()),
          sample(scenario.reference, scenario.plant.outputs())};
}

Draw MakeDraw(const Scenario& scenario, std::span<const uint64_t> seeds, const Draw& fixed) {
  const Plant& plant = scenario.plant;
  Draw draw{fixed.w.Share(), fixed.r.Share()};
  if (draw.w.empty()) {
    draw.w =
        Sample(scenario.disturbance, scenario.steps, plant.states(), seeds, kDisturbanceStream);
  }
  if (draw.r.empty()) {
    draw.r = Sample(scenario.reference, scenario.steps, plant.outputs(), seeds, kReferenceStream);
  }
  if (!plant.sensor_noise.isZero(0)) {
    draw.noise = Sample(Gaussian(Vector::Zero(plant.outputs()), plant.sensor_noise), scenario.steps,
                        plant.outputs(), seeds, kNoiseStream);
  }
  return draw;
}

}  // namespace loopwise::sim
