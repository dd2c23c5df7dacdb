// How sure a model is of what the inputs do.
#pragma once

#include "core/control/auto/model.h"

namespace loopwise::adaptive {

class Evidence {
 public:
  explicit Evidence(const Sizes& sizes);

  // Sets the model's `evidence` and `steady_evidence` from its coefficients and their covariance.
  void Weigh(Model& model);

 private:
  double Steady(const Sizes& sizes, int features);

  Buffer spreads_;  // for each input, V times the sum of its coefficients
  Buffer effects_;  // for each output and input, that sum over the noise
  Buffer square_;
};

}  // namespace loopwise::adaptive
