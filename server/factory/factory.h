// Builds loops from their settings. Live sessions and jobs both get theirs here.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "core/control/loop.h"
#include "loopwise/v1/loop.pb.h"

namespace loopwise {

// The resolved problem. It fills in the counts that `config` leaves to its names.
absl::StatusOr<Problem> ToProblem(v1::LoopConfig& config);

// Writes the defaults that it chose back into `config`, so that a later release, whose defaults
// may differ, builds the same loop from it.
absl::StatusOr<std::unique_ptr<Loop>> BuildLoop(v1::LoopConfig& config);

// One per controller, under the same rule. `problem` is resolved.
using BuiltController = absl::StatusOr<std::unique_ptr<Controller>>;
BuiltController Build(const Problem& problem, v1::Auto& options);
BuiltController Build(const Problem& problem, v1::Tracker& options);
BuiltController Build(const Problem& problem, v1::Ellipsoid& options);
BuiltController Build(const Problem& problem, v1::Lqr& options);
BuiltController Build(const Problem& problem, v1::HInfinity& options);
BuiltController Build(const Problem& problem, v1::Pid& options);
BuiltController Build(const Problem& problem, v1::Lqg& options);
BuiltController Build(const Problem& problem, v1::OnlineLqr& options);

}  // namespace loopwise
