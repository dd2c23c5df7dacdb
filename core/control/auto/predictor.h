// Runs a model beside the plant, and estimates its offset.
//
// Observers of several speeds each track the offset. For every output, the one that has predicted
// best of late is believed: a slow one while the load is steady, and a fast one after it jumps.
#pragma once

#include "core/control/auto/model.h"

namespace loopwise::adaptive {

class Predictor {
 public:
  explicit Predictor(const Sizes& sizes);

  // Takes up a new model, by running it over the end of the record.
  void Start(const Model& model, const Record& record);
  // Takes the next row.
  void Feed(const Model& model, const double* row, Link link);
  // Writes the reading that is expected next, after the input `u`.
  void Predict(const Model& model, const double* u, double* y);
  // The state of motion.h, with y for e, before any delay has passed.
  void State(const Model& model, double* x);

  const Regressors& regressors() const { return regressors_; }
  // The last reading less its prediction.
  const Buffer& miss() const { return miss_; }
  double offset(int output) const { return offsets_[chosen_[output]]; }

  void Archive(StateArchive& archive, const Model& model);

 private:
  void Choose(int output);
  void Observe(const Model& model, const double* row);

  Sizes sizes_;
  Regressors regressors_;
  Buffer offsets_;  // for each output and observer
  Buffer errors_;   // likewise: the recent mean square
  Buffer miss_;
  Buffer sample_;
  Buffer ahead_;
  std::vector<int> chosen_;  // for each output, the observer that is believed
};

}  // namespace loopwise::adaptive
