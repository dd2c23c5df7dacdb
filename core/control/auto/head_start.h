// What the user already knows of the plant: a log of it, or a rough model.
#pragma once

#include "absl/status/status.h"
#include "core/control/auto/auto.h"
#include "core/control/auto/explorer.h"
#include "core/control/auto/units.h"

namespace loopwise::adaptive {

// Checks `options` and fills in what was left empty.
absl::Status Resolve(AutoOptions& options, const Problem& problem);

// Learns from the log, or from as much of its end as takes about a second. Returns the last input.
Vector LearnLog(const AutoOptions& options, Units& units, Learner& learner, Explorer& explorer);

// Learns from simulated runs of the rough model, and marks the result as borrowed.
absl::Status LearnRoughModel(const AutoOptions& options, const Units& units, Learner& learner);

}  // namespace loopwise::adaptive
