// Tells, from the cost of the error alone, when the plant is falling and when it has fallen.
//
// A plant that has fallen is far from where its episodes start, with an input at a limit. If it is
// going to be reset, what it does there is not worth learning: a pendulum that hangs down obeys
// other laws than one that stands.
#pragma once

#include "core/archive.h"
#include "core/control/auto/account.h"
#include "core/control/auto/learner.h"

namespace loopwise::adaptive {

// How the error is going.
struct Trend {
  bool rising = false;
  bool falling = false;   // it is running away
  bool homemade = false;  // it is far above what the first reading would make it
  bool pinned = false;    // an input is at a limit
  bool distant = false;   // it is far larger than any way that the reading has gone yet
};

class FallWatch {
 public:
  explicit FallWatch(int outputs)
      : start_(outputs), last_(outputs), worst_(outputs), travels_(outputs) {}

  // Begins an episode after the first. Returns whether to forget what was learned: because it is
  // mostly of a fallen plant, or has led to fall after fall.
  bool Restart();
  void Observe(const Learner& learner, const Account& account);

  const Trend& trend() const { return trend_; }
  const Buffer& travels() const { return travels_; }
  // Whether it has fallen, and is known to get reset.
  bool down() const { return resets_ && fallen_for_ > 0 && fallen_for_ < kMaxFall; }

  void Archive(StateArchive& archive);

 private:
  static constexpr int kMaxFall = 1000;  // after which no reset is expected any more

  Buffer start_;    // for each output, the largest squared error at the start of an episode
  Buffer last_;     // and the last one
  Buffer worst_;    // and the one when this episode's cost was highest
  Buffer travels_;  // the farthest that it has gone, squared
  int steps_ = 0;   // of this episode, while it is young
  int rises_ = 0;   // the steps in a row on which the cost has risen
  int fallen_for_ = 0;
  int falls_ = 0;  // the episodes in a row that have ended in one
  Trend trend_;
  bool resets_ = false;
};

}  // namespace loopwise::adaptive
