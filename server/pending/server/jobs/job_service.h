// Stands in until server/jobs exists.
#pragma once

#include "server/rpc/router.h"

namespace loopwise {

class JobService {
 public:
  struct Options {
    std::string directory;
    int workers = 0;
    int retention_days = 90;
    int64_t max_disk_bytes = 0;
  };
  struct Counts {
    int64_t queued, running, runs_finished;
  };
  static absl::StatusOr<std::unique_ptr<JobService>> Start(const Options&) {
    return std::make_unique<JobService>();
  }
  void Register(Router&) {}
  Counts counts() const { return {}; }
};

}  // namespace loopwise
