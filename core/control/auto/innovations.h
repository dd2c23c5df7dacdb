// Watches the innovations: each reading less what the model expected of it.
//
// Large ones are a surprise, which a load or a change of the plant may have caused. The two are
// told apart by the inputs. With g the change of step that the model credits to their last moves,
// and d the change of step that it did not foresee, a load leaves d unrelated to g, or at most
// cancels it. A plant whose gain has been multiplied by κ gives d = (κ − 1)g.
//
// Only the constructor allocates.
#pragma once

#include "core/archive.h"
#include "core/control/auto/estimator.h"

namespace loopwise::adaptive {

class Innovations {
 public:
  explicit Innovations(int outputs) : misses_(Vector::Zero(outputs)) {}

  // After Estimator::Predict: whether `reading` is so far off that it is likelier a fault.
  bool IsOutlier(const Model& model, const Estimator& estimator, const Sample& reading) const;
  // After Estimator::Correct.
  void Take(const Model& model, const Estimator& estimator);

  // The rows since a surprise began; 0 once it has passed.
  int surprising() const { return surprising_; }
  // The rows since the last large innovation.
  int calm() const { return calm_; }
  // Whether of late the model has predicted far better, or far worse, than a guess that repeats the
  // last step.
  bool skilled() const { return kSkill * miss_ < naive_miss_; }
  bool misleading() const;
  // The mean square of each output's last few innovations.
  const Vector& misses() const { return misses_; }
  // Whether the inputs' moves are not doing what the model says that they do.
  bool contradicted() const;

  void Archive(StateArchive& archive);

 private:
  Vector misses_;
  int surprising_ = 0;
  int calm_ = 0;
  double miss_ = 0, naive_miss_ = 0;  // recent mean squares, in units of the noise
  double gg_ = 0, dg_ = 0, dd_ = 0;   // recent sums of products, during a surprise
};

// The mean square of `miss`, over what the noise alone would make it.
template <typename Miss>
double Surprise(const Model& model, const Miss& miss) {
  return (miss.array().square() / model.variance.array()).mean();
}

}  // namespace loopwise::adaptive
