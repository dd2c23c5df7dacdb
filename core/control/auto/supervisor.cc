#include "core/control/auto/supervisor.h"

#include <algorithm>
#include <cmath>

#include "core/control/auto/explorer.h"

namespace loopwise::adaptive {
namespace {

constexpr int kPatience = 100;  // steps without an answer, after which the probe grows
constexpr int kGiveUp = 800;
constexpr int kPause = 500;
constexpr int kMaxFailures = 8;

}  // namespace

Supervisor::Supervisor(const Sizes& sizes) : sizes_(sizes) {}

void Supervisor::Observe(const Learner& learner, const double* sample, const double*, Link,
                         bool judged) {
  retry_ = pause_ == 1;
  if (pause_ > 0) {
    --pause_;
    return;
  }
  for (int i = 0; i < sizes_.outputs; ++i) moved_ |= sample[i] != 0;
  unanswered_ = !judged || (learner.ready() && learner.model().Responds()) ? 0 : unanswered_ + 1;
  if (unanswered_ > kGiveUp + sizes_.min_delay + 4 * sizes_.block) Withdraw(Fault::kNoAnswer);
}

void Supervisor::Withdraw(Fault fault) {
  fault_ = fault;
  pause_ = kPause << failures_;
  failures_ = std::min(failures_ + 1, kMaxFailures);
  unanswered_ = 0;
}

const char* Supervisor::complaint() const {
  if (!moved_ && (pause_ > 0 || unanswered_ > kPatience + sizes_.min_delay)) {
    return "the readings have never changed, so no model can be learned; check the sensor";
  }
  if (pause_ == 0) return nullptr;
  return fault_ == Fault::kWorse ? "control did worse than holding u0"
                                 : "the readings do not answer the inputs; check the actuator";
}

double Supervisor::boost() const {
  const int overdue = unanswered_ - kPatience - sizes_.min_delay - 2 * sizes_.block;
  return moved_ && overdue > 0 ? std::min(kMaxBoost, std::exp2(overdue / 50.0)) : 1;
}

void Supervisor::Archive(StateArchive& archive) {
  archive.Bool("moved", moved_);
  archive.Integer("unanswered", unanswered_, 0, 1 << 20);
  archive.Integer("pause", pause_, 0, kPause << kMaxFailures);
  archive.Integer("failures", failures_, 0, kMaxFailures);
  archive.Integer("fault", fault_, 0, static_cast<int>(Fault::kWorse));
}

}  // namespace loopwise::adaptive
