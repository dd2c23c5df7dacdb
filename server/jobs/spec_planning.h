// What a spec's plant says of bands, prices, periods and its actuators. An error starts with the
// plant's field at fault.
#pragma once

#include "absl/status/statusor.h"
#include "core/sim/scenario.h"
#include "loopwise/v1/spec.pb.h"

namespace loopwise::jobs {

// Whether the plant has a band, a price, a period, `allowed` or du_min.
bool IsPlanned(const v1::Plant& plant);

// These add to `config`, which has the plant's sizes. The first gives what binds every controller,
// and any names. The second gives what only a controller that plans is told: band_cost,
// the direction, and the channels of the band and the price that are constant.
absl::Status AddGuardSettings(const v1::Plant& plant, v1::LoopConfig& config);
absl::Status AddPlanningSettings(const v1::Plant& plant, v1::LoopConfig& config);

// Gives the scenario, which has its plant and its steps, the band and the price over time.
absl::Status ReadSchedules(const v1::Plant& plant, sim::Scenario& scenario);

}  // namespace loopwise::jobs
