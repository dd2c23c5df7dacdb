// The learned plant: a predictor of the next step of the readings,
//
//   yₜ₊₁ − yₜ = θfₜ + load + noise,   fₜ = (yₜ, L₀sₜ, L₁sₜ, …, Lₚ₋₁sₜ),   sₜ = (yₜ, the drives),
//
// where each drive is late by a delay of its own, and Lₖ = (1 − c)/(1 − cq⁻¹) · ((q⁻¹ − c)/(1 −
// cq⁻¹))ᵏ is a Laguerre filter with pole c. With c = 0 this is an ARX model of order p, and f
// leaves out its first yₜ. Any c can express any plant of order p exactly; a larger one averages
// sensor noise over a longer past, which is what a slowly moving plant needs. The load may wander
// and jump, so that it does not bias θ.
#pragma once

#include <vector>

#include "core/control/auto/record.h"
#include "core/control/auto/sizes.h"
#include "core/math/matrix.h"
#include "core/math/random.h"

namespace loopwise::adaptive {

// The discrete choices behind a model.
struct Structure {
  // The plainest, with every input late by `delay`.
  static Structure Plain(const Sizes& sizes, int delay);

  // How many of the features are the reading itself; and how many there are in all.
  int direct(const Sizes& sizes) const { return pole > 0 ? sizes.outputs : 0; }
  int features(const Sizes& sizes) const { return direct(sizes) + order * sizes.block(); }
  // The shortest delay of any input; and by how much the inputs' delays exceed that, in all.
  int delay(const Sizes& sizes) const;
  int excess_delay(const Sizes& sizes) const;
  bool operator==(const Structure&) const = default;
  void Archive(StateArchive& archive, const Sizes& sizes);

  int order = 1;
  double pole = 0;
  int load = 0;             // an index into kLoads
  std::vector<int> delays;  // of each drive
  int locality = 0;         // how far the plant bends away from the model; see regression.h
  bool rested = false;      // the record's first row shows the plant at rest
  int period = 1;           // the steps between the sensors' reports; see reports.h
};

// The filters as φ′ = Fφ + g·sample, for one channel.
struct Laguerre {
  Laguerre(double pole, int order);

  Matrix F;
  Vector g;
};

// Turns a run of samples into features. Only its constructor allocates.
class Filters {
 public:
  Filters(const Sizes& sizes, const Structure& structure);

  // Takes the plant to be at rest at `sample`.
  void Restart(const Sample& sample);
  // Takes the drives after the last reading. features() then predict the next.
  void Push(const Sample& drives);
  void Read(const Sample& reading) { sample_.head(reading.size()) = reading; }

  const Vector& features() const { return features_; }
  auto reading() const { return sample_.head(sample_.size() - past_.rows()); }
  // The drives that were pushed `back` steps before the last, up to the longest delay.
  auto past(int back) const {
    return past_.col(newest_ + back - (newest_ + back < past_.cols() ? 0 : past_.cols()));
  }
  // Their move from the step before that.
  auto move(int back) const { return past(back) - past(back + 1); }

  void Archive(StateArchive& archive);

 private:
  double pole_;
  int direct_;
  std::vector<int> delays_;
  Vector features_;
  Vector sample_;
  Matrix past_;  // a ring
  int newest_ = 0;
};

// The posterior of one structure. Row i of θ has the covariance varianceᵢ · root·rootᵀ.
struct Model {
  double drift() const { return kLoads[structure.load].drift; }
  int delay() const { return structure.delay(sizes); }
  // Whether the plant is clearly nonlinear. Steps of the load can earn the first level of locality.
  bool Bends() const { return structure.locality > 1; }
  // Whether an input's effect is beyond doubt; whether any is; and whether all are.
  bool Proves(int input) const { return evidence[input] > 1; }
  bool Responds() const { return evidence.maxCoeff() > 1; }
  bool ProvesAll() const { return evidence.minCoeff() > 1; }
  // For a durable section. `sizes` is set already.
  void Archive(StateArchive& archive);

  Sizes sizes;
  Structure structure;
  Matrix theta;  // outputs × features
  Matrix root;
  Vector variance;      // of each output's innovation
  Vector load;          // at the last row fitted
  Vector change;        // the mean square of each output's step
  Vector start_spread;  // the variance of each reading over the starts of the episodes
  Vector evidence;      // for each input, over what counts as proof
  double rows = 0;      // that were fitted
  double freedom = 0;   // those rows, less the coefficients that they had to fix
};

// Coefficients from the posterior, in opposite pairs. Their tails are Student's.
std::vector<Matrix> Draw(const Model& model, int pairs, Random random);
// The readings after a unit step of one drive, a column per step from 0, under these coefficients.
Matrix StepResponse(const Model& model, const Matrix& theta, int drive, int steps);

}  // namespace loopwise::adaptive
