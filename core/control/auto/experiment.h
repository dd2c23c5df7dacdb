// Whether rows in which another controller or a person chose the inputs can show what those do.
//
// Under feedback at one setpoint, the input follows from the readings, and a fit finds the
// controller's inverse. Only the part of an input that the past does not predict, such as a test or
// a change of setpoint, is an experiment. That part must show in the later readings.
#pragma once

#include <cstdint>

#include "core/control/auto/record.h"

namespace loopwise::adaptive {

// The values are stored.
enum class Experiment : uint8_t { kInputsStill, kFeedbackOnly, kNoAnswer, kAnswered };

Experiment JudgeExperiment(const Record& record);

}  // namespace loopwise::adaptive
