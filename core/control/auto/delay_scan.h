// Proposes a delay, by trying every one in the simplest model that has it.
//
// Each output's step is regressed on a constant and its own last two filtered values. The delay
// proposed is the one at which a filtered input explains most of what is left.
#pragma once

#include <cstdint>

#include "core/control/auto/fit.h"

namespace loopwise::adaptive {

class DelayScan {
 public:
  explicit DelayScan(const Sizes& sizes);

  void Begin(int pole, const Stretch& stretch);
  bool done() const { return next_ >= stretch_.end; }
  // Takes some more rows, and returns the work done.
  int64_t Advance(const Record& record);
  // Once done: the delay.
  int Best();

 private:
  static constexpr int kDelays = kHiddenDelay + 1;
  static constexpr int kTerms = 4;  // 1, two values of the output, and the target

  Sizes sizes_;
  int outputs_;  // the first few only, which bounds the work
  Regressors regressors_;
  Stretch stretch_;
  int next_ = 0;
  bool started_ = false;
  Buffer past_;     // for each input, its filtered values, newest first
  Buffer squares_;  // for each input and delay
  Buffer crossed_;  // for each output, term, input and delay
  Buffer own_;      // for each output, the products of its terms
};

}  // namespace loopwise::adaptive
