#include "core/control/auto/estimator.h"

#include <algorithm>
#include <cmath>

namespace loopwise::adaptive {

double Estimator::Gain(const Model& model) { return std::max(model.drift(), 1 / (model.rows + 1)); }

Estimator::Estimator(const Model& model)
    : filters_(model.sizes, model.structure),
      gains_(Eigen::Map<const Speeds>(kObserverGains.data()).max(Gain(model))),
      spreads_(1 + gains_.square() / (2 - gains_) + gains_ / 2),
      feature_change_(Vector::Zero(model.theta.cols())) {
  spreads_ /= double{spreads_[0]};
  handicaps_ = spreads_.log() / 2 + kFastObserverHandicap;
  handicaps_[0] = 0;
  levels_ = deficits_ = ages_ = PerOutput(gains_.size(), model.load.size());
  Believe(model.load);
  forced_ = expected_ = miss_ = naive_miss_ = step_ = correction_ = Vector::Zero(load_.size());
  reported_ = stride_ = step_;
}

Estimator::Estimator(const Model& model, const Record& record) : Estimator(model) {
  CatchUp(model, record);
}

void Estimator::Believe(const Vector& load) {
  load_ = load;
  levels_.rowwise() = load.transpose().array();
  deficits_.setConstant(kJumpOdds);
  deficits_.row(0) = 0;
  ages_.setZero();
}

void Estimator::Take(const Model& model, const Sample& sample, Link link) {
  if (!Restarts(link)) {
    Predict(model, sample.tail(model.sizes.drives()));
    return Correct(model, sample.head(model.sizes.outputs), link);
  }
  filters_.Restart(sample);
  if (link == Link::kRest) Believe(model.load);
  correction_ = load_ + model.theta.lazyProduct(filters_.features());
  for (Vector* values : {&feature_change_, &step_, &stride_, &miss_, &naive_miss_})
    values->setZero();
  reported_ = filters_.reading();
  held_ = 0;
  jump_ = {};
}

void Estimator::Predict(const Model& model, const Sample& drives) {
  feature_change_ = -filters_.features();
  filters_.Push(drives);
  feature_change_ += filters_.features();
  forced_ = model.theta.lazyProduct(filters_.features());
  expected_ = filters_.reading() + forced_ + load_;
}

void Estimator::Correct(const Model& model, const Sample& reading, Link link) {
  jump_ = {};
  if (link == Link::kHeld || (link == Link::kFollows && Holds(model, reading))) {
    ++held_;
    step_ = forced_ + load_;
    correction_.setZero();
    return filters_.Read(expected_);
  }
  miss_ = reading - expected_;
  naive_miss_ = reading - reported_ - stride_;
  stride_ = reading - reported_;
  step_ = reading - filters_.reading();
  for (int i = 0; i < reading.size() && link == Link::kFollows; ++i) Observe(model, i);
  correction_ = load_ - (step_ - forced_);
  filters_.Read(reported_ = reading);
  held_ = 0;
}

void Estimator::Observe(const Model& model, int output) {
  auto levels = levels_.col(output);
  auto deficits = deficits_.col(output);
  auto ages = ages_.col(output);
  const auto leader = [&] { return std::ranges::min_element(deficits) - deficits.begin(); };
  const auto before = leader();
  const int span = held_ + 1;
  const Speeds misses = miss_[output] + span * (load_[output] - levels);
  // The noise has Student's distribution, so that one odd reading does not pass for a jump.
  const Speeds squares = misses.square() / (kNoiseFreedom * model.variance[output] * spreads_);
  deficits += (kNoiseFreedom + 1) / 2 * (1 + squares.min(1e100)).log() + handicaps_;
  levels += gains_ * misses / span;
  ages += span;
  const auto best = leader();
  deficits -= double{deficits[best]};
  const bool moving = std::abs(stride_[output]) > kMovingStep * std::sqrt(model.variance[output]);
  for (int k = 0; k < gains_.size(); ++k) {
    // An observer that is too far behind does better to switch over from the best one now.
    const double switching = k <= best ? kSettlingOdds : moving ? kMovingJumpOdds : kJumpOdds;
    if (deficits[k] < switching) continue;
    deficits[k] = switching;
    levels[k] = levels[best];
    ages[k] = 0;
  }
  load_[output] = levels[best];
  if (best == 0) return;
  jump_.variance = std::max(jump_.variance, gains_[best] * gains_[best] / (1 - gains_[best]));
  jump_.rows =
      std::max(jump_.rows, best > before ? static_cast<int>(std::min(ages[best], 1e3)) + 1 : 1);
}

void Estimator::CatchUp(const Model& model, const Record& record) {
  const Structure& structure = model.structure;
  const int watched = std::max(record.rows() - kObservedRows * structure.period, 0);
  const auto memory =
      static_cast<int>((kFilterMemory + 2 * structure.order) / (1 - structure.pole));
  const int first = std::max(watched - std::ranges::max(structure.delays) - memory, 0);
  for (int t = first; t < record.rows(); ++t) {
    const auto sample = record.samples().col(t);
    if (t < watched && t > first && structure.period == 1 && !Restarts(record.link(t))) {
      filters_.Push(sample.tail(model.sizes.drives()));
      filters_.Read(reported_ = sample.head(model.sizes.outputs));
    } else {
      Take(model, sample, t == first ? Link::kCut : record.link(t));
    }
  }
}

void Estimator::Archive(StateArchive& archive) {
  filters_.Archive(archive);
  archive.Reals("levels", levels_);
  archive.Reals("deficits", deficits_);
  archive.Reals("ages", ages_);
  if (!(ages_ >= 0).all()) archive.Fail("ages", "one is negative");
  archive.Reals("load", load_);
  archive.Reals("feature_change", feature_change_);
  archive.Reals("step", step_);
  archive.Reals("correction", correction_);
  archive.Reals("miss", miss_);
  archive.Reals("reported", reported_);
  archive.Reals("stride", stride_);
  archive.Integer("held", held_, 0, 2L * kLongestPeriod);
}

}  // namespace loopwise::adaptive
