// Closes loops around a simulated plant. At step k a loop reads y(k) + noise(k) and r(k), and
// answers with u(k), just as in a live session; the step is scored; and the plant moves.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/control/loop.h"
#include "core/sim/scenario.h"
#include "core/sim/simulation.h"

namespace loopwise::sim {

// Some consecutive steps of a lone episode.
struct Stretch {
  int first = 0;
  int count = 0;
  Rows x, readings, u, costs;
  const Verdict* verdicts = nullptr;
  const bool* restarts = nullptr;  // whether the plant started again just before the step
};

struct EpisodeOptions {
  int preview = 0;  // how many coming references, disturbances, bands and prices each step is shown
  bool tell_costs = true;  // whether the loops are updated when the scenario's cost changes
  // If set, it is shown every step. The draw must have one lane.
  std::function<void(const Stretch&)> watch;
};

// The change that gives a loop this resolved cost.
Change ChangeTo(const Cost& cost);

// Runs loops[i] on lane i of the draw. The loops are fresh, and differ in no more than their seeds
// and what their controllers know. A null one counts as refused. Each outcome is the same as if
// that loop had run alone.
std::vector<Outcome> RunEpisodes(const Scenario& scenario, const Draw& draw,
                                 std::span<Loop* const> loops, const EpisodeOptions& options,
                                 const StopFlag& stop);

}  // namespace loopwise::sim
