// The terms that `auto` works in: readings relative to the first, and inputs as (u − u0) / probe.
// That is why neither the zero nor the size of a unit changes what it does.
#pragma once

#include "core/control/auto/weights.h"
#include "core/control/problem.h"

namespace loopwise::adaptive {

struct Units {
  explicit Units(const Problem& problem);

  double Input(int j, double u) const { return (u - u0[j]) / probe[j]; }
  // Writes a row of the record. The first reading becomes the origin.
  void Sample(Values y, Values u, double* sample);
  Weights Weigh(const Cost& cost) const;
  void Archive(StateArchive& archive);

  Vector u0;
  Vector probe;
  Vector origin;
  bool has_origin = false;
};

}  // namespace loopwise::adaptive
