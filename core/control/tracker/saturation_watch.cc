#include "core/control/tracker/saturation_watch.h"

#include <algorithm>
#include <cmath>

#include "core/math/gemm.h"

namespace loopwise {
namespace {

// An input that swings from one limit to the other is clear of both for a few steps.
constexpr int kWatchedSteps = 16;
// A kick or a short load is over by then, and raises no alarm.
constexpr int kPatience = 20;
// By then a stable plant with a time constant of up to some 500 steps has clearly slowed down.
constexpr int kLongPatience = 256;
// A pole is in doubt within this many standard errors of the unit circle, but never beyond the
// most.
constexpr double kDoubtfulErrors = 3;
constexpr double kMostDoubt = 0.03;
// Standard deviations of the escape's travel, which noise does not reach in years of steps.
constexpr double kSignificance = 6;
// Where only the want of slowing condemns a plant, its speed must be known to a twentieth.
constexpr double kLongSignificance = 20;
// An escape whose recent speed is under this share of its peak is coming to rest. The second
// share applies once the alarm is up, so that noise does not make it flicker.
constexpr double kSlowing = 0.9;
constexpr double kResting = 0.25;

// A model has settled by the horizon H if the next H steps add this share to an error's cost. That
// takes 3.5 time constants, so one of over 1,200 steps counts as an integrator.
constexpr double kSettled = 1e-3;
// The horizon of an unstable model ends once doubling it multiplies the cost by this.
constexpr double kDiverged = 1e3;

constexpr int kDoublings = 5;
// Under a load the error grows as a power of time, and each doubling takes longer than the last: by
// a quarter or more, up to the third power.
constexpr double kSlackening = 1.25;
constexpr int kMaxSteps = 1 << 28;

}  // namespace

void SaturationWatch::Configure(const Problem& problem) {
  const Limits& limits = problem.limits;
  limited_ = limits.u_min.array().isFinite().any() || limits.u_max.array().isFinite().any() ||
             limits.du_max.array().isFinite().any();
  if (!limited_) return Restart(pole_error_);
  u_min_ = limits.u_min;
  u_max_ = limits.u_max;
  if (weights_.size() > 0 && weights_ == problem.cost.Q.diagonal()) return;
  weights_ = problem.cost.Q.diagonal();
  const int n = problem.outputs;
  for (Matrix* M : {&lasting_, &gramian_, &power_, &spare_}) M->resize(n, n);
  for (Vector* v : {&last_y_, &error_, &last_error_, &gradient_}) v->setZero(n);
  last_u_.setZero(problem.inputs);
  Restart(pole_error_);
}

void SaturationWatch::Restart(double pole_error) {
  pole_error_ = pole_error;
  steps_left_ = 0;
  weighed_ = false;
}

bool SaturationWatch::Follow(const Observation& observation, Values u, bool at_limit,
                             const TrackedModel* model) {
  const auto y = AsVector(observation.y), r = AsVector(observation.r);
  if (!watching() || observation.new_episode) {
    escape_ = {};
    growth_ = {};
  } else if (observation.continues) {
    // Both are measured from the present reference, so that its changes do not count as motion.
    error_ = y - r;
    last_error_ = last_y_ - r;
    const double size = std::sqrt(error_.cwiseAbs2().dot(weights_));
    growth_.Add(size, size > std::sqrt(last_error_.cwiseAbs2().dot(weights_)));
    if (model != nullptr) {
      if (!weighed_) Weigh(model->A);
      if (patience_ > 0) escape_.Add(EscapeSpeed(model->B), patience_);
    }
  }
  steps_left_ = at_limit ? kWatchedSteps : steps_left_ - 1;
  last_y_ = y;
  last_u_ = AsVector(u).cwiseMax(AsVector(observation.low)).cwiseMin(AsVector(observation.high));
  return escape_.lost || growth_.lost();
}

void SaturationWatch::Weigh(const Matrix& A) {
  weighed_ = true;
  const double doubt = std::min(kDoubtfulErrors * pole_error_, kMostDoubt);
  if (!Settles(A, 1 - doubt)) {
    patience_ = kPatience;
  } else {
    patience_ = doubt > 0 && !Settles(A, 1 + doubt) ? kLongPatience : 0;
  }
}

// Whether the model settles with its poles times `scale`. If not, it leaves P for those poles. With
// G the sum over k < H, P = (Aᴴ)ᵀG·Aᴴ, and G + P is the sum for twice the horizon.
bool SaturationWatch::Settles(const Matrix& A, double scale) {
  gramian_ = weights_.asDiagonal();
  power_ = scale * A;
  for (int horizon = 1; horizon <= TrackerDesign::kLongestSettling; horizon *= 2) {
    Multiply(gramian_, power_, spare_);
    Multiply(power_.transpose(), spare_, lasting_);
    const double share = lasting_.trace() / gramian_.trace();
    if (share < kSettled) return true;
    if (share > kDiverged && horizon >= kPatience) break;
    gramian_ += lasting_;
    Multiply(power_, power_, spare_);
    power_.swap(spare_);
  }
  return false;
}

double SaturationWatch::EscapeSpeed(const Matrix& B) {
  Multiply(lasting_, last_error_, gradient_);
  const double before = std::sqrt(last_error_.dot(gradient_));
  Multiply(lasting_, error_, gradient_);
  const double now = std::sqrt(error_.dot(gradient_));
  double speed = now - before;
  for (int a = 0; a < B.cols(); ++a) {
    const double slope = B.col(a).dot(gradient_) / now;
    if (slope != 0) speed += slope * ((slope > 0 ? u_min_[a] : u_max_[a]) - last_u_[a]);
  }
  return speed;
}

void SaturationWatch::Escape::Add(double speed, int patience) {
  if (steps > 0) variance += (speed - last) * (speed - last) / 2;
  steps = std::min(steps + 1, kMaxSteps);
  travel += speed;
  last = speed;
  recent += std::min(4.0 / steps, 1.0) * (speed - recent);
  if (2 * steps >= patience) peak = std::max(peak, recent);
  const double significance = patience == kLongPatience ? kLongSignificance : kSignificance;
  const bool proven = lost || (steps >= patience && travel > significance * std::sqrt(variance));
  const bool slowing = proven && recent < (lost ? kResting : kSlowing) * peak;
  lost = proven;
  // With no lasting error the speed is not a number, which also ends the run.
  if (!(travel > 0) || slowing) *this = {};
}

void SaturationWatch::Growth::Add(double error, bool outward) {
  wait = std::min(wait + 1, kMaxSteps);
  // A standing alarm gets twice the time. The extra step is for rounding.
  const bool late = doublings > 0 && wait > (lost() ? 2 : 1) * kSlackening * quickest + 1;
  if (late) doublings = steps = 0;
  if (error > 2 * level && level > 0 && outward) {
    quickest = doublings > 0 ? std::min(quickest, wait) : wait;
    doublings = std::min(doublings + 1, kDoublings);
    steps = std::min(steps + wait, kMaxSteps);
  } else if (error > 2 * level || (doublings == 0 && error < level)) {
    doublings = steps = 0;
  } else {
    return;
  }
  level = error;
  wait = 0;
}

bool SaturationWatch::Growth::lost() const { return doublings >= kDoublings && steps >= kPatience; }

void SaturationWatch::Archive(StateArchive& archive) {
  archive.Integer("steps_left", steps_left_, 0, limited_ ? kWatchedSteps : 0);
  if (!watching()) return;
  archive.Reals("last_y", last_y_);
  archive.Reals("last_u", last_u_);
  archive.Integer("escape_steps", escape_.steps, 0, kMaxSteps);
  archive.Real("travel", escape_.travel);
  archive.Real("variance", escape_.variance);
  archive.Real("last", escape_.last);
  archive.Real("recent", escape_.recent);
  archive.Real("peak", escape_.peak);
  archive.Bool("lost", escape_.lost);
  archive.Real("level", growth_.level);
  archive.Integer("wait", growth_.wait, 0, kMaxSteps);
  archive.Integer("quickest", growth_.quickest, 0, kMaxSteps);
  archive.Integer("doublings", growth_.doublings, 0, kDoublings);
  archive.Integer("growth_steps", growth_.steps, 0, kMaxSteps);
}

size_t SaturationWatch::Bytes() const {
  return sizeof(double) * (4 * lasting_.size() + 5 * weights_.size() + 3 * u_min_.size());
}

}  // namespace loopwise
