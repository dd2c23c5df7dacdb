#include "core/control/auto/units.h"

#include <algorithm>

namespace loopwise::adaptive {

Units::Units(const Problem& problem)
    : u0(problem.u0), probe(problem.probe), origin(Vector::Zero(problem.outputs)) {
  // An input that its limits pin has no probe.
  std::replace(probe.begin(), probe.end(), 0.0, 1.0);
}

void Units::Sample(Values y, Values u, double* sample) {
  if (!has_origin) origin = AsVector(y);
  has_origin = true;
  for (int i = 0; i < origin.size(); ++i) sample[i] = y[i] - origin[i];
  for (int j = 0; j < u0.size(); ++j) sample[origin.size() + j] = Input(j, u[j]);
}

Weights Units::Weigh(const Cost& cost) const {
  Weights weights{.Q = Buffer(cost.Q.data(), cost.Q.data() + cost.Q.size()), .given = cost.given};
  for (int i = 0; i < probe.size(); ++i) {
    for (int j = 0; j < probe.size(); ++j) {
      weights.R.push_back(cost.R(i, j) * probe[i] * probe[j]);
      weights.S.push_back(cost.S(i, j) * probe[i] * probe[j]);
    }
  }
  return weights;
}

void Units::Archive(StateArchive& archive) {
  archive.Reals("origin", origin);
  archive.Bool("has_origin", has_origin);
}

}  // namespace loopwise::adaptive
