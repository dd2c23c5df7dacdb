// A spec that has been checked, with its runs numbered.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "loopwise/v1/jobs.pb.h"
#include "server/jobs/cell.h"
#include "server/jobs/columns.h"

namespace loopwise::jobs {

struct Plan {
  uint64_t Seed(uint64_t index) const {
    return spec.seed_list().empty() ? spec.first_seed() + index : spec.seed_list(index);
  }
  // `run` is below layout.runs().
  const Cell& CellOf(uint64_t run) const;

  v1::Spec spec;  // with every label and default written out
  v1::Layout layout;
  uint64_t seeds = 0;
  std::vector<Cell> cells;  // in run order, without those that no controller runs in
  OptionalColumns optional_columns;
};

// Checks all of `spec` and builds each controller for each plant, in bounded time and memory. An
// error starts with the field at fault. It reads and changes nothing else, and gives up if `stop`
// is set.
absl::StatusOr<Plan> MakePlan(v1::Spec spec, const sim::StopFlag& stop = sim::StopFlag());

}  // namespace loopwise::jobs
