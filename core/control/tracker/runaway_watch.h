// Notices a policy that is driving the plant away.
//
// The disturbance that the policy feeds back includes the model's error, so a poor model of a slow
// loop can close an unstable loop of its own. That shows as an error that keeps doubling, window
// after window, beyond what it was under probing. A load or a new reference raises it only once.
// At an input limit, saturation_watch.h judges instead.
#pragma once

#include <algorithm>

#include "core/archive.h"

namespace loopwise {

class RunawayWatch {
 public:
  // Takes the squared error of a step under probing.
  void Calibrate(double square) { usual_ += (square - usual_) / kCalibrationSteps; }

  // Takes that of a step under the policy, in windows of `window` steps. True if it has run away.
  bool Follow(double square, int window) {
    sum_ += square;
    if (++steps_ < window) return false;
    const double mean = sum_ / steps_;
    sum_ = 0;
    steps_ = 0;
    if (mean > 2 * std::max(record_, usual_)) {
      record_ = mean;
      ++doublings_;
    } else if (mean < record_ / 4) {
      record_ = mean;
      doublings_ = 0;
    }
    if (doublings_ < kMostDoublings) return false;
    *this = {};
    return true;
  }

  // The error is not the policy's doing, as when the input is at its limit.
  void Excuse() { doublings_ = 0; }

  void Archive(StateArchive& archive) {
    archive.Real("usual", usual_);
    archive.Real("record", record_);
    archive.Real("sum", sum_);
    archive.Integer("steps", steps_);
    archive.Integer("doublings", doublings_, 0, kMostDoublings);
  }

 private:
  static constexpr int kCalibrationSteps = 100;
  static constexpr int kMostDoublings = 5;

  double usual_ = 0, record_ = 0, sum_ = 0;
  int steps_ = 0, doublings_ = 0;
};

}  // namespace loopwise
