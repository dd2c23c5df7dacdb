// Tells, from the cost of the error alone, when the plant is falling and when it has fallen.
//
// A plant that has fallen is far from where its episodes start, with an input at a limit. If it is
// going to be reset, what it does there is not worth learning: a pendulum that hangs down obeys
// other laws than one that stands.
#pragma once

#include "core/archive.h"
#include "core/control/auto/learner.h"

namespace loopwise::adaptive {

class FallWatch {
 public:
  explicit FallWatch(int outputs) : start_(outputs) {}

  // Begins an episode after the first. Returns whether what was learned is mostly of a fallen
  // plant.
  bool Restart();
  // Takes a step's reference, once the learner has its reading.
  void Observe(const Learner& learner, const Buffer& reference, double cost, bool at_limit);

  bool falling() const { return falling_; }
  // Whether it has fallen, and is known to get reset.
  bool down() const { return resets_ && fallen_for_ > 0 && fallen_for_ < kMaxFall; }

  void Archive(StateArchive& archive);

 private:
  static constexpr int kMaxFall = 1000;  // after which no reset is expected any more

  Buffer start_;  // for each output, the largest squared error at the start of an episode
  double last_cost_ = 0;
  int steps_ = 0;  // of this episode, while it is young
  int rises_ = 0;  // the steps in a row on which the cost has risen
  int fallen_for_ = 0;
  bool falling_ = false;
  bool resets_ = false;
};

}  // namespace loopwise::adaptive
