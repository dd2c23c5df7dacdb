#include "core/control/auto/supervisor.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/control/auto/explorer.h"

namespace loopwise::adaptive {
namespace {

constexpr int kPatience = 100;  // steps without an answer, after which the probe grows
constexpr int kDoubling = 50;   // and the steps in which it doubles
constexpr int kGiveUp = 600;    // overdue steps
constexpr int kPause = 50;
constexpr int kMaxFailures = 4;
constexpr int kForgiven = 5000;  // steps of control that wipe out past failures
constexpr int kMaxCount = 1 << 20;

}  // namespace

Supervisor::Supervisor(int outputs)
    : last_(outputs), recent_(outputs), usual_(outputs), baseline_(outputs), excused_(outputs) {}

void Supervisor::Observe(const Learner& learner, const Account& account) {
  // What was recorded of a sensor that has only now come alive is worthless.
  if (account.moved && !std::exchange(moved_, true) && (pause_ > 0 || overdue_ > 0)) pause_ = 1;
  for (size_t i = 0; i < recent_.size(); ++i) recent_[i] += 0.1 * (account.errors[i] - recent_[i]);
  retry_ = pause_ == 1 && (fault_ != Fault::kWorse || failures_ != 1);
  suspect_ = false;
  if (pause_ > 0) {
    if (--pause_ == 0) return;
    // A slow plant may answer only now.
    if (fault_ == Fault::kNoAnswer && learner.proven()) pause_ = 0;
    const double now = learner.Cost(recent_);
    const double before = learner.Cost(usual_);
    // So may one that was being held by a law that the fit could not prove.
    if (fault_ == Fault::kNoAnswer && learner.ready() && now > 10 * before) pause_ = 0;
    if (fault_ == Fault::kWorse && now > 1.5 * before) {
      excused_ = recent_;
      pause_ = 0;
    }
    return;
  }
  for (size_t i = 0; i < recent_.size(); ++i) {
    usual_[i] += 0.02 * (account.errors[i] - usual_[i]);
    baseline_[i] = std::max(account.resting_errors[i], 0.995 * baseline_[i]);
  }
  unrest_ += 0.05 * (account.move - unrest_);
  calm_ = std::min(calm_ + 1, kForgiven);
  if (calm_ == kForgiven) failures_ = 0;

  const Sizes& sizes = learner.model().sizes;
  silence_ = account.in_charge && !learner.proven() ? silence_ + 1 : 0;
  overdue_ = std::max(silence_ - kPatience - sizes.min_delay - 2 * sizes.block, 0);
  if (overdue_ > kGiveUp) return Withdraw(Fault::kNoAnswer);
  if (account.in_charge && learner.ready()) Judge(learner, account);
}

void Supervisor::Judge(const Learner& learner, const Account& account) {
  const Law& law = learner.law();
  const int delay = learner.model().structure.delay;
  const double noise =
      10 * law.noise_cost * (std::min(law.amplification, kMaxAmplification) + delay);
  const double cost = learner.Cost(recent_);
  if (cost < 0.01 * learner.Cost(excused_)) std::ranges::fill(excused_, 0.0);
  // A poor model overstates what noise must cost, so that counts for only so much.
  const double baseline = learner.Cost(baseline_);
  const bool clear = baseline > 9 * law.noise_cost;
  const double tolerated = 2 * baseline + (clear ? std::min(noise, baseline) : noise);
  const bool worse = cost > std::max(tolerated, learner.Cost(excused_));
  const double now = learner.Cost(account.errors);
  const bool grows = now > 1.02 * learner.Cost(last_) && now > noise / 3;
  slipping_ = grows ? std::min(slipping_ + 1, kSlip) : std::max(slipping_ - 2, 0);
  last_ = account.errors;
  const bool straining =
      account.at_limit || account.at_bound || boost() > 1 || unrest_ > 1.5 * boost();
  const bool glaring = clear && cost > 20 * baseline;
  const bool recovering = cost < 0.6 * learner.Cost(usual_);
  suspect_ = worse && blame_ > (failures_ > 0 ? 5 : 40);
  blame_ =
      worse && (straining || glaring) && !recovering ? blame_ + 1 : std::max(blame_ - 0.5, 0.0);
  const double youth = learner.age() < kPatience ? 2 * learner.model().sizes.block : 0;
  if (blame_ > 40 + 4 * (law.lag + delay) + youth) Withdraw(Fault::kWorse);
}

void Supervisor::Retry() { pause_ = std::min(pause_, 1); }

void Supervisor::Resume() {
  pause_ = failures_ = 0;
  blame_ = 0;
  std::ranges::fill(recent_, 0.0);
  std::ranges::fill(usual_, 0.0);
}

void Supervisor::Withdraw(Fault fault) {
  fault_ = fault;
  failures_ = std::min(failures_ + (fault == Fault::kNoAnswer ? 3 : 1), kMaxFailures);
  pause_ = kPause << (2 * failures_ - 2);
  for (size_t i = 0; i < usual_.size(); ++i) usual_[i] = std::max(usual_[i], recent_[i]);
  silence_ = overdue_ = calm_ = 0;
  blame_ = 0;
}

const char* Supervisor::complaint() const {
  if (!moved_ && (pause_ > 0 || overdue_ > 0)) {
    return "the readings have never changed, so no model can be learned; check the sensor";
  }
  if (pause_ > 0 && fault_ == Fault::kWorse) return "control did worse than holding u0";
  if (pause_ == 0 && suspect_) return "control is doing worse than holding u0 would";
  if (pause_ > 0 || boost() == kMaxBoost) {
    return "the readings do not answer the inputs; check the actuator and the sensor";
  }
  return nullptr;
}

double Supervisor::boost() const {
  if (!moved_ || overdue_ == 0) return 1;
  return std::min(kMaxBoost, std::exp2(static_cast<double>(overdue_) / kDoubling));
}

void Supervisor::Archive(StateArchive& archive) {
  archive.Bool("moved", moved_);
  archive.Integer("silence", silence_, 0, kMaxCount);
  archive.Integer("overdue", overdue_, 0, kMaxCount);
  archive.Integer("slipping", slipping_, 0, kSlip);
  archive.Reals("errors", last_);
  archive.Reals("recent", recent_);
  archive.Reals("usual", usual_);
  archive.Reals("baseline", baseline_);
  archive.Reals("excused", excused_);
  archive.Real("unrest", unrest_);
  archive.Real("blame", blame_);
  archive.Integer("pause", pause_, 0, kMaxCount);
  archive.Integer("failures", failures_, 0, kMaxFailures);
  archive.Integer("calm", calm_, 0, kForgiven);
  archive.Integer("fault", fault_, 0, static_cast<int>(Fault::kWorse));
}

}  // namespace loopwise::adaptive
