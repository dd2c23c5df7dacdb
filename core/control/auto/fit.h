// Least squares of one structure on the record, a slice at a time.
//
// The offset is removed by a Kalman filter that every column shares: each row has the running
// mean taken off, and is divided by the standard deviation of that difference. One Cholesky factor
// of the columns' products then holds the fits of all orders up to the structure's, and the order
// is chosen by a score that also ranks one structure against another: −2 log of the marginal
// likelihood, under a Gaussian prior (a ridge) around "the reading stays as it is".
#pragma once

#include <cstdint>

#include "core/control/auto/model.h"
#include "core/control/auto/record.h"

namespace loopwise::adaptive {

// The rows to learn from. All the structures in one comparison get the same.
struct Stretch {
  int first = 0;
  int end = 0;
  int settle = 0;  // rows to pass over after a cut
  int unrest = 0;  // and at the start of an episode, in case the plant was not at rest
};

class Fit {
 public:
  explicit Fit(const Sizes& sizes);

  void Begin(const Structure& structure, const Stretch& stretch);
  // Begins a pass that fits nothing, and adds each row's leverage under `model` to its page's.
  void BeginLeverage(const Model& model, const Stretch& stretch);
  bool done() const { return next_ >= stretch_.end; }
  // Takes some more rows, and returns the work done.
  int64_t Advance(const Record& record);
  // Once done: the score of the best order, lower being better, or infinity with too few rows.
  // `floor` is the least noise variance of each output, and `ridge` a guess at the prior's weight.
  double Solve(const Buffer& floor, double ridge);
  // After Solve: the model of that order.
  void Extract(Model& model);

  int64_t SolveWork() const { return int64_t{width_} * width_ * width_ / 4; }
  const std::array<double, Record::kPages + 1>& leverage() const { return leverage_; }
  // The products' memory, which is free between fits.
  Buffer& scratch() { return products_; }

 private:
  static constexpr int kBatch = 32;

  // Writes row t's features and targets, less their means, to `out`. False if it teaches nothing.
  bool Centre(const Record& record, int t, double* out);
  // Factors the products under one ridge, and scores the best order.
  double Score(const Buffer& floor, double ridge);

  Sizes sizes_;
  Regressors regressors_;
  Structure structure_;
  Stretch stretch_;
  const Model* measured_ = nullptr;
  int width_ = 0;  // the features, then the targets
  int next_ = 0;
  int settling_ = 0;
  int samples_ = 0;
  double doubt_ = 0;   // the variance of the mean over that of the noise; negative if unknown
  double spread_ = 0;  // the variance of a row less the mean, over that of the noise
  double weight_ = 0;
  double log_spread_ = 0;
  double log_spreads_ = 0;
  int order_ = 1;
  double ridge_ = 0;
  Buffer batch_;
  Buffer mean_;
  Buffer products_;
  Buffer scale_;
  Buffer residual_;
  Buffer energy_;  // the sum of each output's squared deviations
  Buffer change_;  // the sum of each output's squared steps
  Buffer variance_;
  std::array<double, Record::kPages + 1> leverage_{};
};

}  // namespace loopwise::adaptive
