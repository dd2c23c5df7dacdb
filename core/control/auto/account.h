// What the parts that judge the loop hear of one step.
#pragma once

#include "core/control/auto/rows.h"

namespace loopwise::adaptive {

struct Account {
  explicit Account(int outputs) : errors(outputs), resting_errors(outputs), travels(outputs) {}

  Buffer errors;           // squared
  Buffer resting_errors;   // likewise, were the reading still the first one
  Buffer travels;          // the reading less the first one, squared
  double move = 0;         // the largest move of an input, in probes
  bool moved = false;      // the reading differs from the first
  bool at_bound = false;   // the last action was far from u0, and still held back
  bool at_limit = false;   // it was at or near an input limit
  bool in_charge = false;  // the controller is acting, and learning
};

}  // namespace loopwise::adaptive
