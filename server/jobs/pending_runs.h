// The runs of one job that are still to do, handed out batch by batch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "server/jobs/batch.h"
#include "server/jobs/plan.h"

namespace loopwise::jobs {

class PendingRuns {
 public:
  // A batch, and what is wanted of it.
  struct Share {
    std::unique_ptr<Batch> batch;   // null once every run has been handed out
    std::vector<size_t> positions;  // the cell's controllers that have runs to do, the last first
    size_t bytes = 0;               // the memory that it will take
  };

  // The job has the runs from `start` on, one for each flag in `finished`. Setting `stop` ends it.
  PendingRuns(std::string job, Plan plan, uint64_t start, std::vector<bool> finished,
              std::shared_ptr<const sim::StopFlag> stop);

  const std::string& job() const { return job_; }
  bool stopped() const { return *stop_; }
  // Whether `run` is in the job, and had not finished when this was made.
  bool Wants(uint64_t run) const {
    return run >= start_ && run - start_ < finished_.size() && !finished_[run - start_];
  }

  // One thread at a time calls it. Batches are as wide as leaves work for all of `workers`, and
  // must not outlive this object.
  Share Next(int workers);

 private:
  const std::string job_;
  const Plan plan_;
  const uint64_t start_;
  const std::vector<bool> finished_;
  const std::shared_ptr<const sim::StopFlag> stop_;
  uint64_t next_;                     // no earlier run is left to hand out
  std::shared_ptr<CellCache> cache_;  // of the last batch
};

}  // namespace loopwise::jobs
