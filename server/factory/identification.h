// The Identification message, which the tracker and the certainty-equivalent controllers share.
#pragma once

#include "absl/status/statusor.h"
#include "core/control/identification.h"
#include "loopwise/v1/tracker.pb.h"

namespace loopwise {

// Checks `message` and that `problem` can be probed, and writes the defaults back into `message`.
absl::StatusOr<IdentificationOptions> ToIdentification(const Problem& problem,
                                                       v1::Identification& message);

}  // namespace loopwise
