// The guard: what stands between the plant and any controller. Loop (loop.h) joins the two.
//
// A step is Admit, then Finish with the controller's action or Refuse without one. Nearly every
// step is ordinary: its values lie in corridors within which no check can fail. The inline code
// here only notices that, and records the step. All decisions are made in guard.cc.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/archive.h"
#include "core/control/controller.h"
#include "core/control/loop.h"
#include "core/control/problem.h"
#include "core/control/sensor_watch.h"

namespace loopwise {

class Guard {
 public:
  // `problem` is resolved.
  Guard(const Problem& problem, const Mode& mode);
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;

  // What the controller may see of this step, or null if it is not to act.
  const Observation* Admit(const StepInput& input);
  // Brings the controller's action within the limits.
  Verdict Finish(Verdict verdict, MutableValues u);
  // Holds the last action, or falls back.
  Verdict Refuse(MutableValues u);
  // After either: takes `u` as the action that was sent.
  void Override(Values u);

  // `limits` has been checked.
  void Update(const Limits& limits, const Mode& mode);
  void Resume();
  // Whether a reading has left y_min…y_max since the last Resume. Trip makes it so.
  bool tripped() const { return tripped_; }
  void Trip();
  // Reading follows an Update with the limits and mode that were in force.
  void Archive(StateArchive& archive);
  size_t Bytes() const;

  // A batched kernel may take ordinary steps without the guard, and report them afterwards. If
  // steady(), and du_max is infinite, a step without `applied`, a reset or a gap is ordinary when
  // each sensor(i).Ordinary(y, r), with last() following along, and each corridor(j).Holds(u).
  // The guard would then have changed nothing. The corridors stand until a step is not ordinary.
  bool steady() const { return steady_; }
  const SensorWatch& sensor(int i) const { return sensors_[i]; }
  const Interval& corridor(int j) const { return actuators_[j].corridor; }
  // Of the step in hand. After Absorb, all of it but y is right for the last step absorbed.
  const Observation& observation() const { return observation_; }
  Values sent() const { return AsValues(sent_); }
  struct Stretch {
    int64_t steps = 0;     // at least 1
    Values y_low, y_high;  // the least and greatest reading of each output
    Values recent_y;       // the last min(steps, kRecent) readings, a row each, oldest first
    Values r;              // of the last step
    Values previous_u, u;  // the last two actions
  };
  void Absorb(const Stretch& stretch);

 private:
  struct Actuator {
    Interval corridor;  // actions within `used`, and clear of the limits
    Interval used;      // the inputs so far
    Interval bounds;
    double du_max = 0;
    double fallback = 0;
  };

  const Observation* Examine(const StepInput& input);
  double TakeInput(const StepInput& input);
  bool IsCredible(Values applied) const;
  void TakeReference(const StepInput& input);
  bool TakeReading(Values y, double push);
  bool IsOutlier(Values y);
  SensorWatch::Context JumpContext() const;
  void Note(uint32_t flags, const char* reason);
  void BeLenient();
  void WatchAfresh();
  void SetBox();
  Verdict Conclude(Verdict verdict, MutableValues u);

  std::vector<SensorWatch> sensors_;
  std::vector<Actuator> actuators_;
  std::vector<Interval> y_bounds_;
  Vector r_, previous_u_, sent_, low_, high_;
  Observation observation_;
  int delay_;
  Mode mode_;
  bool rate_limited_ = false;

  bool steady_ = false;  // the last step left nothing for the next one to see to
  Verdict noted_;        // the flags and reason of this step so far

  int64_t count_ = 0;          // readings accepted
  int64_t lenient_until_ = 0;  // a value of count_
  int missed_ = 0;             // steps that the controller has not seen, since it last acted
  int refused_ = 0;            // steps refused in a row
  int outliers_ = 0;           // among those
  bool fresh_ = true;          // the controller has yet to see this episode
  bool linked_ = false;        // the next reading follows the one that it last saw
  bool has_reference_ = false;
  bool tripped_ = false;
  bool advised_ = false;  // the last action was a shadow's, so the plant did not get it
};

inline const Observation* Guard::Admit(const StepInput& input) {
  if (!steady_ || input.new_episode || input.unanswered != 0 || !input.applied.empty() ||
      !input.preview.empty()) {
    return Examine(input);
  }
  const double* y = input.y.data();
  const double* r = input.r.data();
  for (const SensorWatch& sensor : sensors_) {
    if (!sensor.Ordinary(*y++, *r++)) return Examine(input);
  }
  const int64_t count = count_++;
  y = input.y.data();
  r = input.r.data();
  double* kept = r_.data();
  for (SensorWatch& sensor : sensors_) {
    sensor.Record(*y++, count);
    *kept++ = *r++;
  }
  previous_u_.swap(sent_);
  // Copying the span whole would load it as one word, and stall on the caller's two stores.
  observation_.y = Values(input.y.data(), r_.size());
  observation_.previous_u = AsValues(previous_u_);
  if (rate_limited_) SetBox();
  return &observation_;
}

inline Verdict Guard::Finish(Verdict verdict, MutableValues u) {
  if (!steady_ || rate_limited_ || verdict.phase == Phase::kFallback) return Conclude(verdict, u);
  const double* action = u.data();
  double* sent = sent_.data();
  for (const Actuator& actuator : actuators_) {
    if (!actuator.corridor.Holds(*action)) return Conclude(verdict, u);
    *sent++ = *action++;
  }
  if (mode_.frozen && verdict.phase == Phase::kControlling) verdict.phase = Phase::kFrozen;
  return verdict;
}

}  // namespace loopwise
