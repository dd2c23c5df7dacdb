// The cost that a law is designed for.
#pragma once

#include "core/control/auto/model.h"

namespace loopwise::adaptive {

// With inputs in units of the probe. Matrices are dense.
struct Weights {
  Buffer Q, R, S;
  bool given = false;  // if not, each design chooses its own

  bool operator==(const Weights&) const = default;
};

// Sets R = 0, S = I and a diagonal Q, in matrices that have their sizes. A move of one probe then
// costs as much as an error made of two parts: how far such a move takes the output in eight steps,
// and ten times the noise. `x` has room for a state, and `work` for a sample and four readings.
void ChooseWeights(const Model& model, double* x, double* work, Weights& weights);

}  // namespace loopwise::adaptive
