// The terms that `auto` works in: readings and disturbances relative to their first values, and
// inputs as (u − u0) / probe. That is why neither the zero nor the size of a unit changes what it
// does.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/control/problem.h"

namespace loopwise::adaptive {

// What the steps so far have asked for, besides the problem's own settings.
struct Demands {
  bool operator==(const Demands&) const = default;
  bool plans() const { return banded != 0 || dearest > 0; }

  bool tracks = true;   // there is a reference
  uint64_t banded = 0;  // bit i: output i has had a band or a limit
  double dearest = 0;   // about the highest price of one probe of an input
};

// What a law is designed for, in those terms.
struct Goal {
  bool operator==(const Goal& other) const = default;

  Matrix Q, R, S;
  bool given = false;    // if not, the design chooses its own weights
  bool limited = false;  // every input is
  bool rate_limited = false;
  bool rounded = false;  // some input has allowed values, or a least move
  Vector u0;             // in probes, from zero
  Matrix direction;      // outputs × inputs
  Demands demands;
};

struct Units {
  // An input that its limits pin has no probe.
  explicit Units(const Problem& problem)
      : u0(problem.u0),
        probe((problem.probe.array() > 0).select(problem.probe, 1.0)),
        origin(Vector::Zero(problem.outputs)),
        d_origin(Vector::Zero(problem.disturbances)) {}

  auto Readings(Values y) const { return AsVector(y) - origin; }
  auto Inputs(Values u) const { return (AsVector(u) - u0).cwiseQuotient(probe); }
  auto Disturbances(Values d) const { return AsVector(d).head(d_origin.size()) - d_origin; }

  Goal ToGoal(const Problem& problem, const Demands& demands) const {
    const auto scale = probe.asDiagonal();
    const auto has_pieces = [](const Pieces& pieces) { return !pieces.empty(); };
    return {.Q = problem.cost.Q,
            .R = scale * problem.cost.R * scale,
            .S = scale * problem.cost.S * scale,
            .given = problem.cost.given,
            .limited = (problem.limits.u_max - problem.limits.u_min).allFinite(),
            .rate_limited = problem.limits.du_max.array().isFinite().any(),
            .rounded = problem.du_min.any() || std::ranges::any_of(problem.allowed, has_pieces),
            .u0 = u0.cwiseQuotient(probe),
            .direction = problem.direction,
            .demands = demands};
  }

  Vector u0;
  Vector probe;
  Vector origin, d_origin;
};

}  // namespace loopwise::adaptive
