// Keeps from the model the bad readings that only a model can tell: a spike that lies within the
// plant's usual range, and the first steps of a stuck sensor, before the guard is sure of it.
#pragma once

#include "core/control/auto/model.h"

namespace loopwise::adaptive {

class Screen {
 public:
  explicit Screen(int outputs) : read_(outputs) {}

  // Whether to use the prediction `guess` in place of `y`. `last` is the reading used before.
  // A second spike in a row is taken to be real.
  bool Rejects(const Model& model, const double* y, const double* guess, const double* last);
  // Notes a reading that is not judged.
  void Pass(const double* y);

  void Archive(StateArchive& archive);

 private:
  Buffer read_;  // the last reading, even if it was rejected
  int stuck_for_ = 0;
  bool rejected_ = false;
};

}  // namespace loopwise::adaptive
