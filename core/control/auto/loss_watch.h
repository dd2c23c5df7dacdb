// Tells, from the error alone, when the plant has been lost.
//
// The error is tolerated up to what the noise costs, plus the greater of:
//
// - twice the least error since the reference was set, so a plant may be on its way, or the
//   reference out of its reach;
// - a share of the range that the references and first readings have spanned, and what an upset of
//   one probe costs.
//
// Beyond that, and unless it is falling, each step adds the log of its excess to a sum (Page's
// CUSUM test). So does an episode that ends there. While the inputs have room left, a step adds
// little, unless the error is more than their whole range would make. Only the constructor
// allocates.
#pragma once

#include "core/control/auto/learner.h"

namespace loopwise::adaptive {

class LossWatch {
 public:
  explicit LossWatch(int outputs);

  // Before the first Observe of an episode.
  void Restart(const Learner& learner);
  // `straining`: the inputs have no room left, or no proven law moves them.
  void Observe(const Learner& learner, const Vector& reference, bool straining);
  // Keeps the alarm up, as though the plant had only now been lost.
  void Hold() { blame_ = kMostBlame; }

  bool lost() const { return lost_; }
  // Lost by so much that a probe would hardly add to it.
  bool far_lost() const { return far_lost_; }
  bool astray() const { return astray_; }
  bool recovering() const { return recovering_; }
  bool rising() const { return rising_; }
  // Whether the readings have ever changed.
  bool moved() const { return moved_; }
  // The error's recent cost; that of the episode's first reading; and the cost that it has grown by
  // beyond the range of the references and first readings.
  double cost(const Learner& learner) const { return Cost(learner, recent_); }
  double resting_cost() const { return resting_cost_; }
  double growth() const { return growth_; }
  // The recent squared error of each output.
  const Vector& errors() const { return recent_; }
  static double Cost(const Learner& learner, const Vector& squares);

  void Archive(StateArchive& archive);

 private:
  Vector first_, nearest_;  // this episode's first reading, and its nearest to the reference
  Vector low_, high_;       // the range of the references and first readings
  Vector recent_, usual_;   // short and long means of the squared errors
  double blame_ = 0, resting_cost_ = 0, growth_ = 0;
  int steps_ = 0;    // of this episode
  int fell_at_ = 0;  // the length of the last one, if it ended in a fall
  bool lost_ = false, far_lost_ = false, astray_ = false, rising_ = false, recovering_ = false,
       moved_ = false;
};

}  // namespace loopwise::adaptive
