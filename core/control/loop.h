// A controller inside its guard: the one object that sessions, fleets and jobs all step.
//
// The guard owns limits, bad readings, episodes and the fallback. Whatever comes in, the action is
// finite and within its limits, and the verdict says what was done to it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "core/archive.h"
#include "core/control/controller.h"
#include "core/control/problem.h"

namespace loopwise {

// The caller checks the sizes. The values may be anything.
struct StepInput {
  Values y;
  Values r;        // it may be empty if there is a band; any earlier one then stands
  Values applied;  // empty, or what the actuator did after the step before
  Values preview;  // empty, or whole rows of references
  bool new_episode = false;
  // How many steps in a row, just before this one, the plant took without an answer. The last
  // action sent was then never used. Only 1, with `applied`, leaves no gap.
  uint32_t unanswered = 0;
  // Each is empty, or whole rows from this step on, of which the last holds. The band and the price
  // take the place of the problem's own, for this step alone.
  Values d, y_low, y_high, price;
};

// Changes to a running loop. What is absent or empty stays as it is.
struct Change {
  std::optional<Cost> cost;  // not yet resolved; it replaces the whole cost
  Limits limits;
  std::optional<bool> frozen;
  std::optional<bool> shadow;
  bool resume = false;  // ends the fallback that y_min…y_max or a stuck sensor began
  Vector y_low, y_high, band_cost, price;
};

// Refuses, by its name, a setting of the resolved `problem` that the controller would ignore.
absl::Status CheckHonoured(const Problem& problem, const Controller& controller);

class Guard;

class Loop {
 public:
  // `problem` is resolved, and `controller` was built for it and honours it.
  Loop(Problem problem, std::unique_ptr<Controller> controller);
  ~Loop();

  // Before any step: the loop that the same settings would give with `seed`, or null if that has
  // to be built.
  std::unique_ptr<Loop> Twin(uint64_t seed) const;

  // Refuses a step whose band is crossed, whose band or price the controller would ignore, or that
  // has neither a reference nor a band. Act is safe without it.
  absl::Status Check(const StepInput& input) const;
  // Writes the action. The guard allocates nothing, unless an output has a period and the step has
  // a longer preview or band than any before.
  Verdict Act(const StepInput& input, MutableValues u);
  // Runs once after each Act, before any other call but Override.
  void Learn();
  // Between Act and Learn: takes `u` as the action that was sent. Recovery replays a journal with
  // it, so that another build learns from what really happened.
  void Override(Values u);

  // On an error nothing has changed.
  absl::Status Update(const Change& change);
  // Goes back to the problem and mode that the loop had before an Update.
  absl::Status Revert(const Problem& problem, const Mode& mode);

  const Problem& problem() const;
  const Mode& mode() const;
  Description Describe() const;
  // The controller's plan, with any output that has a period on the turn of its last reading. It is
  // empty while the controller is not acting.
  Prediction Plan() const;
  // Saves or restores the whole loop, with all that Update has changed. It is read into a loop
  // built from the settings that the saved one was first built from.
  void Archive(StateArchive& archive);
  size_t Bytes() const;

  // The two parts, for a kernel that steps many loops at once; see guard.h.
  Guard& guard();
  Controller& controller();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace loopwise
