#include "core/control/auto/explorer.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace loopwise::adaptive {
namespace {

// The probe that the error or its growth is worth, or that its speed calls for.
double UrgentProbe(const Learner& learner, const LossWatch& watch, double probe) {
  const Design* design = learner.design();
  if (design == nullptr) return 0;
  const Assessment& law = design->assessment;
  const double distant =
      std::min(std::sqrt(kDistanceShare * watch.resting_cost() / law.probe_cost), kDistantBoost);
  if (watch.growth() <= 0) return learner.proven() || !learner.goal().limited ? 0 : distant;
  double urgent = std::sqrt(kProbeCostShare * watch.growth() / law.probe_cost);
  if (urgent > kBoostKnee) urgent = std::sqrt(kBoostKnee * urgent);
  if (!watch.rising()) return urgent;
  const double speed = law.error_weights.dot(design->estimator.step().cwiseAbs2() -
                                             kNoiseAllowance * design->model().variance);
  // Whatever the model has missed may be the probe's doing.
  const double effect = std::max(
      law.probe_effect, law.error_weights.dot(learner.innovations().misses()) / (probe * probe));
  return std::max(urgent, std::sqrt(kSpeedShare * std::max(speed, 0.0) / effect));
}

}  // namespace

Explorer::Explorer(const Sizes& sizes, Vector least, uint64_t seed)
    : random_(seed),
      least_(std::move(least)),
      pace_(Vector::Constant(sizes.inputs, kMaxMagnitude)),
      span_(Vector::Zero(sizes.outputs)),
      signals_(Vector::Zero(sizes.inputs + sizes.outputs + 1)),
      correlation_(Matrix::Zero(signals_.size(), sizes.inputs)) {
  centre_ = sign_ = left_ = Vector::Zero(sizes.inputs);
  Retreat();
}

void Explorer::Start(const Sample& u) {
  centre_ = u;
  radius_ = least_;
  boost_ = 1;
  silence_ = 0;
}

void Explorer::KeepPace(const Sample& from, const Sample& to) {
  pace_ = (pace_.array() < kMaxMagnitude).select(kPaceFading * pace_, 0);
  pace_ = pace_.cwiseMax((to - from).cwiseAbs()).cwiseMax(kLeastPace);
}

void Explorer::Boost(const Learner& learner, const LossWatch& watch) {
  if (!watch.moved()) return;
  silence_ = learner.proven() ? 0 : CountUp(silence_);
  const bool limited = learner.goal().limited;
  const int overdue = silence_ - kFirstRows - 2 * learner.sizes().block();
  const double patient =
      overdue <= 0 ? 1 : std::min(std::exp2(overdue / kBoostDoubling), kMostBoost);
  const double most =
      limited ? std::min(kLimitedBoostRate * boost_, kMostBoost) : kFreeBoostRate * boost_;
  boost_ = std::max(patient, std::min(most, UrgentProbe(learner, watch, boost_)));
  if (!learner.proven()) radius_ = radius_.cwiseMax(limited ? boost_ : kFreeRadius * boost_);
}

void Explorer::Restrain(const Learner& learner, const Sample& wish, Bounds& bounds) {
  const Innovations& innovations = learner.innovations();
  const bool trusted =
      innovations.skilled() || (learner.design()->assessment.reliable && innovations.calm() > 0);
  const bool calm = learner.proven() && innovations.surprising() == 0;
  for (int j = 0; j < wish.size(); ++j) {
    const double last = learner.input()[j];
    const double low = std::clamp(last - pace_[j], bounds.now_low[j], bounds.now_high[j]);
    const double high = std::clamp(last + pace_[j], bounds.now_low[j], bounds.now_high[j]);
    pace_[j] = std::min(kPaceGrowth * pace_[j], kMaxMagnitude);
    if (const double away = std::abs(std::clamp(wish[j], low, high) - centre_[j]);
        away > radius_[j]) {
      const double evidence = trusted ? learner.model().evidence[j] : 0;
      const double growth =
          std::isfinite(bounds.high[j] - bounds.low[j])
              ? std::clamp(1 + kLimitedGrowthSlope * evidence, kLeastGrowth, kLimitedGrowth)
              : std::clamp(1 + kFreeGrowthSlope * evidence, kLeastGrowth, kFreeGrowth);
      radius_[j] = std::min(away, growth * radius_[j]);
    }
    if (calm) centre_[j] += kCentreGain * (last - centre_[j]);
    bounds.now_low[j] = std::clamp(centre_[j] - radius_[j], low, high);
    bounds.now_high[j] = std::clamp(centre_[j] + radius_[j], low, high);
  }
}

void Explorer::Lean(const Learner& learner, const Vector& error, const Bounds& bounds) {
  const Matrix& direction = learner.goal().direction;
  const Design* design = learner.design();
  for (int j = 0; j < direction.cols() && design != nullptr; ++j) {
    const double excess =
        direction.col(j).dot(error.cwiseQuotient(design->model().change.cwiseSqrt()));
    if (std::abs(excess) > kSurprise) centre_[j] -= std::copysign(kDirectedMove, excess);
  }
  centre_ = centre_.cwiseMax(bounds.low).cwiseMin(bounds.high);
}

bool Explorer::Probe(const Learner& learner, const Bounds& bounds, Strength strength, Vector& u) {
  const Design* design = learner.design();
  const double rows = static_cast<double>(learner.age()) / learner.sizes().block();
  if (strength == Strength::kDither &&
      (rows > kLastDitherRows || design->assessment.dither.isZero(0)))
    return false;
  span_ = span_.cwiseMax(learner.reading().cwiseAbs()).cwiseMax(std::numeric_limits<double>::min());
  signals_.tail(span_.size() + 1) << kDecorrelation * learner.reading().cwiseQuotient(span_),
      kBalance;
  for (int j = 0; j < u.size(); ++j) {
    double size = strength == Strength::kFull ? std::max(boost_, least_[j]) : 0.5;
    if (strength == Strength::kDither) {
      const double most = std::isfinite(bounds.high[j] - bounds.low[j]) ? 1 : boost_;
      size = std::min(design->assessment.dither[j],
                      most * std::sqrt(kDitherRows / std::max(rows, kDitherRows)));
    }
    if (--left_[j] <= 0) {
      const double pulse =
          design != nullptr && design->model().Proves(j) ? 0 : std::min(rows, kLongestPulse);
      left_[j] = std::floor(1 + (0.5 + random_.Uniform()) * pulse);
      sign_[j] = correlation_.col(j).dot(signals_) + random_.Uniform() - 0.5 > 0 ? -1 : 1;
    }
    correlation_.col(j) = kCorrelationMemory * correlation_.col(j) + sign_[j] * signals_;
    signals_[j] = sign_[j];
    const double reach = std::max(std::abs(u[j] - centre_[j]), radius_[j]);
    u[j] = std::clamp(u[j] + size * sign_[j], centre_[j] - reach, centre_[j] + reach);
  }
  return true;
}

void Explorer::Archive(StateArchive& archive) {
  random_.Archive(archive);
  for (Vector* values : {&centre_, &radius_, &pace_, &sign_, &left_, &span_, &signals_}) {
    archive.Reals("channels", *values);
  }
  if (!(pace_.array() >= 0).all()) archive.Fail("pace", "it is negative");
  archive.Reals("correlation", correlation_);
  archive.Integer("silence", silence_, 0, kMostCount);
  archive.Real("boost", boost_);
}

}  // namespace loopwise::adaptive
