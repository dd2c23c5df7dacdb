// What the user states about a loop, whichever controller closes it.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "core/control/cost.h"
#include "core/math/matrix.h"

namespace loopwise {

inline constexpr int kMaxOutputs = 256;
inline constexpr int kMaxInputs = 256;
inline constexpr int kMaxDelay = 1000;
inline constexpr int kMaxPreview = 1000;
// No reading, reference or action is larger, so their products and sums of squares stay finite.
inline constexpr double kMaxMagnitude = 1e100;
// The default probe, as a share of an input's range.
inline constexpr double kProbeShare = 0.05;

// Once resolved, each vector has one value per channel, and an absent bound is infinite.
struct Limits {
  Vector u_min, u_max;
  Vector du_max;        // the largest move in one step; u_min and u_max outrank it
  Vector y_min, y_max;  // a reading outside these trips the loop to `fallback`
  Vector fallback;      // the safe action; by default u0
};

struct Problem {
  int outputs = 0;
  int inputs = 0;
  Cost cost;
  Limits limits;
  Vector u0;  // the input that the plant rests at; by default the in-range value nearest 0
  // The size of a probe on each input; by default 5% of its range. It stays empty if the user gave
  // neither it nor finite limits.
  Vector probe;
  int delay = 0;  // whole steps by which the input is known to be late
  uint64_t seed = 0;
};

// Checks resolved limits. The fallback may lie outside u_min…u_max, which then outrank it.
absl::Status Check(const Limits& limits, int outputs, int inputs);
// Checks that `u` lies within u_min…u_max.
absl::Status CheckAction(absl::string_view field, const Vector& u, const Limits& limits);

// Checks `problem` and fills in what was left empty. It is called once on a problem.
absl::Status Resolve(Problem& problem);

// For a controller that probes: an error naming both remedies if `problem.probe` is empty.
absl::Status RequireProbe(const Problem& problem);

}  // namespace loopwise
