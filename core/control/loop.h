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
  Values r;
  Values applied;  // empty, or what the actuator did after the step before
  Values preview;  // empty, or whole rows of references
  bool new_episode = false;
  // How many steps in a row, just before this one, the plant took without an answer. The last
  // action sent was then never used. Only 1, with `applied`, leaves no gap.
  uint32_t unanswered = 0;
};

// Changes to a running loop. What is absent or empty stays as it is.
struct Change {
  std::optional<Cost> cost;  // not yet resolved; it replaces the whole cost
  Limits limits;
  std::optional<bool> frozen;
  std::optional<bool> shadow;
  bool resume = false;  // ends the fallback that y_min…y_max or a stuck sensor began
};

class Guard;

class Loop {
 public:
  // `problem` is resolved, and `controller` was built for it.
  Loop(Problem problem, std::unique_ptr<Controller> controller);
  ~Loop();

  // Before any step: the loop that the same settings would give with `seed`, or null if that has
  // to be built.
  std::unique_ptr<Loop> Twin(uint64_t seed) const;

  // Writes the action. Allocates nothing.
  Verdict Act(const StepInput& input, MutableValues u);
  // Runs once after each Act, before any other call but Override. Allocates nothing.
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
