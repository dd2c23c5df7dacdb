// Runs the law for one step: gathers what lies ahead, solves the plan, and sends the action.
#pragma once

#include "core/control/auto/bands.h"
#include "core/control/auto/explorer.h"
#include "core/control/auto/forecast.h"
#include "core/control/auto/modulator.h"
#include "core/control/controller.h"

namespace loopwise::adaptive {

// A step allocates nothing. Actions are in probes, but for those that Send writes.
class Steering {
 public:
  Steering(const Problem& problem, const Sizes& sizes);
  void Update(const Problem& problem, const Units& units);

  // Takes each step first, whatever then acts.
  void Observe(const Observation& observation, const Units& units);
  // After the learner has taken that step: notes how far `applied` fell short of the last action.
  void ReadBack(const Sample& applied) {
    shortfall_ += kReadBackGain * (action_ - applied - shortfall_);
  }
  void ForgetShortfall() { shortfall_.setZero(); }

  // Sets the action by the learner's law, within the explorer's trust if one is given. Returns
  // flags.
  uint32_t Follow(const Observation& observation, const Units& units, Learner& learner,
                  Explorer* explorer);
  // Writes the action in the user's units, within this step's limits, and with the shortfall made
  // up.
  void Send(const Observation& observation, const Units& units, MutableValues u);
  // After Send, if that action will not reach the plant: nothing of it is to be made up for.
  void Withhold();
  void Learn() { forecast_.Learn(); }

  // Before Send it may be changed; afterwards it is the one that was sent.
  Vector& action() { return action_; }
  const Vector& sent() const { return action_; }
  // What the actuator is expected to make of that.
  Vector expected_input() const { return action_ - shortfall_; }
  // Whether some input had less than a probe of room left.
  bool at_limit() const { return at_limit_; }
  // Whether the solver failed on this step's plan.
  bool unsolved() const { return has_plan_ && !solved_; }
  const Vector& reference() const { return reference_; }
  const Bounds& bounds() const { return bounds_; }
  const Bands& bands() const { return bands_; }
  const Modulator& modulator() const { return modulator_; }
  // The last plan, in the user's units; empty if the law did not act.
  Prediction Plan(const Learner& learner, const Units& units) const;

  void Archive(StateArchive& archive);
  size_t Bytes() const {
    return sizeof(double) *
           (outlook_.changes.size() + disturbances_.size() + outlook_.ripple.size());
  }

 private:
  void LookAhead(const Observation& observation, const Design& design);
  // Cuts the error down to where the model can be trusted to lead.
  void Temper(const Learner& learner);

  Forecast forecast_;
  Bands bands_;
  Modulator modulator_;
  Bounds bounds_;
  Outlook outlook_;
  Matrix disturbances_;  // a column per step from this one
  Vector reference_, error_, action_;
  Vector shortfall_;  // by how much `applied` has been under the action
  Matrix planned_;    // the inputs at the end of each span, if `has_plan_`
  bool has_plan_ = false, solved_ = false;
  bool at_limit_ = false;
};

}  // namespace loopwise::adaptive
