// The settings of a job's loops: what a spec says of a controller, and what its plant implies.
#pragma once

#include "absl/status/statusor.h"
#include "core/sim/episode.h"
#include "loopwise/v1/spec.pb.h"
#include "server/jobs/cell.h"

namespace loopwise::jobs {

// All but what Personalize adds. The scenario needs only its plant and costs. An error starts with
// a field of the contender.
absl::StatusOr<v1::LoopConfig> Configure(const v1::Spec& spec, const Cell& cell, int contender,
                                         const sim::Scenario& scenario);

// Adds what differs from run to run: the seed, and an ellipsoid's noise bound, which is that of
// lane `lane` of the draw.
v1::LoopConfig Personalize(v1::LoopConfig config, const sim::Plant& plant, uint64_t seed,
                           const sim::Draw& draw, int lane);

sim::EpisodeOptions OptionsOf(const v1::Contender& contender);

// The bound of the second paper's Theorem 3.2 on the cuts of a built ellipsoid, with r the radius
// of the ball of gains around the one that cancels A. NaN if the theorem does not apply.
double CutBound(const v1::Ellipsoid& ellipsoid, const sim::Plant& plant);

}  // namespace loopwise::jobs
