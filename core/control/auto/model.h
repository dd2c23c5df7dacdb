// The learned plant: a predictor of the next reading,
//
//   yₜ₊₁ = θφₜ + b + noise,   φₜ = (L₀sₜ, L₁sₜ, …, Lₚ₋₁sₜ),   sₜ = (yₜ, uₜ₋d),
//
// where Lₖ = (1 − c)/(1 − cq⁻¹) · ((q⁻¹ − c)/(1 − cq⁻¹))ᵏ is a Laguerre filter with pole c. With
// c = 0 this is an ARX model of order p. Any c can express any plant of order p exactly; a larger
// one averages sensor noise over a longer past, which is what a slowly moving plant needs. The
// offset b is a random walk, so loads and the operating point do not bias θ.
#pragma once

#include <array>

#include "core/archive.h"
#include "core/control/auto/record.h"
#include "core/control/auto/rows.h"
#include "core/control/auto/sizes.h"

namespace loopwise::adaptive {

inline constexpr std::array kPoles = {0.0, 0.3, 0.55, 0.72, 0.84, 0.92, 0.96, 0.985};
// How fast the offset moves, as the steady gain of its Kalman filter.
inline constexpr std::array kDrifts = {0.0, 0.02, 0.08, 0.3, 0.9};

// The discrete choices behind a model.
struct Structure {
  int order = 1;
  int pole = 0;   // an index into kPoles
  int drift = 0;  // an index into kDrifts
  int delay = 0;

  // The steps after which the filters have forgotten how they started.
  int Memory() const;
  void Archive(StateArchive& archive, const Sizes& sizes);
  bool operator==(const Structure&) const = default;
};

// φ ← the filters' state after one more `sample`.
void Filter(const Structure& structure, int block, const double* sample, double* features);

// Turns a run of rows into features.
class Regressors {
 public:
  explicit Regressors(const Sizes& sizes);

  void Use(const Structure& structure);
  // Takes the next row. Unless the row starts afresh, features() then predict its reading.
  void Feed(const double* row, Link link);
  const double* features() const { return features_.data(); }
  const double* reading() const { return reading_.data(); }
  // The input from `age` steps before the last row's own, for an age up to the delay.
  const double* input(int age) const;

  void Archive(StateArchive& archive);

 private:
  Sizes sizes_;
  Structure structure_;
  Buffer features_;
  Buffer reading_;  // the last row's, then room for the delayed input
  Buffer inputs_;   // a ring
  int newest_ = 0;
};

struct Model {
  explicit Model(const Sizes& sizes);

  int features() const { return structure.order * sizes.block; }
  const double* coefficients(int output) const { return theta.data() + output * features(); }
  // Row k of the lower triangle V, which has k + 1 values. θᵢ has covariance varianceᵢ · VᵀV.
  const double* spread(int k) const { return root.data() + k * (k + 1) / 2; }
  // The mean square by which a prediction of this output is expected to miss.
  double Miss(int output) const { return variance[output] / (1 - kDrifts[structure.drift]); }
  // Whether any input has a clear effect.
  bool Responds() const;
  void Archive(StateArchive& archive);

  Sizes sizes;
  Structure structure;
  Buffer theta;                // outputs × features
  Buffer root;                 // V
  Buffer offset;               // b, at the last row fitted
  Buffer variance;             // of each output's noise
  Buffer change;               // the mean square of each output's step-to-step change
  Buffer evidence;             // for each input, its effect over the standard error of that
  double steady_evidence = 0;  // likewise, for the weakest direction of the steady gain
  double ridge = 0.01;         // the weight of the prior
  int samples = 0;             // the rows fitted
};

// The evidence at which an input's effect counts as known.
inline constexpr double kProven = 3.5;

}  // namespace loopwise::adaptive
