// All that the episodes of one comparison share: the plant, what a step costs, and what happens.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "core/control/cost.h"
#include "core/sim/plant.h"
#include "core/sim/series.h"
#include "core/sim/signal.h"

namespace loopwise::sim {

// Set by another thread to end a long computation early, whose result is then meaningless.
using StopFlag = std::atomic<bool>;

struct TimedCost {
  int step = 0;  // the first step that costs this
  Cost cost;     // resolved
};

// An edge of the band, or the price: a signal for each run of channels that has one.
struct Schedule {
  struct Part {
    int first = 0, count = 0;
    Signal signal;
  };
  std::vector<Part> parts;
};

struct Scenario {
  Plant plant;
  std::vector<TimedCost> costs;  // in order of step, the first at 0
  Signal disturbance;
  Signal reference;
  std::vector<Signal> measured;   // the plant's measured disturbances, of one channel each
  Signal start_spread;            // empty, or added to x0, with a step for each episode
  Schedule y_low, y_high, price;  // only if the plant is `planned`
  int steps = 0;                  // more than the warm-up and the plant's delay
  int warmup = 0;                 // the steps that the mean cost and the tracking errors leave out
  std::vector<int> marks;         // rising counts of steps, at which the cost so far is noted
  double divergence_bound = 1e9;
  int episode_steps = 0;  // 0 for no limit
  bool divergence_ends_episode = false;

  // Whether the disturbance, the reference or the start depends on the seed.
  bool Seeded() const { return disturbance.random || reference.random || start_spread.random; }
  // Whether an episode can end at any step.
  bool Terminates() const;
  bool Episodic() const { return episode_steps > 0 || Terminates(); }
  int MostEpisodes() const;
  // Whether it is one unbroken run of a linear plant with no cost but the weights', as the
  // comparators need.
  bool LinearThroughout() const {
    return plant.equations == nullptr && plant.planned == nullptr && !Episodic();
  }
  bool HasBand() const { return !y_low.parts.empty() || !y_high.parts.empty(); }
  // Whether every cost is.
  bool Quadratic() const;
  // The index of the cost in force at `step`.
  int CostAt(int step) const;
  // The step after the last one at which costs[index] is in force.
  int CostEnd(int index) const;
};

// At most `points` counts of steps that suit both linear and logarithmic axes. With two or more
// points they include `warmup`, unless that is 0, and they end with `steps`.
std::vector<int> CurveMarks(int steps, int warmup, int points);

// The signals of a scenario, with a lane for each seed. A lane depends on its seed alone.
struct Draw {
  int lanes() const { return w.lanes(); }
  Draw Lane(int lane) const {
    return {w.Lane(lane),      r.Lane(lane),     noise.Lane(lane),  d.Lane(lane),
            starts.Lane(lane), y_low.Lane(lane), y_high.Lane(lane), price.Lane(lane)};
  }

  Series w;
  Series r;
  Series noise;                 // empty if the sensors have none
  Series d;                     // empty if the plant has no measured disturbance
  Series starts;                // each episode's first state, or one row for them all
  Series y_low, y_high, price;  // each is empty if the plant has none
};

// Takes 1 to kLanes seeds. Lanes beyond them hold the draw of seed 0. `fixed` is empty, or what
// FixedPart returned for as many lanes.
Draw MakeDraw(const Scenario& scenario, std::span<const uint64_t> seeds, const Draw& fixed = {});

// Those signals that are the same for every seed, which many draws can share. The rest are empty.
Draw FixedPart(const Scenario& scenario, int lanes);

}  // namespace loopwise::sim
