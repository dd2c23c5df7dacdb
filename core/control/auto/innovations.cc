#include "core/control/auto/innovations.h"

#include <algorithm>
#include <cmath>

namespace loopwise::adaptive {

bool Innovations::IsOutlier(const Model& model, const Estimator& estimator,
                            const Sample& reading) const {
  return calm_ > kSettledRows && model.freedom > kSettledRows &&
         Surprise(model, reading - estimator.expected()) >
             kOutlierMiss * kOutlierMiss +
                 Surprise(model, estimator.expected() - estimator.filters().reading());
}

void Innovations::Take(const Model& model, const Estimator& estimator) {
  if (estimator.holding()) {
    if (surprising_ > 0) surprising_ = CountUp(surprising_);
    return;
  }
  const Vector& change = estimator.feature_change();
  double surprise = Surprise(model, estimator.miss());
  misses_ += (misses_.any() ? 0.5 : 1) * (estimator.miss().cwiseAbs2() - misses_);
  miss_ += kRecentShare * (surprise - miss_);
  naive_miss_ += kRecentShare * (Surprise(model, estimator.naive_miss()) - naive_miss_);
  // A large change of the features brings out θ's own uncertainty, which is no surprise.
  if (surprise > kSurprise * kSurprise) {
    // Between two reports, a lasting error of the step grows with the square of their distance.
    const double periods = std::pow(model.structure.period, 2);
    surprise /= 1 + (periods * model.root.transpose().lazyProduct(change)).squaredNorm();
  }
  calm_ = surprise > kSurprise * kSurprise ? 0 : CountUp(calm_);
  surprising_ = calm_ == 0 || (surprising_ > 0 && calm_ < kCalmRows) ? CountUp(surprising_) : 0;

  // The first rows of a surprise show the jump of a load, if that is what it is.
  const double kept = surprising_ > kChangeRows ? 1 - kContradictionFading : 0;
  for (double* sum : {&gg_, &dg_, &dd_}) *sum *= kept;
  // A slow sensor does not show the changes of step that the test needs.
  if (surprising_ <= kChangeRows || model.structure.period > 1) return;
  const Sizes& sizes = model.sizes;
  for (int i = 0; i < sizes.outputs; ++i) {
    const auto theta = model.theta.row(i);
    double g = 0;
    for (auto k = model.structure.direct(sizes) + sizes.outputs; k < change.size();
         k += sizes.block()) {
      g += theta.segment(k, sizes.inputs).dot(change.segment(k, sizes.inputs));
    }
    const double d = estimator.naive_miss()[i] - theta.dot(change);
    gg_ += g * g / model.variance[i];
    dg_ += d * g / model.variance[i];
    dd_ += d * d / model.variance[i];
  }
}

bool Innovations::misleading() const {
  return calm_ == 0 && miss_ > kSurprise * kSurprise && miss_ > kSkill * naive_miss_;
}

bool Innovations::contradicted() const {
  return surprising_ > kChangeRows + 1 && gg_ > kSurprise * kSurprise &&
         std::abs(dg_) > kWrongGain * gg_ && dg_ > -kMostWrongGain * gg_ &&
         dg_ * dg_ > kBlamedShare * gg_ * dd_;
}

void Innovations::Archive(StateArchive& archive) {
  archive.Reals("misses", misses_);
  archive.Integer("surprising", surprising_, 0, kMostCount);
  archive.Integer("calm", calm_, 0, kMostCount);
  for (double* value : {&miss_, &naive_miss_, &gg_, &dg_, &dd_}) archive.Real("mean", *value);
}

}  // namespace loopwise::adaptive
