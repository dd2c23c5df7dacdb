#include "core/control/auto/supervisor.h"

#include <algorithm>
#include <cmath>

#include "core/control/auto/explorer.h"

namespace loopwise::adaptive {
namespace {

constexpr int kPatience = 100;  // steps without an answer, after which the probe grows
constexpr int kDoubling = 50;   // and the steps in which it doubles
constexpr int kGiveUp = 600;    // overdue steps
constexpr int kPause = 50;
constexpr int kMaxFailures = 6;
constexpr int kForgiven = 5000;  // steps of control that wipe out past failures
constexpr int kMaxCount = 1 << 20;

}  // namespace

void Supervisor::Observe(const Learner& learner, const Account& account) {
  moved_ |= account.moved;
  recent_ += 0.1 * (account.cost - recent_);
  retry_ = pause_ == 1;
  if (pause_ > 0) {
    --pause_;
    if (fault_ == Fault::kWorse && recent_ > 1.5 * usual_ && !retry_) {
      excused_ = recent_;
      pause_ = 0;
    }
    return;
  }
  usual_ += 0.02 * (account.cost - usual_);
  baseline_ = std::max(account.cost_at_origin, 0.995 * baseline_);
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
  const double noise = 10 * law.noise_cost * (std::min(law.amplification, 30.0) + delay);
  const bool worse = recent_ > std::max(2 * baseline_ + noise, excused_);
  const bool straining = account.at_bound || unrest_ > 1.5 * boost();
  const bool recovering = recent_ < 0.8 * usual_;
  blame_ = worse && straining && !recovering ? blame_ + 1 : std::max(blame_ - 0.5, 0.0);
  const double youth = learner.age() < kPatience ? 2 * learner.model().sizes.block : 0;
  if (blame_ > 40 + 4 * (law.lag + delay) + youth) Withdraw(Fault::kWorse);
}

void Supervisor::Resume() {
  pause_ = failures_ = 0;
  blame_ = recent_ = usual_ = 0;
}

void Supervisor::Withdraw(Fault fault) {
  fault_ = fault;
  failures_ = std::min(failures_ + (fault == Fault::kNoAnswer ? 3 : 1), kMaxFailures);
  pause_ = kPause << (2 * failures_ - 2);
  usual_ = std::max(usual_, recent_);
  silence_ = overdue_ = calm_ = 0;
  blame_ = 0;
}

const char* Supervisor::complaint() const {
  if (!moved_ && (pause_ > 0 || overdue_ > 0)) {
    return "the readings have never changed, so no model can be learned; check the sensor";
  }
  if (pause_ > 0 && fault_ == Fault::kWorse) return "control did worse than holding u0";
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
  archive.Real("recent", recent_);
  archive.Real("usual", usual_);
  archive.Real("baseline", baseline_);
  archive.Real("excused", excused_);
  archive.Real("unrest", unrest_);
  archive.Real("blame", blame_);
  archive.Integer("pause", pause_, 0, kMaxCount);
  archive.Integer("failures", failures_, 0, kMaxFailures);
  archive.Integer("calm", calm_, 0, kForgiven);
  archive.Integer("fault", fault_, 0, static_cast<int>(Fault::kWorse));
}

}  // namespace loopwise::adaptive
