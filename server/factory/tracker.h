// The tracker, for a controller that hands over to one.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "core/control/tracker/tracker.h"
#include "loopwise/v1/tracker.pb.h"

namespace loopwise {

// As Build, but with `gain` in place of the message's own.
absl::StatusOr<std::unique_ptr<Tracker>> BuildTracker(const Problem& problem, v1::Tracker& message,
                                                      const Matrix& gain);

}  // namespace loopwise
