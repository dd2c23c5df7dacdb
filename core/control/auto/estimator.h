// Follows the plant with a model, and gives the state that the law acts on.
//
// Each output's load is tracked by observers of several speeds. The model's own is in charge, until
// a faster one has predicted so much better that the load must have jumped. The choice is the most
// likely run of speeds (Viterbi), so under plain noise the estimator is linear.
//
// Only the constructor allocates.
#pragma once

#include "core/control/auto/model.h"
#include "core/control/auto/record.h"

namespace loopwise::adaptive {

class Estimator {
 public:
  explicit Estimator(const Model& model);
  // It takes the record's newest rows, from as far back as the filters remember.
  Estimator(const Model& model, const Record& record);

  // Takes a row of the record.
  void Take(const Model& model, const Sample& sample, Link link);
  // The same in two halves, for a row that follows the last: its drives give expected(), and then
  // comes its reading.
  void Predict(const Model& model, const Sample& drives);
  void Correct(const Model& model, const Sample& reading, Link link);

  // Whether this reading would only repeat the last report of a slow sensor; and whether the last
  // did, so that the prediction stands in for it. A report may be up to a period late.
  bool Holds(const Model& model, const Sample& reading) const {
    const int period = model.structure.period;
    return period > 1 && held_ + 1 < 2 * period && reading == reported_;
  }
  bool holding() const { return held_ > 0; }

  // The gain of the model's own observer.
  static double Gain(const Model& model);

  const Filters& filters() const { return filters_; }
  const Vector& expected() const { return expected_; }
  // The last reading less what was expected; and likewise for a guess that repeats the last step.
  const Vector& miss() const { return miss_; }
  const Vector& naive_miss() const { return naive_miss_; }
  // The change from the report before to the last.
  const Vector& stride() const { return stride_; }
  const Vector& load() const { return load_; }
  // The last change of the features, the last step, and the load less the last residual.
  const Vector& feature_change() const { return feature_change_; }
  const Vector& step() const { return step_; }
  const Vector& correction() const { return correction_; }

  // While a fast observer is in charge: the jump that it has followed since the last was marked.
  const Jump& jump() const { return jump_; }

  void Archive(StateArchive& archive);

 private:
  using Speeds = Eigen::Array<double, kObserverGains.size(), 1>;
  using PerOutput = Eigen::Array<double, kObserverGains.size(), Eigen::Dynamic>;

  void Believe(const Vector& load);
  void CatchUp(const Model& model, const Record& record);
  void Observe(const Model& model, int output);

  Filters filters_;
  Speeds gains_;
  Speeds spreads_;      // of each observer's misses under plain noise, over the noise's variance
  Speeds handicaps_;    // what a step costs an observer, besides its miss
  PerOutput levels_;    // each observer's load
  PerOutput deficits_;  // how far its log likelihood is behind the best
  PerOutput ages_;      // the rows since it last took the best one's level
  Vector forced_;       // θf
  Vector expected_, miss_, naive_miss_, load_, feature_change_, step_, correction_;
  Vector stride_, reported_;
  int held_ = 0;  // the steps since that report
  Jump jump_;
};

}  // namespace loopwise::adaptive
