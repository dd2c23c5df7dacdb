// Bayesian linear regression on whitened rows.
//
// Row i of θ has the prior N(0, varianceᵢ · diag(prior)⁻¹). At each lag the readings, the inputs
// and each disturbance have a precision of their own, which the evidence sets (MacKay, "Bayesian
// interpolation", 1992). That takes the place of a search over orders and short delays.
#pragma once

#include <optional>

#include "core/control/auto/regression.h"

namespace loopwise::adaptive {

// What is known of the channels' sizes before any fit.
struct Scales {
  Scales(const Record& record, const Vector& weights);

  Vector change;        // the mean square of each output's steps
  Vector floor;         // the least variance of its noise
  Vector start_spread;  // its variance over the starts of the episodes
  Vector disturbances;  // the variance of each
};

struct Posterior {
  Model model;
  Vector prior;      // the precision of each feature's coefficient
  double score = 0;  // −2 log evidence, but for a constant
};

// The model's order is cut to the lags that the rows support. Nothing if the arithmetic fails.
std::optional<Posterior> Fit(const Sizes& sizes, const Regression& regression,
                             const Scales& scales);

// The sum of squares that is left of each output, and the log determinant of the precision over the
// prior, under a fixed prior.
struct Misfit {
  // −2 log evidence, if the noise is known.
  double Score(const Vector& variance) const {
    return (left.array() / variance.array() + log_determinant).sum();
  }

  Vector left;
  double log_determinant = 0;
};
Misfit Explain(const Scatter& scatter, const Vector& prior, int outputs);

}  // namespace loopwise::adaptive
