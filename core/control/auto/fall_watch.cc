#include "core/control/auto/fall_watch.h"

#include <algorithm>

namespace loopwise::adaptive {
namespace {

constexpr int kStartSteps = 2;
constexpr int kMaxFalls = 5;
constexpr int kLongFall = 20;  // steps, which are enough to spoil a young record
constexpr int kMaxRises = 100;

}  // namespace

bool FallWatch::Restart() {
  falls_ = fallen_for_ > 0 ? falls_ + 1 : 0;
  const bool spoiled = resets_ ? falls_ > kMaxFalls : fallen_for_ > kLongFall;
  if (spoiled) falls_ = 0;
  resets_ = true;
  std::ranges::fill(worst_, 0.0);
  steps_ = rises_ = fallen_for_ = 0;
  return spoiled;
}

void FallWatch::Observe(const Learner& learner, const Account& account) {
  for (size_t i = 0; i < start_.size() && steps_ < kStartSteps; ++i) {
    start_[i] = std::max(start_[i], account.errors[i]);
  }
  steps_ = std::min(steps_ + 1, kStartSteps);
  const double cost = learner.Cost(account.errors);
  const double start_cost = learner.Cost(start_);
  rises_ = cost > 1.1 * learner.Cost(last_) ? std::min(rises_ + 1, kMaxRises) : 0;
  last_ = account.errors;
  const bool worst = cost >= learner.Cost(worst_);
  if (worst) worst_ = account.errors;
  for (size_t i = 0; i < start_.size(); ++i) {
    travels_[i] = std::max(travels_[i], account.travels[i]);
  }
  trend_ = {.rising = rises_ > 0,
            .falling = worst && rises_ >= 2 && cost > 4 * start_cost,
            .homemade = cost > 20 * learner.Cost(account.resting_errors),
            .pinned = account.at_limit,
            .distant = cost > 9 * learner.Cost(travels_)};
  // Each output is judged alone, since a fallen plant's model says nothing of their sizes.
  if (std::ranges::equal(account.errors, start_,
                         [](double now, double start) { return now <= 2 * start; })) {
    fallen_for_ = 0;
  } else if (fallen_for_ > 0 ||
             (account.at_limit && rises_ >= 4 && cost > 9 * start_cost && learner.proven())) {
    fallen_for_ = std::min(fallen_for_ + 1, kMaxFall);
  }
}

void FallWatch::Archive(StateArchive& archive) {
  archive.Reals("start", start_);
  archive.Reals("worst", worst_);
  archive.Reals("travels", travels_);
  archive.Reals("errors", last_);
  archive.Integer("steps", steps_, 0, kStartSteps);
  archive.Integer("rises", rises_, 0, kMaxRises);
  archive.Integer("fallen_for", fallen_for_, 0, kMaxFall);
  archive.Integer("falls", falls_, 0, kMaxFalls);
  archive.Bool("resets", resets_);
}

}  // namespace loopwise::adaptive
