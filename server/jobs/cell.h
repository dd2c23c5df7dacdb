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
  size_t lane_bytes = 0;        // the memory that each seed of a batch takes
  size_t batch_bytes = 0;       // and what the batch takes besides
  size_t simulation_bytes = 0;  // of a plant and its block of steps, in all lanes
};

// The changes of cost that apply to `plant`.
const google::protobuf::RepeatedPtrField<v1::CostChange>& CostChanges(const v1::Spec& spec,
                                                                      const v1::Plant& plant);

// The cell's plant and costs. `seed` matters only where each seed draws its own plant.
absl::StatusOr<sim::Scenario> ReadPlantAndCosts(const v1::Spec& spec, int plant, uint64_t seed);
// Adds the plant's measured disturbances and the spread of its start, for the scenario's steps. An
// error starts with a field of `plant`.
absl::Status ReadPlantSignals(const v1::Plant& plant, sim::Scenario& scenario);
absl::StatusOr<sim::Signal> ReadReference(const v1::Signal& signal, const sim::Plant& plant,
                                          int steps);
// The whole scenario. The spec's defaults are written out.
absl::StatusOr<sim::Scenario> ReadScenario(const v1::Spec& spec, const Cell& cell, uint64_t seed);

}  // namespace loopwise::jobs
