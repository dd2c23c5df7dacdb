#include "core/control/auto/steering.h"

#include <algorithm>

#include "core/control/table.h"

namespace loopwise::adaptive {

Steering::Steering(const Problem& problem, const Sizes& sizes)
    : forecast_(sizes.outputs),
      modulator_(problem),
      bounds_(sizes.inputs),
      outlook_(sizes),
      disturbances_(Matrix::Zero(sizes.disturbances, outlook_.changes.cols())),
      reference_(sizes.outputs),
      error_(sizes.outputs),
      action_(Vector::Zero(sizes.inputs)),
      shortfall_(action_),
      planned_(sizes.inputs, kFineSpans.size()) {
  if (Units(problem).ToGoal(problem, {}).rounded)
    outlook_.ripple.setZero(Eigen::Index{kRippleSteps} * sizes.inputs);
}

void Steering::Update(const Problem& problem, const Units& units) {
  bounds_.low = units.Inputs(AsValues(problem.limits.u_min));
  bounds_.high = units.Inputs(AsValues(problem.limits.u_max));
  bounds_.rate = problem.limits.du_max.cwiseQuotient(units.probe);
  bands_.Update(problem, units);
  has_plan_ = false;
}

void Steering::Observe(const Observation& observation, const Units& units) {
  has_plan_ = false;
  if (observation.has_reference) {
    reference_ = units.Readings(observation.r);
    forecast_.Observe(observation.r, !observation.new_episode);
  } else {
    bands_.Nearest(observation, units, reference_);
  }
  for (int j = 0; j < action_.size(); ++j) {
    // The modulator sees to a dwell.
    const bool modulated = modulator_.gaps()[j] > 0;
    bounds_.now_low[j] = modulated ? bounds_.low[j] : units.Inputs(observation.low)[j];
    bounds_.now_high[j] = modulated ? bounds_.high[j] : units.Inputs(observation.high)[j];
  }
  if (disturbances_.rows() == 0) return;
  const Table table(observation.d, disturbances_.rows());
  for (int k = 0; k < disturbances_.cols(); ++k)
    disturbances_.col(k) = units.Disturbances(table.Row(k));
}

void Steering::LookAhead(const Observation& observation, const Design& design) {
  const Sizes& sizes = design.model().sizes;
  const int steps = design.model().delay() + design.law.lookahead();
  auto changes = outlook_.changes.topLeftCorner(sizes.outputs, steps);
  outlook_.known = observation.has_reference ? forecast_.Changes(observation.preview, changes) : 0;
  if (sizes.disturbances == 0) return;
  changes.rightCols(steps - outlook_.known).setZero();
  outlook_.known = steps;
  for (int i = 0, j = sizes.inputs; i < sizes.disturbances; ++i, ++j) {
    // The disturbance that acts k steps from now is of the past, or else of the table.
    const auto acting = [&, late = design.model().structure.delays[j]](int k) {
      return k < late ? design.estimator.filters().past(late - k - 1)[j]
                      : disturbances_(i, k - late);
    };
    for (int k = 0; k < steps; ++k)
      outlook_.changes(sizes.outputs + i, k) = acting(k) - acting(k - 1);
  }
}

void Steering::Temper(const Learner& learner) {
  const Design& design = *learner.design();
  const auto y = design.estimator.filters().reading();
  const double aim = design.model().Bends() ? kLocalAim : 1;
  for (int i = 0; i < error_.size(); ++i) {
    const double reference = reference_[i];
    error_[i] += std::ranges::max({reference - std::lerp(learner.reached()[i], reference, aim),
                                   reference - design.identified.Tempered(i, reference, y[i])},
                                  {}, [](double cut) { return std::abs(cut); });
  }
}

uint32_t Steering::Follow(const Observation& observation, const Units& units, Learner& learner,
                          Explorer* explorer) {
  Design& design = *learner.design();
  const bool plans = learner.goal().demands.plans();
  LookAhead(observation, design);
  error_ = design.estimator.filters().reading() - reference_;
  // With a weight on the inputs, the plant would settle short of a tempered reference.
  if (explorer != nullptr && explorer->wary() && learner.goal().R.isZero(0)) Temper(learner);
  if (plans) bands_.Fill(observation, units, learner, error_, outlook_);
  const auto wish = design.law.Wish(design.model(), design.estimator, error_, outlook_);
  // Under a band or a price, only the plan shows what the law is after.
  if (explorer != nullptr && !plans) explorer->Restrain(learner, wish, bounds_);
  solved_ = design.law.Constrain(bounds_, outlook_, action_);
  while (plans && solved_ && bands_.HoldToLimits(design.law, outlook_)) {
    design.law.Wish(design.model(), design.estimator, error_, outlook_);
    solved_ = design.law.Constrain(bounds_, outlook_, action_);
  }
  if (explorer != nullptr && plans) {
    explorer->Restrain(learner, action_, bounds_);
    action_ = action_.cwiseMax(bounds_.now_low).cwiseMin(bounds_.now_high);
  }
  const auto plan = design.law.plan();
  planned_.leftCols(plan.cols()) = plan.topRows(action_.size());
  has_plan_ = true;
  return plans && (!solved_ || bands_.Broken(design.law, outlook_)) ? kOutOfBand : 0U;
}

void Steering::Send(const Observation& observation, const Units& units, MutableValues u) {
  at_limit_ = false;
  for (int j = 0; j < action_.size(); ++j) {
    if (modulator_.gaps()[j] > 0) {
      at_limit_ |= action_[j] <= bounds_.low[j] || action_[j] >= bounds_.high[j];
      u[j] = units.u0[j] + units.probe[j] * std::clamp(action_[j], bounds_.low[j], bounds_.high[j]);
      continue;
    }
    const auto [low, high] = std::pair(observation.low[j], observation.high[j]);
    const double rounding = kEdgeRounding * std::min(units.probe[j], high - low);
    u[j] = units.u0[j] + units.probe[j] * (action_[j] + shortfall_[j]);
    if (u[j] < low + rounding) u[j] = low;
    if (u[j] > high - rounding) u[j] = high;
    at_limit_ |= low < high &&
                 std::min(u[j] - low, high - u[j]) <= std::min(units.probe[j], (high - low) / 4);
  }
  // The guard refuses an action that is not a number, and nothing of it must stay here.
  if (!AsVector(u).allFinite()) {
    action_.setZero();
    return Withhold();
  }
  if (outlook_.ripple.size() > 0) modulator_.Round(observation, units, u, outlook_.ripple);
  action_ = units.Inputs(u);
}

void Steering::Withhold() {
  ForgetShortfall();
  modulator_.Forget();
  outlook_.ripple.setZero();
}

Prediction Steering::Plan(const Learner& learner, const Units& units) const {
  if (!has_plan_ || learner.design() == nullptr) return {};
  const Model& model = learner.model();
  const std::vector<int>& ends = learner.design()->law.ends();
  Estimator estimator = learner.design()->estimator;
  Prediction plan{.y = Matrix(ends.back() - 1, model.sizes.outputs),
                  .u = Matrix(ends.back() - 1, model.sizes.inputs)};
  Vector drives(model.sizes.drives());
  Vector u = expected_input();
  for (int k = 1, span = 1; k < ends.back(); ++k) {
    drives << u, disturbances_.col(k - 1);
    estimator.Predict(model, drives);
    estimator.Correct(model, Vector(estimator.expected()), Link::kUnlearned);
    if (k == ends[span + 1]) ++span;
    u = planned_.col(span) - (planned_.col(span) - planned_.col(span - 1)) *
                                 (ends[span + 1] - k - 1) / (ends[span + 1] - ends[span]);
    u = u.cwiseMax(bounds_.low).cwiseMin(bounds_.high);
    plan.y.row(k - 1) = estimator.filters().reading() + units.origin;
    plan.u.row(k - 1) = units.u0 + units.probe.cwiseProduct(u);
  }
  return plan;
}

void Steering::Archive(StateArchive& archive) {
  forecast_.Archive(archive);
  modulator_.Archive(archive);
  archive.Reals("ripple", outlook_.ripple);
  archive.Reals("shortfall", shortfall_);
  archive.Bool("at_limit", at_limit_);
}

}  // namespace loopwise::adaptive
