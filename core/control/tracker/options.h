// The tracker's settings, and their limits.
#pragma once

#include <optional>

#include "absl/status/status.h"
#include "core/control/identification.h"
#include "core/control/problem.h"
#include "core/control/tracker/kernel.h"
#include "core/math/matrix.h"

namespace loopwise {

inline constexpr int kMaxMemory = 100;
inline constexpr int kMaxRollout = 200;
// outputs × inputs × max(memory, rollout), with inputs in place of outputs if there are more.
inline constexpr int kMaxTrackerSize = 1 << 19;

struct PolicyOptions {
  int memory = kDefaultMemory;
  std::optional<int> rollout;       // by default it follows the closed loop's settling
  std::optional<double> step_size;  // by default it adapts
  std::optional<double> radius;     // by default it follows the model
  double radius_decay = 0.9;
  bool as_published = false;
};

struct TrackerOptions {
  Matrix gain;  // K, inputs × outputs
  Matrix A, B;  // the model, or both empty to identify it
  PolicyOptions policy;
  IdentificationOptions identification;  // resolved, unless the model is given
};

absl::Status Check(const TrackerOptions& options, const Problem& problem);

// Whether a slow loop may replay all its steps, in place of a rollout.
bool MayReplayFully(const PolicyOptions& options, int outputs, int inputs);
// The longest rollout that these options may lead to.
int LongestRollout(const PolicyOptions& options, int outputs, int inputs);

}  // namespace loopwise
