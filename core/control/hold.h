// `hold`: u = u0, whatever is read. It is the open loop that any other controller should beat.
#pragma once

#include <memory>

#include "core/control/controller.h"

namespace loopwise {

std::unique_ptr<Controller> MakeHold(const Problem& problem);

}  // namespace loopwise
