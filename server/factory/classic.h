// The Pid message, which `auto` also takes as a safe controller to start under.
#pragma once

#include "core/control/pid.h"
#include "loopwise/v1/classic.pb.h"

namespace loopwise {

// The result is not resolved yet.
PidOptions ToPidOptions(const v1::Pid& message);

}  // namespace loopwise
