// The first half of MakePlan: all that needs no plant or controller to be built.
#pragma once

#include "absl/status/statusor.h"
#include "server/jobs/plan.h"

namespace loopwise::jobs {

// Checks the spec's counts and labels, writes out its defaults, and numbers its runs.
absl::StatusOr<Plan> Outline(v1::Spec spec);

}  // namespace loopwise::jobs
