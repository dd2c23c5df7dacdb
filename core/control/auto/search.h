// Chooses a model's structure by its evidence. The one in use competes with its neighbours in pole,
// kind of load, locality and delay; the fit itself prunes the order.
#pragma once

#include <optional>

#include "core/control/auto/fit.h"

namespace loopwise::adaptive {

// How hard to look.
struct Effort {
  int round = 0;           // picks the question that is asked, and varies its rivals
  bool thorough = false;   // every question is asked
  bool surprised = false;  // the model in use has been missing
};

// Nothing if no fit is sound. The score includes the structure's handicap.
std::optional<Posterior> Search(const Record& record, RowFacts facts, Structure start,
                                const Effort& effort);

}  // namespace loopwise::adaptive
