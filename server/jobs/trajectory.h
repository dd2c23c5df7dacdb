// The steps of one run. They are not stored: running it again gives the same numbers.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "server/jobs/plan.h"

namespace loopwise::jobs {

// Checks the run and the range of steps that `request` asks for.
absl::Status CheckTrajectory(const Plan& plan, const v1::TrajectoryRequest& request);

// Calls `send` with each chunk of a checked request. It ends early once `stop` is set, and sets it
// itself after the last step wanted.
absl::Status Replay(const Plan& plan, const v1::TrajectoryRequest& request, sim::StopFlag& stop,
                    absl::FunctionRef<void(v1::TrajectoryResponse&)> send);

}  // namespace loopwise::jobs
