// The model and the law as matrices, in the user's units.
//
// The model is in observer form, followed by the inputs that are still on their way. The law is
// the linear system that acts while no limit binds, the reference is held and the offset observers
// keep the model's own speed:
//
//   z′ = law_A·z + law_B·(y, r),    u = law_C·z + law_D·(y, r).
#pragma once

#include "core/control/auto/learner.h"
#include "core/control/auto/units.h"
#include "core/control/controller.h"

namespace loopwise::adaptive {

Description Describe(const Learner& learner, const Units& units);

}  // namespace loopwise::adaptive
