// From a spec's equations to a plant's.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "core/sim/equations.h"
#include "loopwise/v1/spec.pb.h"

namespace loopwise::jobs {

// `plant` is of the kind `nonlinear`. An error starts with one of its fields.
absl::StatusOr<std::shared_ptr<const sim::Equations>> ReadEquations(const v1::Plant& plant);

}  // namespace loopwise::jobs
