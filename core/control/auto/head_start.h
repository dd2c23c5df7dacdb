// Head starts: checks the options of auto.h, and turns a log or a rough model into rows.
#pragma once

#include "core/control/auto/auto.h"
#include "core/control/auto/record.h"
#include "core/control/auto/units.h"

namespace loopwise::adaptive {

// Checks `options` and fills in what was left empty.
absl::Status Resolve(AutoOptions& options, const Problem& problem);

// The log's rows. Its first usable one sets the origins. `last` takes the drives of its last.
Record ReadLog(const AutoOptions& options, Sizes sizes, Units& units, Vector& last);
// The rough model's answer to random probes.
Record Simulate(const AutoOptions& options, Sizes sizes, const Units& units);

}  // namespace loopwise::adaptive
