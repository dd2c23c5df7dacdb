#include "core/control/auto/loss_watch.h"

#include <algorithm>
#include <cmath>

namespace loopwise::adaptive {

LossWatch::LossWatch(int outputs) : low_(Vector::Constant(outputs, kMaxMagnitude)), high_(-low_) {
  first_ = nearest_ = recent_ = usual_ = Vector::Zero(outputs);
}

double LossWatch::Cost(const Learner& learner, const Vector& squares) {
  return learner.design() != nullptr ? learner.design()->assessment.error_weights.dot(squares) : 0;
}

void LossWatch::Restart(const Learner& learner) {
  fell_at_ = astray_ && rising_ ? steps_ : 0;
  blame_ = fell_at_ > 0 ? std::min(blame_ + kAlarmBlame / kAlarmFalls, kMostBlame) : 0;
  steps_ = 0;
  first_ = nearest_ = learner.reading();
}

void LossWatch::Observe(const Learner& learner, const Vector& reference, bool straining) {
  const auto y = learner.reading();
  moved_ |= y != first_;
  // A reference counts for good only as far as it was reached, since it may be a slip of the hand.
  low_ = low_.cwiseMin(reference.cwiseMax(nearest_)).cwiseMin(first_);
  high_ = high_.cwiseMax(reference.cwiseMin(nearest_)).cwiseMax(first_);
  const auto squares = (y - reference).cwiseAbs2();
  recent_ += (steps_ == 0 ? 1 : kRecentShare) * (squares - recent_);
  usual_ += (steps_ == 0 ? 1 : kUsualShare) * (squares - usual_);
  steps_ = CountUp(steps_);
  const Design* design = learner.design();
  if (design == nullptr) return;

  const Assessment& law = design->assessment;
  const auto cost = [&](const auto& errors) { return law.error_weights.dot(errors.cwiseAbs2()); };
  const double now = cost(y - reference);
  if (now < cost(nearest_ - reference)) nearest_ = y;
  resting_cost_ = cost(first_ - reference);
  const double range = cost(high_.cwiseMax(reference) - low_.cwiseMin(reference));
  growth_ = std::max(
      now - range - kNoiseAllowance * law.error_weights.dot(learner.model().variance), 0.0);
  const double recent = law.error_weights.dot(recent_);
  const double usual = law.error_weights.dot(usual_);
  const int delay = learner.model().delay();
  const double variance = law.error_weights.dot(learner.model().variance);
  double upset = law.upset_cost * (1 + delay) * (1 + delay);
  double noise =
      kToleratedNoise * (1 + delay) * std::min(law.noise_cost, kMostNoiseGain * variance);
  // A poor model overstates both. Where the range stands clear of the noise, it bounds them.
  // So it does while an input is at its limit, since the loop then adds nothing to either; but not
  // in an episode's first steps, in which it may need all its range to catch the plant.
  const bool pinned = straining && learner.proven() && steps_ > kLongSurprise;
  if (range > kOutlierMiss * kOutlierMiss * variance || pinned ||
      learner.innovations().surprising() > kLongSurprise) {
    upset = std::min(upset, std::max(range, law.upset_cost));
    noise = std::min(noise, std::max(range, kToleratedNoise * variance));
  }
  const double tolerated =
      noise + std::max(2 * cost(nearest_ - reference),
                       kToleratedRange * kToleratedRange * range + kToleratedUpset * upset);
  astray_ = recent > tolerated;
  rising_ = now > recent && recent > usual;
  const double excess =
      recent / (tolerated + (straining ? 0 : upset / (kProbeShare * kProbeShare)));
  recovering_ = recent < kRecovering * usual;
  if (astray_ && !recovering_) {
    blame_ += std::clamp(std::log(excess), kLeastBlamePerStep, kMostBlamePerStep) /
              (1 + delay / kAlarmDelay);
  } else if (steps_ > fell_at_) {
    blame_ -= lost_ || straining ? 1 : kLeastBlamePerStep;
  }
  blame_ = std::clamp(blame_, 0.0, kMostBlame);
  lost_ = blame_ >= (lost_ ? kAlarmBlame / 2 : kAlarmBlame);
  far_lost_ = lost_ && recent > kProbedLoss * upset;
}

void LossWatch::Archive(StateArchive& archive) {
  for (Vector* values : {&first_, &nearest_, &low_, &high_, &recent_, &usual_})
    archive.Reals("outputs", *values);
  for (double* value : {&blame_, &resting_cost_, &growth_}) archive.Real("cost", *value);
  if (std::isnan(blame_)) archive.Fail("cost", "it is not a number");
  for (int* count : {&steps_, &fell_at_}) archive.Integer("steps", *count, 0, kMostCount);
  for (bool* flag : {&lost_, &far_lost_, &astray_, &rising_, &recovering_, &moved_})
    archive.Bool("flag", *flag);
}

}  // namespace loopwise::adaptive
