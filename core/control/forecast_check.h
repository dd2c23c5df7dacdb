// The part of the guard that checks a step's disturbances, band and price.
//
// A table is cut short at its first bad row. If that is the present row, the last good one stands
// in for the table; for a band or a price, only if the step before had a table too.
#pragma once

#include <cstddef>

#include "core/archive.h"
#include "core/control/controller.h"
#include "core/control/loop.h"

namespace loopwise {

class ForecastCheck {
 public:
  ForecastCheck(const Problem& problem, const Capabilities& honours);
  // Takes the problem's own band.
  void Update(const Problem& problem);

  // Sets d, d_trusted, y_low, y_high and price. Returns what was wrong, or null.
  const char* Take(const StepInput& input, Observation& observation);
  // Of the last Take: whether a band is in force, and whether a step without tables would have
  // nothing to be checked or forgotten.
  bool has_band() const { return has_own_band_ || has_last_band_; }
  bool idle() const { return d_.size() == 0 && !has_last_band_ && !has_last_price_; }
  const Vector& own_low() const { return own_low_; }
  const Vector& own_high() const { return own_high_; }

  void Archive(StateArchive& archive);
  size_t Bytes() const;

 private:
  const char* TakeDisturbances(Values d, Observation& observation);
  const char* TakeBand(const StepInput& input, Observation& observation);
  const char* TakePrice(Values price, Observation& observation);

  bool plans_;
  Vector own_low_, own_high_;
  bool has_own_band_ = false;
  Vector d_, low_, high_, price_;  // the last good rows
  bool has_last_band_ = false;
  bool has_last_price_ = false;
};

}  // namespace loopwise
