#include "core/control/auto/fall_watch.h"

#include <algorithm>

namespace loopwise::adaptive {
namespace {

constexpr int kStartSteps = 2;
constexpr int kMaxRises = 100;

}  // namespace

bool FallWatch::Restart() {
  const bool spoiled = !resets_ && fallen_for_ > 20;
  resets_ = true;
  steps_ = rises_ = fallen_for_ = 0;
  return spoiled;
}

void FallWatch::Observe(const Learner& learner, const Buffer& reference, double cost,
                        bool at_limit) {
  double start_cost = 0;
  for (int i = 0; i < std::ssize(start_); ++i) {
    if (steps_ < kStartSteps)
      start_[i] = std::max(start_[i], Square(learner.last()[i] - reference[i]));
    start_cost += learner.ErrorWeight(i) * start_[i];
  }
  steps_ = std::min(steps_ + 1, kStartSteps);
  rises_ = cost > 1.1 * last_cost_ ? std::min(rises_ + 1, kMaxRises) : 0;
  last_cost_ = cost;
  falling_ = rises_ >= 3 && cost > 4 * start_cost;
  if (cost <= start_cost) {
    fallen_for_ = 0;
  } else if (fallen_for_ > 0 ||
             (at_limit && rises_ >= 4 && cost > 9 * start_cost && learner.proven())) {
    fallen_for_ = std::min(fallen_for_ + 1, kMaxFall);
  }
}

void FallWatch::Archive(StateArchive& archive) {
  archive.Reals("start", start_);
  archive.Real("last_cost", last_cost_);
  archive.Integer("steps", steps_, 0, kStartSteps);
  archive.Integer("rises", rises_, 0, kMaxRises);
  archive.Integer("fallen_for", fallen_for_, 0, kMaxFall);
  archive.Bool("resets", resets_);
}

}  // namespace loopwise::adaptive
