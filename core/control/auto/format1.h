// Reads what `auto` stored in state format 1 (release 0.1.0). That format had no tiers, so this
// lifts out what is durable, in the user's units, and skips the rest.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/archive.h"
#include "core/control/pid.h"
#include "core/control/problem.h"
#include "core/math/matrix.h"

namespace loopwise::format1 {

// How a row is linked to the one before it. The values are stored.
enum class Link : uint8_t {
  kFollows,    // one step later
  kUnlearned,  // likewise, but it was guessed or is outdated: it only carries filters along
  kRest,       // an episode starts here, from rest
  kCut,        // the rows before it are missing
};

// A predictor of the next reading, in the terms ȳ = y − origin and ū = (u − u0) / probe:
//
//   ȳₜ₊₁ = θφₜ + offset + noise,   φₜ = (L₀sₜ, L₁sₜ, …, Lₚ₋₁sₜ),   sₜ = (ȳₜ, ūₜ₋d),
//
// where p is the order, d the delay, and Lₖ = (1 − c)/(1 − cq⁻¹) · ((q⁻¹ − c)/(1 − cq⁻¹))ᵏ the
// Laguerre filter with pole c. Where a run of rows starts, each Lₖs starts at that row's values.
struct Model {
  int order = 1;
  double pole = 0;
  double drift = 0;      // the offset is a random walk, and this the steady gain of its filter
  int delay = 0;         // in all, with the declared one
  RowMajorMatrix theta;  // outputs × order·(outputs + inputs)
  Vector offset;         // as last estimated, under the load of that time
  Vector variance;       // of each output's noise
  Vector origin;
  Vector probe;
  int samples = 0;  // the rows that it was fitted to
};

struct AutoState {
  // The kept rows, oldest first: a reading, the input that led to it, and its link. None were added
  // while the loop was frozen.
  RowMajorMatrix y, u;
  std::vector<Link> links;
  bool interrupted = false;  // the next reading does not follow the last row

  bool started = false;  // it has taken a step
  // The last reading and the input that led to it; before any step, the log's last row, whose input
  // came after its reading. Both are empty with neither a step nor a log.
  Vector last_y, last_u;

  bool guided = false;         // the safe gain or PID was in charge
  bool withdrawn = false;      // it had given up for a while: to that guide, or else the fallback
  std::optional<Model> model;  // if it had one in which an input's effect was proven
};

// `archive` is reading format 1, and stands at the controller's first record. `pid` is the safe
// PID if the options have one, else null; it takes on its stored state. Unless archive.ok()
// afterwards, the result means nothing. Otherwise all its values are finite.
AutoState ReadAuto(StateArchive& archive, const Problem& problem, PidLaw* pid);

}  // namespace loopwise::format1
