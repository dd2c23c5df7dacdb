// What `auto` knows, in the user's units: the model, the law that acts, and a verdict on the data.
#pragma once

#include "core/control/auto/learner.h"
#include "core/control/controller.h"

namespace loopwise::adaptive {

// `u` is the last action, in probes. `log` is what a log came to.
Description Describe(const Learner& learner, const Units& units, const Vector& u, Experiment log);

}  // namespace loopwise::adaptive
