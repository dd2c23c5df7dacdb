// One combination of a spec's plant, disturbance, reference and length.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "core/sim/scenario.h"
#include "loopwise/v1/spec.pb.h"

namespace loopwise::jobs {

struct Cell {
  uint64_t Run(uint64_t seed_index, size_t position) const {
    return first_run + seed_index * contenders.size() + position;
  }

  int plant = 0;  // these are indices into the spec's lists
  int disturbance = 0;
  int reference = 0;
  std::vector<int> contenders;
  int steps = 0;
  int warmup = 0;
  uint64_t first_run = 0;
  size_t lane_bytes = 0;   // the memory that each seed of a batch takes
  size_t batch_bytes = 0;  // and what the batch takes besides
};

// The changes of cost that apply to `plant`.
const google::protobuf::RepeatedPtrField<v1::CostChange>& CostChanges(const v1::Spec& spec,
                                                                      const v1::Plant& plant);

// The cell's plant and costs. `seed` matters only where each seed draws its own plant.
absl::StatusOr<sim::Scenario> ReadPlantAndCosts(const v1::Spec& spec, int plant, uint64_t seed);
// The whole scenario. The spec's defaults are written out.
absl::StatusOr<sim::Scenario> ReadScenario(const v1::Spec& spec, const Cell& cell, uint64_t seed);

}  // namespace loopwise::jobs
