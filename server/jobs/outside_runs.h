// The runs of one Simulate call, whose controller is on the client's side. They use the batches,
// draws, scores and records that a job's runs do.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "core/control/actuator_rules.h"
#include "core/sim/simulation.h"
#include "server/jobs/batch.h"

namespace loopwise::jobs {

// The memory that all open simulations share. Any thread may use it.
class SimulationBudget {
 public:
  absl::Status Reserve(size_t bytes);
  void Release(size_t bytes);

 private:
  std::mutex mutex_;
  size_t bytes_ = 0;
};

class OutsideRuns {
 public:
  // Both arguments outlive the object.
  OutsideRuns(SimulationBudget& budget, const sim::StopFlag& stop) : budget_(budget), stop_(stop) {}
  OutsideRuns(const OutsideRuns&) = delete;
  OutsideRuns& operator=(const OutsideRuns&) = delete;
  ~OutsideRuns() { budget_.Release(reserved_); }

  // It is not called again after an error.
  absl::StatusOr<v1::SimulateResponse> Answer(v1::SimulateRequest& request);

 private:
  // Up to kLanes runs.
  struct Group {
    std::unique_ptr<Batch> batch;
    sim::Simulation simulation;
    std::vector<ActuatorRules> rules;  // for each run, if the plant has `allowed` or du_min
  };

  absl::Status Open(v1::OpenSimulation& open, v1::SimulationSetup& setup);
  absl::Status Reserve(const Cell& cell, size_t groups, size_t lanes);
  absl::Status Act(const v1::Actions& actions);
  // Gives a group's lane its action. `row` is its place among all the runs.
  void Apply(const v1::Actions& actions, uint32_t row, Group& group, int lane) const;
  void Read(bool reveal, v1::Readings& readings);
  absl::Status Report(v1::ResultsResponse& results);

  SimulationBudget& budget_;
  const sim::StopFlag& stop_;
  size_t reserved_ = 0;
  Plan plan_;
  std::deque<Group> groups_;  // those whose results have not been sent
  size_t runs_ = 0;
  int step_ = 0;
  bool going_on_ = false;  // some run has a step left
};

}  // namespace loopwise::jobs
