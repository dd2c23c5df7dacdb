// From a spec's plant to a simulated one, and back.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/sim/plant.h"
#include "loopwise/v1/spec.pb.h"

namespace loopwise::jobs {

// Whether each seed draws a plant of its own.
inline bool VariesBySeed(const v1::Plant& plant) {
  return plant.has_random() && !plant.random().has_seed();
}

// A plant of the nonlinear catalogue has been written out. An error starts with a field of `plant`.
absl::StatusOr<sim::Plant> ReadPlant(const v1::Plant& plant, uint64_t seed);

// `original`, with the matrices that ReadPlant made of it.
v1::Plant WriteOut(v1::Plant original, const sim::Plant& plant);

}  // namespace loopwise::jobs
