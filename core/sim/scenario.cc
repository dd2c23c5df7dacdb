#include "core/sim/scenario.h"

#include <algorithm>
#include <cmath>

#include "core/math/infinity.h"

namespace loopwise::sim {
namespace {

// Streams of a seed, far from the low numbers that controllers use for their probes.
constexpr uint64_t kDisturbanceStream = 0x100000000;
constexpr uint64_t kReferenceStream = 0x200000000;
constexpr uint64_t kNoiseStream = 0x300000000;
constexpr uint64_t kStartStream = 0x500000000;
constexpr uint64_t kMeasuredStreams = 0x600000000;  // and one more for each further channel
constexpr uint64_t kLowStreams = 0x700000000;       // these likewise
constexpr uint64_t kHighStreams = 0x800000000;
constexpr uint64_t kPriceStreams = 0x900000000;

Series Sample(const Signal& signal, int steps, int channels, std::span<const uint64_t> seeds,
              uint64_t stream) {
  Series series(steps, channels, seeds.size() == 1 ? 1 : kLanes);
  std::vector<Random> random(series.lanes(), Random(0, stream));
  for (size_t lane = 0; lane < seeds.size(); ++lane) random[lane] = Random(seeds[lane], stream);
  signal.fill(random, series);
  return series;
}

Series SampleMeasured(const Scenario& scenario, std::span<const uint64_t> seeds, int lanes) {
  const int channels = static_cast<int>(scenario.measured.size());
  if (channels == 0) return {};
  Series d(scenario.steps, channels, lanes);
  for (int i = 0; i < channels; ++i) {
    const Series one = Sample(scenario.measured[i], d.steps(), 1, seeds, kMeasuredStreams + i);
    for (int k = 0; k < d.steps(); ++k) std::copy_n(one[k], lanes, d[k] + i * lanes);
  }
  return d;
}

// The channels that no part covers hold `absent`.
Series SampleSchedule(const Schedule& schedule, int steps, int channels, double absent,
                      std::span<const uint64_t> seeds, uint64_t streams) {
  if (schedule.parts.empty()) return {};
  Series all = Sample(Constant(Vector::Constant(channels, absent)), steps, channels, seeds, 0);
  for (const auto& [first, count, signal] : schedule.parts) {
    const Series part = Sample(signal, steps, count, seeds, streams + first);
    for (int k = 0; k < steps; ++k) std::copy_n(part[k], part.width(), all.From(k, first)[0]);
  }
  return all;
}

Series SampleStarts(const Scenario& scenario, std::span<const uint64_t> seeds) {
  const Vector& x0 = scenario.plant.x0;
  const int n = scenario.plant.states();
  if (!scenario.start_spread.fill) return Sample(Constant(x0), 1, n, seeds, kStartStream);
  Series starts = Sample(scenario.start_spread, scenario.MostEpisodes(), n, seeds, kStartStream);
  for (int k = 0; k < starts.steps(); ++k) {
    for (int at = 0; at < starts.width(); ++at) starts[k][at] += x0[at / starts.lanes()];
  }
  return starts;
}

}  // namespace

bool Scenario::Terminates() const {
  return divergence_ends_episode || (plant.equations && !plant.equations->until.empty());
}

int Scenario::MostEpisodes() const {
  if (Terminates()) return steps;
  return episode_steps > 0 ? (steps - 1) / episode_steps + 1 : 1;
}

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
    const Vector mean = Vector::Zero(plant.outputs());
    const Signal noise = plant.sensor_factor.size() > 0
                             ? CorrelatedGaussian(mean, plant.sensor_factor)
                             : Gaussian(mean, plant.sensor_noise);
    draw.noise = Sample(noise, scenario.steps, plant.outputs(), seeds, kNoiseStream);
  }
  draw.d = SampleMeasured(scenario, seeds, draw.lanes());
  draw.starts = SampleStarts(scenario, seeds);
  const int steps = scenario.steps;
  draw.y_low =
      SampleSchedule(scenario.y_low, steps, plant.outputs(), -kInfinity, seeds, kLowStreams);
  draw.y_high =
      SampleSchedule(scenario.y_high, steps, plant.outputs(), kInfinity, seeds, kHighStreams);
  draw.price = SampleSchedule(scenario.price, steps, plant.inputs(), 0, seeds, kPriceStreams);
  return draw;
}

}  // namespace loopwise::sim
