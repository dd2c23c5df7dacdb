// The guard: what stands between the plant and any controller. Loop (loop.h) joins the two.
//
// A step is Admit, then Finish with the controller's action or Refuse without one. Nearly every
// step is ordinary: its values lie in corridors within which no check can fail. The inline code
// here only notices that, and records the step. All decisions are made in guard.cc, and in three
// parts that exist only in loops that need them: ActuatorRules, Unwrapper and ForecastCheck.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/archive.h"
#include "core/control/controller.h"
#include "core/control/loop.h"
#include "core/control/problem.h"
#include "core/control/sensor_watch.h"

namespace loopwise {

class ActuatorRules;
class ForecastCheck;
class Unwrapper;

class Guard {
 public:
  // `problem` is resolved.
  Guard(const Problem& problem, const Mode& mode, const Capabilities& honours);
  ~Guard();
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

  // `problem` has been checked.
  void Update(const Problem& problem, const Mode& mode);
  void Resume();
  // Whether a reading has left y_min…y_max since the last Resume. Trip makes it so.
  bool tripped() const { return tripped_; }
  void Trip();
  // Whether the controller saw the last step, and may see the next.
  bool admitting() const { return refused_ == 0 && !tripped_; }
  // The output that the guard had in mind when it last gave `reason`, or −1.
  int OutputBehind(const char* reason) const {
    return reason == blame_.reason ? blame_.output : -1;
  }
  // A verdict has room for one reason, and the controller's takes it. This is the guard's own, if
  // it had one on the last step as well; else null.
  const char* second_reason() const { return second_reason_; }
  // Moves rows of readings as the controller sees them to the turn of the user's last reading.
  void Rewrap(Matrix& y) const;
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

  // One output, for a controller that takes missing readings.
  struct Gap {
    int steps = 0;      // in a row without a usable reading
    int outliers = 0;   // among those
    bool read = false;  // it has had one in this episode
  };

  const Observation* Examine(const StepInput& input);
  double TakeInput(const StepInput& input);
  bool IsCredible(Values applied) const;
  void TakeReference(const StepInput& input);
  void TakeForecasts(const StepInput& input);
  bool TakeReading(Values y, double push);
  bool TakeEachReading(Values y, double push);
  bool IsSound(Values y, size_t first, size_t end, double push, int& outliers);
  bool IsOutlier(Values y, size_t first, size_t end, int& outliers);
  void Accept(size_t i, double y);
  bool OutOfPatience() const;
  SensorWatch::Context JumpContext() const;
  void Note(uint32_t flags, const char* reason);
  void Blame(size_t output, uint32_t flags, const char* reason);
  void BeLenient();
  void WatchAfresh();
  void SetBox();
  void SetBoxByRules();
  Interval RateBox(size_t j) const;
  Interval Reach(size_t j) const;
  uint32_t Limit(size_t j, double wanted, bool controls, double& u) const;
  uint32_t LimitByRules(size_t j, double wanted, Phase phase, double& u) const;
  void ArchiveParts(StateArchive& archive);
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

  int patience_;
  int tripped_by_ = -1;  // the output, if it is known
  struct {
    const char* reason = nullptr;
    int output = -1;
  } blame_;
  const char* second_reason_ = nullptr;
  // Each is null or empty in a loop that has no use for it.
  std::unique_ptr<ActuatorRules> rules_;
  std::unique_ptr<Unwrapper> unwrapper_;
  std::unique_ptr<ForecastCheck> forecasts_;
  std::vector<Gap> gaps_;
  Eigen::Array<bool, Eigen::Dynamic, 1> missing_;
  Vector last_good_y_;
};

inline const Observation* Guard::Admit(const StepInput& input) {
  const size_t extras = input.unanswered | input.applied.size() | input.preview.size() |
                        input.y_low.size() | input.y_high.size() | input.price.size();
  if (!steady_ || input.new_episode || extras != 0 || input.r.empty()) return Examine(input);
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
