// The part of the guard for outputs whose readings wrap at a period, as angles do.
//
// Each reading is moved by whole periods to the turn nearest the last good one, so the controller
// sees a continuous signal. y_min and y_max bound that signal. References and bands are moved to
// the turn nearest the reading, so errors go the short way round, unless that way is out of bounds.
#pragma once

#include <cstddef>
#include <vector>

#include "core/archive.h"
#include "core/control/controller.h"
#include "core/control/sensor_watch.h"

namespace loopwise {

// The whole periods that bring `value` nearest to `near`. It is 0 if the period is, or if either
// is not a usable number.
double ShiftToTurn(double value, double near, double period);
// The middle of a band, or its one finite edge; not finite if it has none.
double MiddleOfBand(double low, double high);

class Unwrapper {
 public:
  static bool AnyIn(const Problem& problem) { return (problem.period.array() > 0).any(); }
  explicit Unwrapper(const Problem& problem);
  // Takes y_min and y_max.
  void Update(const Limits& limits);

  // The reading, unwrapped. It stands until the next call.
  Values Unwrap(Values y, bool new_episode);
  // Output i of that reading was good.
  void Accept(size_t i);
  // Forgets the turns of each output that is out of bounds, so that a tripped loop can resume.
  void Resume();

  // These move values to the turn of that reading. Their results stand until the next call.
  void TurnReference(MutableValues r) const;
  Values TurnPreview(Values preview, Values r);
  // Neither table is empty.
  void TurnBand(Values& low, Values& high);
  // Moves rows of unwrapped readings back by the turns that the last good reading was given.
  void Rewrap(Matrix& y) const;

  void Archive(StateArchive& archive);
  size_t Bytes() const;

 private:
  double Shift(size_t i, double value, double near) const {
    return ShiftToTurn(value, near, period_[i]);
  }
  double ShiftWithinBounds(size_t i, double value, double near) const;
  double Position(size_t i) const;

  Vector period_;
  std::vector<Interval> bounds_;
  Vector y_, shift_;            // of the step in hand
  Vector last_y_, last_shift_;  // of the last good reading; last_y_ is NaN before the first
  std::vector<double> preview_, low_, high_;
};

}  // namespace loopwise
