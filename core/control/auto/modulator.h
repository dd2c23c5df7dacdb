// Turns a continuous action into allowed values, and moves of at least du_min, with the same mean.
//
// It is a sigma-delta modulator: what rounding has withheld is owed, and sways the next choice. The
// law is shown the plant less the ripple that this causes (law.h), so it does not fight that.
#pragma once

#include <vector>

#include "core/control/auto/units.h"
#include "core/control/controller.h"

namespace loopwise::adaptive {

// Only the constructor allocates.
class Modulator {
 public:
  explicit Modulator(const Problem& problem);

  // The widest gap between each input's allowed values; 0 if it has none.
  const Vector& gaps() const { return gaps_; }
  // Rounds `u`, which is within the limits, to what this step allows. `ripple` is Outlook's.
  void Round(const Observation& observation, const Units& units, MutableValues u, Vector& ripple);
  void Forget() { owed_.setZero(); }

  void Archive(StateArchive& archive) { archive.Reals("owed", owed_); }

 private:
  std::vector<Pieces> allowed_;
  Vector du_min_, gaps_;
  Vector cycle_;  // the steps over which a debt is paid
  Vector owed_;
};

}  // namespace loopwise::adaptive
